package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Ledger is an annotation that lists what a class has in VCD, and the finalizer
// that keeps the class, and so its credentials, for as long as it lists anything.
type Ledger struct {
	Annotation, Finalizer string
}

// WriteLedger sets the annotation, and makes the finalizer agree. That also
// restores one which MCM has overwritten from its cache. It fails with a
// conflict if the class is not the latest.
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

// EditLedger changes the ledger of the class as the API server has it now, for a
// write that must be there before something is made. A class that is gone is an error.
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
