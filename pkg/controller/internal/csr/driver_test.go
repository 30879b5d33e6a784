package csr_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/csrtest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/csr"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/looptest"
)

// startOnVCD runs the loop with the real driver, and with a Machine whose VM runs.
func startOnVCD(w *looptest.World) {
	// The class joins by kubeadm only once the VM is made, since a fake cluster has nothing to join.
	w.AddClass("pool")
	w.AddNodes("pool", worker)
	w.SetClass("pool", kubeadm)
	w.Start(func() {
		l := csr.New(csr.Config{Store: w.Store, Driver: w.Driver, TargetEvents: w.Recorder, Frozen: w.Frozen, Metrics: w.Metrics})
		looptest.Watch(w.Informers.Classes, l.ClassChanged)
		looptest.Watch(w.Informers.Machines, l.MachineChanged)
		w.Go(l.Run)
	})
}

const kubeadm = `"join": {"method": "kubeadm"}`

func request(w *looptest.World, name, address string) {
	looptest.Create(w.TargetClient().CertificatesV1().CertificateSigningRequests(), csrtest.Serving(worker, address).Sign(name))
	w.Wait(time.Minute)
}

func isApproved(w *looptest.World, name string) bool {
	conditions := looptest.Get(w.TargetClient().CertificatesV1().CertificateSigningRequests(), name).Status.Conditions
	return len(conditions) == 1 && conditions[0].Type == certificatesv1.CertificateApproved
}

var _ = Describe("The csr loop, with the real driver", func() {
	DescribeTable("approves only the address that VCD shows", func(change func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startOnVCD(w)
			change(w)
			request(w, "right", w.VM(worker).NICs[0].IP)
			request(w, "wrong", "10.96.0.1")
			Expect(isApproved(w, "right")).To(BeTrue())
			Expect(isApproved(w, "wrong")).To(BeFalse())
		})
	},
		Entry("for a valid class", func(*looptest.World) {}),
		Entry("during a pause", func(w *looptest.World) { w.Pause("pool", time.Hour) }),
		Entry("with an invalid class", func(w *looptest.World) { w.SetClass("pool", kubeadm, `"antiAffinity": "never ever"`) }),
	)

	DescribeTable("approves a request only after", func(hinder, end func(*looptest.World)) {
		looptest.Run(func(w *looptest.World) {
			startOnVCD(w)
			hinder(w)
			request(w, "request", w.VM(worker).NICs[0].IP)
			Expect(isApproved(w, "request")).To(BeFalse())
			end(w)
			w.Wait(2 * time.Minute)
			Expect(isApproved(w, "request")).To(BeTrue())
			Expect(w.Events("CertificateApproved")).To(HaveLen(1))
		})
	},
		Entry("a freeze", (*looptest.World).Freeze, (*looptest.World).Thaw),
		Entry("a restart", (*looptest.World).Stop, (*looptest.World).Restart),
		Entry("the return of the class's Secret", (*looptest.World).DeleteSecret, func(w *looptest.World) { w.SetSecret(nil) }),
	)
})
