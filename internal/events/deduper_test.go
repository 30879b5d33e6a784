package events_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestEvents(t *testing.T) { virtual.RunSpecs(t, "Events") }

func node(name string, uid types.UID) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}}
}

var _ = Describe("A Deduper", func() {
	a := node("a", "1")
	newDeduper := func(repeatAfter time.Duration) *events.Deduper {
		return events.NewDeduper(&record.FakeRecorder{}, repeatAfter)
	}
	power := func(d *events.Deduper, object events.Object, message string) bool {
		return d.Event(object, "power", corev1.EventTypeNormal, "Power", message)
	}
	disk := func(d *events.Deduper, message string) bool {
		return d.FirstEvent(a, "disk", corev1.EventTypeWarning, "Disk", message)
	}

	It("drops only an Event that repeats the last one", func() {
		recorder := record.NewFakeRecorder(10)
		d := events.NewDeduper(recorder, events.NeverRepeat)
		for _, message := range []string{"off", "off", "on", "off"} {
			power(d, a, message)
		}
		for _, recorded := range []string{"off", "on", "off"} {
			Expect(recorder.Events).To(Receive(Equal("Normal Power " + recorded)))
		}
		Expect(recorder.Events).To(BeEmpty())
	})

	It("keeps topics, objects, and successive objects of one name apart", func() {
		d := newDeduper(events.NeverRepeat)
		Expect(power(d, a, "off")).To(BeTrue())
		Expect(disk(d, "off")).To(BeTrue())
		Expect(power(d, node("b", "2"), "off")).To(BeTrue())
		Expect(power(d, a, "off")).To(BeFalse())
		Expect(power(d, node("a", "3"), "off")).To(BeTrue())
	})

	It("drops a new message too if only the first Event is wanted", func() {
		d := newDeduper(events.NeverRepeat)
		Expect(disk(d, "90% full")).To(BeTrue())
		Expect(disk(d, "91% full")).To(BeFalse())
	})

	DescribeTable("forgets", func(forget func(*events.Deduper), powerAgain, diskAgain bool) {
		d := newDeduper(events.NeverRepeat)
		power(d, a, "off")
		disk(d, "full")
		forget(d)
		Expect(power(d, a, "off")).To(Equal(powerAgain))
		Expect(disk(d, "full")).To(Equal(diskAgain))
	},
		Entry("one topic", func(d *events.Deduper) { d.Forget("a", "power") }, true, false),
		Entry("the other topics", func(d *events.Deduper) { d.ForgetOthers("a", "power") }, false, true),
		Entry("the whole object", func(d *events.Deduper) { d.Forget("a") }, true, true),
		Entry("nothing of another object", func(d *events.Deduper) { d.Forget("b") }, false, false),
	)

	virtual.It("repeats an Event after half an hour only if it is to stay visible", func(context.Context) {
		visible, once := newDeduper(events.KeepVisible), newDeduper(events.NeverRepeat)
		power(visible, a, "off")
		power(once, a, "off")
		time.Sleep(29 * time.Minute)
		Expect(power(visible, a, "off")).To(BeFalse())
		time.Sleep(time.Minute)
		Expect(power(visible, a, "off")).To(BeTrue())
		Expect(power(once, a, "off")).To(BeFalse())
	})
})
