// Package drivertest sets up a cluster on a simulated VCD, for the specs of pkg/driver and of the packages behind it.
package drivertest

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// Cluster is the driver's Kubernetes. It is kept in memory so that it runs in virtual time; the journeys use real API servers.
// While other goroutines use it, a spec must change its fields through Edit.
type Cluster struct {
	mu       sync.Mutex
	Machines map[string]*v1alpha1.Machine
	Classes  []*v1alpha1.MachineClass
	Nodes    map[string]*corev1.Node
	// Progress holds the Events of a Machine's normal life, and Events all others. Each reads "Reason: message".
	Progress, Events []string
	// Down, if set, is the answer to every read.
	Down error
	// AnnotateFails, if set, is the answer to every write.
	AnnotateFails error
	// StaleCache hides all Machines from the cache, but not from direct reads.
	StaleCache bool
}

// Edit runs change while nothing else uses the cluster.
func (c *Cluster) Edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// Get returns a copy of the Machine, or nil.
func (c *Cluster) Get(name string) (machine *v1alpha1.Machine) {
	c.Edit(func() { machine = c.Machines[name].DeepCopy() })
	return machine
}

// Machine is the driver's direct read of a Machine.
func (c *Cluster) Machine(_ context.Context, name string) (*v1alpha1.Machine, error) {
	return c.Get(name), c.Down
}

// CachedMachines returns copies of the Machines, in no particular order.
func (c *Cluster) CachedMachines() (machines []*v1alpha1.Machine) {
	c.Edit(func() {
		if c.StaleCache {
			return
		}
		for _, machine := range c.Machines {
			machines = append(machines, machine.DeepCopy())
		}
	})
	return machines
}

// CachedClasses returns copies of the classes.
func (c *Cluster) CachedClasses() (classes []*v1alpha1.MachineClass) {
	c.Edit(func() {
		for _, class := range c.Classes {
			classes = append(classes, class.DeepCopy())
		}
	})
	return classes
}

// Annotate sets an annotation on the stored Machine.
func (c *Cluster) Annotate(_ context.Context, machine *v1alpha1.Machine, key, value string) error {
	if c.AnnotateFails == nil {
		c.Edit(func() { metav1.SetMetaDataAnnotation(&c.Machines[machine.Name].ObjectMeta, key, value) })
	}
	return c.AnnotateFails
}

// Node is the driver's direct read of a Node.
func (c *Cluster) Node(_ context.Context, name string) (node *corev1.Node, _ error) {
	c.Edit(func() { node = c.Nodes[name] })
	return node, c.Down
}

// Eventf adds the Event to Progress or to Events.
func (c *Cluster) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	_, ofMachine := object.(*v1alpha1.Machine)
	aboutVM := ofMachine || strings.HasPrefix(reason, "VM")
	list := &c.Events
	if eventType == corev1.EventTypeNormal && aboutVM {
		list = &c.Progress
	}
	c.Edit(func() { *list = append(*list, reason+": "+fmt.Sprintf(format, args...)) })
}

// NewTarget returns an empty target cluster. Like an API server it gives each Secret a UID, from which the cluster's ID comes.
func NewTarget() *fake.Clientset {
	target := fake.NewSimpleClientset()
	target.PrependReactor("create", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		action.(clienttesting.CreateAction).GetObject().(*corev1.Secret).UID = types.UID(uuid.NewString())
		return false, nil, nil
	})
	return target
}
