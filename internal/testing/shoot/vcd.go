package shoot

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// VM returns the one VM of that name.
func (s *Shoot) VM(name string) (vm vcdsim.VM) {
	GinkgoHelper()
	Expect(s.VCD.VMs()).To(ContainElement(HaveField("Name", name), &vm))
	return vm
}

// VMNames returns the names of all VMs.
func (s *Shoot) VMNames() (names []string) {
	for _, vm := range s.VCD.VMs() {
		names = append(names, vm.Name)
	}
	return names
}

// VAppNames returns the names of all vApps.
func (s *Shoot) VAppNames() (names []string) {
	for _, vApp := range s.VCD.VApps() {
		names = append(names, vApp.Name)
	}
	return names
}

// AddStranger makes a VM by hand, which is removed when the spec ends.
func (s *Shoot) AddStranger(spec vcdsim.VM) vcdsim.VM {
	GinkgoHelper()
	vm, err := s.VCD.AddVM(spec)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(s.VCD.Vanish, vm.ID)
	return vm
}

// CountClones returns a poller for the number of clones begun after this call.
func (s *Shoot) CountClones() func() int {
	before := s.VCD.Stats().Clones
	return func() int { return s.VCD.Stats().Clones - before }
}

// HoldClones keeps every clone running until the faults are cleared.
func (s *Shoot) HoldClones() {
	GinkgoHelper()
	Expect(s.VCD.AddFault(vcdsim.Fault{Path: "recomposeVApp", Effect: vcdsim.HoldTask})).To(Succeed())
}

// HoldDeletes keeps the first task of every VM's deletion running until the faults are cleared.
func (s *Shoot) HoldDeletes() {
	GinkgoHelper()
	Expect(s.VCD.AddFault(vcdsim.Fault{Path: "action/undeploy", Effect: vcdsim.HoldTask})).To(Succeed())
}

// BeginMachine creates a Machine and returns in the middle of its clone, which
// lasts until the faults are cleared.
func (s *Shoot) BeginMachine(name, class string) {
	GinkgoHelper()
	s.HoldClones()
	s.AddMachine(name, class)
	Eventually(s.VMNames).Should(ContainElement(name))
}
