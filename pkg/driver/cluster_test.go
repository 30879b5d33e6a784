package driver_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// cluster is the driver's Kubernetes, in memory so that it runs in virtual time.
// The journeys use real API servers.
type cluster struct {
	mu       sync.Mutex
	machines map[string]*v1alpha1.Machine
	classes  []*v1alpha1.MachineClass
	nodes    map[string]*corev1.Node
	// story holds the Events of a Machine's normal life, and events all others.
	story, events []string
	// down, if set, is the answer to every read.
	down          error
	annotateFails error
	// staleCache hides all Machines from the cache, but not from direct reads.
	staleCache bool
}

func newCluster() *cluster {
	return &cluster{machines: map[string]*v1alpha1.Machine{}, nodes: map[string]*corev1.Node{}}
}

func (c *cluster) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *cluster) get(name string) (machine *v1alpha1.Machine) {
	c.edit(func() { machine = c.machines[name].DeepCopy() })
	return machine
}

func (c *cluster) Machine(_ context.Context, name string) (*v1alpha1.Machine, error) {
	return c.get(name), c.down
}

func (c *cluster) CachedMachines() (machines []*v1alpha1.Machine) {
	c.edit(func() {
		for machine := range maps.Values(c.machines) {
			if !c.staleCache {
				machines = append(machines, machine.DeepCopy())
			}
		}
	})
	return machines
}

func (c *cluster) CachedClasses() (classes []*v1alpha1.MachineClass) {
	c.edit(func() {
		for _, class := range c.classes {
			classes = append(classes, class.DeepCopy())
		}
	})
	return classes
}

func (c *cluster) Annotate(_ context.Context, machine *v1alpha1.Machine, key, value string) error {
	if c.annotateFails == nil {
		c.edit(func() { metav1.SetMetaDataAnnotation(&c.machines[machine.Name].ObjectMeta, key, value) })
	}
	return c.annotateFails
}

func (c *cluster) Node(_ context.Context, name string) (*corev1.Node, error) {
	return c.nodes[name], c.down
}

func (c *cluster) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	list := &c.events
	if _, ofMachine := object.(*v1alpha1.Machine); eventType == corev1.EventTypeNormal && (ofMachine || strings.HasPrefix(reason, "VM")) {
		list = &c.story
	}
	c.edit(func() { *list = append(*list, reason+": "+fmt.Sprintf(format, args...)) })
}
