package problem_test

import (
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("An error with a code", func() {
	cause := errors.New("no route")
	codeOf := func(err error) codes.Code {
		GinkgoHelper()
		code, found := problem.CodeOf(err)
		Expect(found).To(BeTrue())
		return code
	}

	It("keeps its text and its cause", func() {
		err := problem.New(codes.Unavailable, "read VM %q: %w", "worker", cause)
		Expect(err).To(And(MatchError(`read VM "worker": no route`), MatchError(cause)))
	})

	It("keeps its code when it is wrapped or joined", func() {
		err := problem.New(codes.NotFound, "no VM")
		Expect(codeOf(fmt.Errorf("delete: %w", err))).To(Equal(codes.NotFound))
		Expect(codeOf(problem.Join(cause, err))).To(Equal(codes.NotFound))
	})

	It("has the outer of two codes", func() {
		Expect(codeOf(problem.New(codes.Unavailable, "unproved: %w", problem.New(codes.NotFound, "no VM")))).To(Equal(codes.Unavailable))
	})

	It("is not just any error", func() {
		for _, err := range []error{nil, cause, spi.ErrInvalid} {
			_, found := problem.CodeOf(err)
			Expect(found).To(BeFalse(), "%v", err)
		}
	})
})

var _ = Describe("Advice", func() {
	It("names both causes of a 403", func() {
		Expect(problem.Advice(fmt.Errorf("read: %w", spi.ErrForbidden))).To(And(HavePrefix("; "), ContainSubstring("gone"), ContainSubstring("lacks a right")))
	})

	It("is not given for other errors, or for a 403 that is explained already", func() {
		for _, err := range []error{nil, spi.ErrRejected, problem.New(codes.Unavailable, "unproved: %w", spi.ErrForbidden)} {
			Expect(problem.Advice(err)).To(BeEmpty(), "%v", err)
		}
	})
})

var _ = Describe("Joined errors", func() {
	first, second := errors.New("first"), errors.New("second")

	It("stand on one line, in order, and each can still be matched", func() {
		Expect(problem.Join(nil, first, nil, second, nil)).To(And(MatchError("first; second"), MatchError(first), MatchError(second)))
	})

	It("are the error itself if there is one, and nil if there is none", func() {
		Expect(problem.Join(nil, first)).To(BeIdenticalTo(first))
		Expect(problem.Join(nil, nil)).To(Succeed())
		Expect(problem.Join()).To(Succeed())
	})
})
