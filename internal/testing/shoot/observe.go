package shoot

import (
	"fmt"
	"io"
	"net/http"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// AllMachines returns the Machines, by name.
func (s *Shoot) AllMachines() []v1alpha1.Machine {
	GinkgoHelper()
	list, err := s.API().Machines(s.Namespace).List(s.ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	return list.Items
}

// Machine returns a poller for one Machine.
func (s *Shoot) Machine(name string) func() (*v1alpha1.Machine, error) {
	return func() (*v1alpha1.Machine, error) {
		return s.API().Machines(s.Namespace).Get(s.ctx, name, metav1.GetOptions{})
	}
}

// Nodes returns the Nodes, by name.
func (s *Shoot) Nodes() []corev1.Node {
	GinkgoHelper()
	list, err := s.Target.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	return list.Items
}

// Events returns a poller for the Events of one object, each as "Type Reason: message".
func (s *Shoot) Events(name string) func() ([]string, error) {
	return s.eventsIn(s.Control.CoreV1().Events(s.Namespace), name)
}

func (s *Shoot) eventsIn(events coreclient.EventInterface, name string) func() ([]string, error) {
	return func() ([]string, error) {
		list, err := events.List(s.ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		if err != nil {
			return nil, err
		}
		var lines []string
		for _, event := range list.Items {
			lines = append(lines, fmt.Sprintf("%s %s: %s", event.Type, event.Reason, event.Message))
		}
		return lines, nil
	}
}

// AwaitRunning waits until there are exactly that many Machines, all Running
// and all matching also, each with one running VM and one Node of its name and
// provider ID, and nothing else. It returns the Machines.
func (s *Shoot) AwaitRunning(count int, also ...types.GomegaMatcher) (machines []v1alpha1.Machine) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		machines = s.AllMachines()
		var wanted, vms, nodes []string
		for _, machine := range machines {
			g.Expect(machine).To(And(InPhase(v1alpha1.MachineRunning), HaveField("DeletionTimestamp", BeNil()), And(also...)))
			wanted = append(wanted, machine.Name+" "+machine.Spec.ProviderID)
		}
		for _, vm := range s.VCD.VMs() {
			g.Expect(vm.Status).To(Equal("POWERED_ON"))
			vms = append(vms, vm.Name+" vmware-cloud-director://"+vm.ID)
		}
		for _, node := range s.Nodes() {
			nodes = append(nodes, node.Name+" "+node.Spec.ProviderID)
		}
		g.Expect(wanted).To(HaveLen(count))
		g.Expect(vms).To(ConsistOf(wanted))
		g.Expect(nodes).To(ConsistOf(wanted))
	}).Should(Succeed())
	return machines
}

// InPhase matches a Machine by its phase.
func InPhase(phase v1alpha1.MachinePhase) types.GomegaMatcher {
	return HaveField("Status.CurrentStatus.Phase", phase)
}

// Saying matches a Machine whose last operation's description holds all the parts.
func Saying(parts ...string) types.GomegaMatcher {
	return HaveField("Status.LastOperation.Description", Containing(parts...))
}

// Containing matches text that holds all the parts.
func Containing(parts ...string) types.GomegaMatcher {
	var matchers []types.GomegaMatcher
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}

// Get returns a poller for a page, as its status code, a space and its body.
func (s *Shoot) Get(url string) func() (string, error) {
	return func() (string, error) { return s.GetWith(http.DefaultClient, url) }
}

// GetWith reads a page once, by a client that trusts its server.
func (s *Shoot) GetWith(client *http.Client, url string) (string, error) {
	req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body), err
}
