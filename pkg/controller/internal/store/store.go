// Package store is the loops' and the driver's view of the two clusters.
package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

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
)

// Store reads one control namespace and its shoot. Cached objects must not be changed.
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
	machines, _ := s.Machines.List(labels.Everything()) // a cache cannot fail
	return machines
}

// CachedClasses returns all MachineClasses.
func (s *Store) CachedClasses() []*v1alpha1.MachineClass {
	classes, _ := s.Classes.List(labels.Everything()) // a cache cannot fail
	return classes
}

// CachedClass returns the MachineClass, or nil if there is none.
func (s *Store) CachedClass(name string) *v1alpha1.MachineClass {
	class, _ := s.Classes.MachineClasses(s.Namespace).Get(name) // absence is the only error
	return class
}

// CachedMachine returns the Machine, or nil if there is none.
func (s *Store) CachedMachine(name string) *v1alpha1.Machine {
	machine, _ := s.Machines.Machines(s.Namespace).Get(name) // absence is the only error
	return machine
}

// SecretOf merges the class's Secrets as MCM does for the driver: the
// credentials win, and a Secret that is missing adds nothing.
func (s *Store) SecretOf(class *v1alpha1.MachineClass) *corev1.Secret {
	merged := &corev1.Secret{Data: map[string][]byte{}}
	for _, ref := range secretRefs(class) {
		if secret, err := s.Secrets.Secrets(ref.Namespace).Get(ref.Name); err == nil {
			maps.Copy(merged.Data, secret.Data)
		}
	}
	return merged
}

// ClassesAffectedBy returns the names of the classes whose data differs after a
// change to a Secret. A change to its metadata alone affects none.
func (s *Store) ClassesAffectedBy(before, after *corev1.Secret) []string {
	if before != nil && after != nil && maps.EqualFunc(before.Data, after.Data, slices.Equal) {
		return nil
	}
	if after == nil {
		after = before
	}
	var names []string
	for _, class := range s.ClassesUsing(after) {
		names = append(names, class.Name)
	}
	return names
}

// ClassesUsing returns the cached classes that name the Secret.
func (s *Store) ClassesUsing(secret *corev1.Secret) []*v1alpha1.MachineClass {
	return slices.DeleteFunc(s.CachedClasses(), func(class *v1alpha1.MachineClass) bool {
		return !slices.Contains(secretRefs(class), corev1.SecretReference{Namespace: secret.Namespace, Name: secret.Name})
	})
}

func secretRefs(class *v1alpha1.MachineClass) (refs []corev1.SecretReference) {
	for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
		if ref != nil {
			refs = append(refs, *ref)
		}
	}
	return refs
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
// If that copy was current it is brought up to date. MCM writes the same copy
// after the driver returns, and would otherwise conflict with this write, drop
// the driver's answer and ask again.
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
		_, err = annotate(metav1.ObjectMeta{UID: machine.UID})
	}
	return err
}
