// Package vapp removes a shared vApp that the provider made once nothing names
// it any more, and holds the class with a finalizer until then.
package vapp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// Name is the loop's name in --controllers.
const Name = "vapp"

const workers = 4

// Loop keeps each class's list of vApps, and its finalizer, true.
type Loop struct {
	*queue.Runner[string]
	store  *store.Store
	driver *driver.Driver
}

// New returns the loop.
func New(store *store.Store, driver *driver.Driver) *Loop {
	l := &Loop{store: store, driver: driver}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// ClassChanged looks at all classes, since they hand vApps over to each other.
// It also sees MCM overwrite the finalizers from its cache, and restores ours.
func (l *Loop) ClassChanged(_, _ *v1alpha1.MachineClass) { l.addAll() }

// SecretChanged retries at once what old credentials could not do.
func (l *Loop) SecretChanged(before, after *corev1.Secret) {
	for _, name := range l.store.ClassesAffectedBy(before, after) {
		l.Add(name)
	}
}

// MachineChanged reacts when a Machine enters or leaves a vApp or a class.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if before == nil || after == nil || before.Spec.Class != after.Spec.Class ||
		before.Annotations[api.AnnotationPlacement] != after.Annotations[api.AnnotationPlacement] {
		l.addAll()
	}
}

func (l *Loop) addAll() {
	for _, class := range l.store.CachedClasses() {
		l.Add(class.Name)
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	class := l.store.CachedClass(name)
	if class == nil {
		return 0, nil
	}
	vApps, err := l.driver.TendVApps(ctx, class, l.store.SecretOf(class))
	if err != nil && ctx.Err() == nil {
		l.store.Eventf(class, corev1.EventTypeWarning, "VAppNotRemoved", "%v; to leave the vApp in VCD instead, remove annotation %s", err, api.AnnotationVApps)
	}
	return 0, errors.Join(err, l.write(ctx, class, vApps))
}

// write gives the class the finalizer exactly as long as it lists a vApp.
func (l *Loop) write(ctx context.Context, class *v1alpha1.MachineClass, vApps string) error {
	finalizers := slices.Clone(class.Finalizers)
	if vApps == "" {
		finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return f == api.FinalizerCleanup })
	} else if !slices.Contains(finalizers, api.FinalizerCleanup) && class.DeletionTimestamp == nil {
		// The API server refuses a new finalizer on a class that is being deleted.
		finalizers = append(finalizers, api.FinalizerCleanup)
	}
	if vApps == class.Annotations[api.AnnotationVApps] && slices.Equal(finalizers, class.Finalizers) {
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
	patch.Metadata.Annotations = map[string]*string{api.AnnotationVApps: nil}
	if vApps != "" {
		patch.Metadata.Annotations[api.AnnotationVApps] = &vApps
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = l.store.API.MachineClasses(class.Namespace).Patch(ctx, class.Name, types.MergePatchType, body, metav1.PatchOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the change that caused this is on its way to the queue
	}
	return err
}
