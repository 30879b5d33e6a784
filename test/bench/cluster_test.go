package bench_test

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// cluster is the driver's Kubernetes in virtual time. Its objects are replaced, never changed.
type cluster struct {
	mu       sync.Mutex
	machines map[string]*v1alpha1.Machine
	classes  []*v1alpha1.MachineClass
}

func (c *cluster) edit(name string, change func(*v1alpha1.Machine)) *v1alpha1.Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	machine := c.machines[name].DeepCopy()
	if machine == nil {
		machine = &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, CreationTimestamp: metav1.Now()}}
	}
	change(machine)
	c.machines[name] = machine
	return machine
}

func (c *cluster) remove(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.machines, name)
}

func (c *cluster) Machine(_ context.Context, name string) (*v1alpha1.Machine, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machines[name], nil
}

func (c *cluster) CachedMachines() []*v1alpha1.Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.machines))
}

func (c *cluster) CachedClasses() []*v1alpha1.MachineClass { return slices.Clone(c.classes) }

func (c *cluster) Annotate(_ context.Context, machine *v1alpha1.Machine, key, value string) error {
	c.edit(machine.Name, func(m *v1alpha1.Machine) { metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value) })
	return nil
}

func (*cluster) Node(context.Context, string) (*corev1.Node, error) { return nil, nil }

func (*cluster) Eventf(runtime.Object, string, string, string, ...any) {}
