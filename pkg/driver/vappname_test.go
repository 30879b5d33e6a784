package driver_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("A vApp whose name has white space around it in VCD", func() {
	it("takes the Machines and standbys of a class that names it", func(w *world) {
		w.addVM(vcdsim.VM{Name: "bastion", VApp: "pasted "})
		w.set(spec{"vAppName": "pasted", "standby": 1})
		Expect(w.create("cloned")).To(Succeed())
		w.tendAll()
		w.restart()
		Expect(w.create("claimed")).To(Succeed())
		Expect(w.VApps()).To(HaveExactElements(HaveField("Name", "pasted ")))
		Expect(w.Stats().Clones).To(Equal(2), "the second Machine claims the standby")

		Expect(w.delete("cloned")).To(Succeed())
		Expect(w.delete("claimed")).To(Succeed())
		Expect(w.VMs()).To(HaveExactElements(HaveField("Name", "bastion")))
	})
})
