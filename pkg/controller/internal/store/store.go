// Package store reads and writes the objects of Kubernetes for the loops and the driver: Machines,
// MachineClasses and Secrets in the control cluster (the seed), and Nodes in the target cluster (the shoot).
package store

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineclient "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/typed/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory"
)

// Store serves one namespace of the control cluster, and its target cluster. It also records Events in the control cluster.
// The objects from its caches are shared, so a caller must copy one before changing it.
type Store struct {
	record.EventRecorder

	Namespace string
	API       machineclient.MachineV1alpha1Interface
	// Target is nil when running without a target cluster.
	Target kubernetes.Interface

	Machines machinelisters.MachineLister
	Classes  machinelisters.MachineClassLister
	Secrets  corelisters.SecretLister
}

// CachedMachines returns all Machines.
func (s *Store) CachedMachines() []*v1alpha1.Machine {
	machines, _ := s.Machines.List(labels.Everything()) // A cache cannot fail.
	return machines
}

// CachedMachinesOf returns the Machines that name the class, whether or not it exists.
func (s *Store) CachedMachinesOf(class string) []*v1alpha1.Machine {
	return slices.DeleteFunc(s.CachedMachines(), func(machine *v1alpha1.Machine) bool { return machine.Spec.Class.Name != class })
}

// Stretched returns the time between two listings of a VDC in a cluster of this size. A loop that
// works from the listings has nothing new to see before that.
func (s *Store) Stretched(inventoryPeriod time.Duration) time.Duration {
	return inventory.Stretched(inventoryPeriod, len(s.CachedMachines()))
}

// CachedClasses returns all MachineClasses.
func (s *Store) CachedClasses() []*v1alpha1.MachineClass {
	classes, _ := s.Classes.List(labels.Everything()) // A cache cannot fail.
	return classes
}

// CachedClass returns the MachineClass, or nil if there is none.
func (s *Store) CachedClass(name string) *v1alpha1.MachineClass {
	class, _ := s.Classes.MachineClasses(s.Namespace).Get(name) // Absence is the only error.
	return class
}

// CachedMachine returns the Machine, or nil if there is none.
func (s *Store) CachedMachine(name string) *v1alpha1.Machine {
	machine, _ := s.Machines.Machines(s.Namespace).Get(name) // Absence is the only error.
	return machine
}

// Machine reads a Machine from the API server. It returns nil if there is none.
func (s *Store) Machine(ctx context.Context, name string) (*v1alpha1.Machine, error) {
	return orNil(s.API.Machines(s.Namespace).Get(ctx, name, metav1.GetOptions{}))
}

// Class reads a MachineClass from the API server. It returns nil if there is none.
func (s *Store) Class(ctx context.Context, name string) (*v1alpha1.MachineClass, error) {
	return orNil(s.API.MachineClasses(s.Namespace).Get(ctx, name, metav1.GetOptions{}))
}

// Node reads a Node from the API server. It returns nil if there is none.
func (s *Store) Node(ctx context.Context, name string) (*corev1.Node, error) {
	if s.Target == nil {
		return nil, nil
	}
	return orNil(s.Target.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}))
}

func orNil[T any](object *T, err error) (*T, error) {
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return object, nil
}

// Annotate sets one annotation on a Machine, which must be the caller's own copy.
//
// If that copy was the latest version, it is brought up to date. MCM writes the same copy after the driver
// returns. That write would otherwise conflict with this one, and MCM would drop the driver's answer and ask again.
func (s *Store) Annotate(ctx context.Context, machine *v1alpha1.Machine, key, value string) error {
	annotate := func(precondition metav1.ObjectMeta) (*v1alpha1.Machine, error) {
		precondition.Annotations = map[string]string{key: value}
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: precondition})
		if err != nil {
			return nil, err
		}
		return s.API.Machines(s.Namespace).Patch(ctx, machine.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}

	current, err := annotate(metav1.ObjectMeta{ResourceVersion: machine.ResourceVersion})
	if err == nil {
		*machine = *current
	} else if apierrors.IsConflict(err) {
		// The copy is old, and must stay so, or MCM would overwrite what it has not seen. The UID
		// keeps the annotation from landing on a later Machine of the same name.
		_, err = annotate(metav1.ObjectMeta{UID: machine.UID})
	}
	return err
}
