package eventreasons_test

import (
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/eventreasons"
)

func TestEventReasons(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Event reasons")
}

var _ = It("lists the reasons of the product's packages that record Events, and no other strings", func() {
	file := func(body string) *fstest.MapFile { return &fstest.MapFile{Data: []byte("package p\n" + body)} }
	Expect(eventreasons.In(fstest.MapFS{
		"pkg/loop/loop.go":            file(`func f() { r.Event(o, corev1.EventTypeNormal, "Started", "It has started"); _ = "True" }`),
		"pkg/loop/reasons.go":         file(`const failed = "VMFailed"`),
		"pkg/loop/loop_test.go":       file(`const expected = "OnlyInATest"`),
		"pkg/quiet/quiet.go":          file(`const kind = "MachineClass"`),
		"internal/spare/spare.go":     file(`func f() { s.RecordEvent("GivenBack", "text"); s.RecordEvent("Started", "text") }`),
		"internal/testing/fake/is.go": file(`func f() { s.RecordEvent("Faked", "text") }`),
	})).To(Equal([]string{"GivenBack", "Started", "VMFailed"}))
})
