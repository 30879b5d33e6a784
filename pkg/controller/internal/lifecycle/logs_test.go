package lifecycle_test

import (
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
)

// switchedFilter turns a filter on and off. klog's own cannot be changed while
// the libraries of earlier specs are logging.
type switchedFilter struct {
	klog.LogFilter
	on atomic.Bool
}

func (f *switchedFilter) FilterF(format string, args []any) (string, []any) {
	if f.on.Load() {
		return f.LogFilter.FilterF(format, args)
	}
	return format, args
}

var _ = Describe("A bootstrap token, at verbosity 4,", func() {
	create := func(name string) (secret string) {
		h := newHost().withTarget().startBare()
		h.addMachine(name)
		Eventually(h.machine(name)).Should(HaveField("Spec.ProviderID", Not(BeEmpty())))
		return string(h.token(name).Data["token-secret"])
	}

	It("is logged by the library", func() {
		secret := create("logged")
		Expect(string(logs.Contents())).To(ContainSubstring(secret))
	})

	It("is not with the shim", func() {
		redaction.on.Store(true)
		DeferCleanup(redaction.on.Store, false)
		secret := create("redacted")
		Expect(string(logs.Contents())).To(And(ContainSubstring("with (redacted) in user-data"), Not(ContainSubstring(secret))))
	})
})
