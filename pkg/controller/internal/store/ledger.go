package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Ledger names an annotation that lists what a class has in VCD, and a finalizer. The finalizer keeps the
// class for as long as the annotation lists anything, since the class's credentials are needed to remove it.
type Ledger struct {
	Annotation, Finalizer string
}

// WriteLedger sets the annotation and adds the finalizer or, for an empty value, removes both. Writing the value
// that is there already restores a finalizer that MCM has dropped. It fails with a conflict if the class is not the latest version.
func (s *Store) WriteLedger(ctx context.Context, class *v1alpha1.MachineClass, ledger Ledger, value string) error {
	finalizers := slices.Clone(class.Finalizers)
	if value == "" {
		finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return f == ledger.Finalizer })
	} else if !slices.Contains(finalizers, ledger.Finalizer) && class.DeletionTimestamp == nil {
		// The API server refuses a new finalizer on a class that is being deleted.
		finalizers = append(finalizers, ledger.Finalizer)
	}
	if value == class.Annotations[ledger.Annotation] && slices.Equal(finalizers, class.Finalizers) {
		return nil
	}

	var patch struct {
		Metadata struct {
			// The list of finalizers is replaced whole, so the patch must not land on a newer one.
			ResourceVersion string             `json:"resourceVersion"`
			Finalizers      []string           `json:"finalizers"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Finalizers = class.ResourceVersion, finalizers
	patch.Metadata.Annotations = map[string]*string{ledger.Annotation: nil}
	if value != "" {
		patch.Metadata.Annotations[ledger.Annotation] = &value
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = s.API.MachineClasses(class.Namespace).Patch(ctx, class.Name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}

// WriteCachedLedger is WriteLedger for a class from the cache, in a loop that queues a class at every change.
// It is no error if the class has changed or gone meanwhile, because the loop is about to hear of that.
func (s *Store) WriteCachedLedger(ctx context.Context, class *v1alpha1.MachineClass, ledger Ledger, value string) error {
	err := s.WriteLedger(ctx, class, ledger, value)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// EditLedger reads the class from the API server and writes the value that edit returns, and repeats that after a conflict.
// It is for an entry that must be stored before something is made in VCD, so it fails if the class is gone.
func (s *Store) EditLedger(ctx context.Context, name string, ledger Ledger, edit func(*v1alpha1.MachineClass) (string, error)) error {
	return RetryOnConflict(func() error {
		class, err := s.API.MachineClasses(s.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		value, err := edit(class)
		if err != nil {
			return err
		}
		return s.WriteLedger(ctx, class, ledger, value)
	})
}
