package main

import (
	"context"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// cluster stands in for Kubernetes. It needs no lock, as the trial makes one driver call at a time.
type cluster struct {
	machines []*v1alpha1.Machine
}

func (c *cluster) Machine(_ context.Context, name string) (*v1alpha1.Machine, error) {
	for _, machine := range c.machines {
		if machine.Name == name {
			return machine, nil
		}
	}
	return nil, nil
}

func (c *cluster) CachedMachines() []*v1alpha1.Machine { return slices.Clone(c.machines) }

func (*cluster) CachedClasses() []*v1alpha1.MachineClass { return nil }

func (*cluster) Annotate(_ context.Context, machine *v1alpha1.Machine, key, value string) error {
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, key, value)
	return nil
}

func (*cluster) Node(context.Context, string) (*corev1.Node, error) { return nil, nil }

func (*cluster) Eventf(runtime.Object, string, string, string, ...any) {}
