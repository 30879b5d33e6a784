package shoot

import (
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Flags that shorten what Gardener's make a journey wait for.
const (
	// SweepOften runs an orphan sweep every second.
	SweepOften = "--machine-safety-orphan-vms-period=1s"
	// NoVMIsYoung takes away the time for which an orphan is kept. Only a Machine WithTimeToJoin can be made with it.
	NoVMIsYoung = "--machine-creation-timeout=1ms"
	// FailAtOnce fails a Machine at the first reconcile after it has turned Unknown.
	FailAtOnce = "--machine-health-timeout=1ms"
)

// WithTimeToJoin gives a Machine a creation timeout of its own.
func WithTimeToJoin(machine *v1alpha1.Machine) {
	machine.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineCreationTimeout: &metav1.Duration{Duration: 20 * time.Minute}}
}

// MachineNames returns the names of all Machines.
func (s *Shoot) MachineNames() (names []string) {
	GinkgoHelper()
	for _, machine := range s.AllMachines() {
		names = append(names, machine.Name)
	}
	return names
}

// Class returns a poller for one class.
func (s *Shoot) Class(name string) func() (*v1alpha1.MachineClass, error) {
	return func() (*v1alpha1.MachineClass, error) {
		return s.API().MachineClasses(s.Namespace).Get(s.ctx, name, metav1.GetOptions{})
	}
}

// Pool returns a poller for one MachineDeployment.
func (s *Shoot) Pool(name string) func() (*v1alpha1.MachineDeployment, error) {
	return func() (*v1alpha1.MachineDeployment, error) {
		return s.API().MachineDeployments(s.Namespace).Get(s.ctx, name, metav1.GetOptions{})
	}
}

// OnlyMachineSet returns the one MachineSet that there is.
func (s *Shoot) OnlyMachineSet() v1alpha1.MachineSet {
	GinkgoHelper()
	list, err := s.API().MachineSets(s.Namespace).List(s.ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	Expect(list.Items).To(HaveLen(1))
	return list.Items[0]
}

// Lose removes objects, given as kind/name, past their finalizers. The
// controller must be stopped, or it would put them back.
func (s *Shoot) Lose(objects ...string) {
	GinkgoHelper()
	for _, object := range objects {
		kind, name, _ := strings.Cut(object, "/")
		s.Patch(kind, name, `{"metadata": {"finalizers": null}}`)
		s.Run("delete", object)
	}
}
