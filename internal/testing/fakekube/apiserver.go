// Package fakekube lets specs in virtual time stand in for Kubernetes: its API server, its Events and a scrape of metrics.
package fakekube

import (
	"errors"
	"maps"
	"reflect"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	clienttesting "k8s.io/client-go/testing"
)

// APIServer adds to client-go's fake clients the rules of a real API server that loops depend on: UIDs,
// resource versions and conflicts, generations, finalizers, and the status subresource.
// A real API server cannot be used, since virtual time cannot wait for another process.
type APIServer struct {
	mu      sync.Mutex
	version int
	fail    func(clienttesting.Action) error
}

// Fail makes each of the controller's requests fail for which the function returns an error. Nil ends that.
// Watches and the spec's own requests go on working. The function must not use a client.
func (s *APIServer) Fail(fail func(clienttesting.Action) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail = fail
}

// Serve makes the controller's client and the spec's client work on the same objects.
func (s *APIServer) Serve(objects clienttesting.ObjectTracker, controller, spec *clienttesting.Fake) {
	controller.PrependReactor("*", "*", s.reaction(objects, true))
	spec.PrependReactor("*", "*", s.reaction(objects, false))
}

func (s *APIServer) reaction(objects clienttesting.ObjectTracker, mayFail bool) clienttesting.ReactionFunc {
	return func(action clienttesting.Action) (bool, runtime.Object, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if mayFail && s.fail != nil {
			if err := s.fail(action); err != nil {
				return true, nil, err
			}
		}
		return clienttesting.ObjectReaction(&request{ObjectTracker: objects, server: s, subresource: action.GetSubresource()})(action)
	}
}

// request is the storage as one request sees it. The server's lock is held throughout.
type request struct {
	clienttesting.ObjectTracker
	server      *APIServer
	subresource string
	// removed is the object whose last finalizer this request has taken. It is still the request's answer.
	removed runtime.Object
}

func (r *request) Get(resource schema.GroupVersionResource, namespace, name string, _ ...metav1.GetOptions) (runtime.Object, error) {
	if r.removed != nil {
		return r.removed, nil
	}
	return r.ObjectTracker.Get(resource, namespace, name)
}

// Create keeps a UID or a creation time that the object has, so that a spec can make an old object.
func (r *request) Create(resource schema.GroupVersionResource, object runtime.Object, namespace string, _ ...metav1.CreateOptions) error {
	object = object.DeepCopyObject()
	metadata, err := meta.Accessor(object)
	if err != nil {
		return err
	}
	if metadata.GetUID() == "" {
		metadata.SetUID(uuid.NewUUID())
	}
	if created := metadata.GetCreationTimestamp(); created.IsZero() {
		metadata.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	}
	metadata.SetGeneration(1)
	metadata.SetResourceVersion(r.nextVersion())
	return r.ObjectTracker.Create(resource, object, namespace)
}

// Patch writes the outcome back into the patched object, since the fake client answers with that.
func (r *request) Patch(resource schema.GroupVersionResource, patched runtime.Object, namespace string, _ ...metav1.PatchOptions) error {
	if err := r.Update(resource, patched, namespace); err != nil {
		return err
	}
	stored, err := r.Get(resource, namespace, patched.(metav1.Object).GetName())
	if err != nil {
		return err
	}
	reflect.ValueOf(patched).Elem().Set(reflect.ValueOf(stored).Elem())
	return nil
}

func (r *request) Update(resource schema.GroupVersionResource, object runtime.Object, namespace string, _ ...metav1.UpdateOptions) error {
	sent := toUnstructured(object)
	storedObject, err := r.ObjectTracker.Get(resource, namespace, sent.GetName())
	if err != nil {
		return err
	}
	stored := toUnstructured(storedObject)
	otherVersion := sent.GetResourceVersion() != "" && sent.GetResourceVersion() != stored.GetResourceVersion()
	otherObject := sent.GetUID() != "" && sent.GetUID() != stored.GetUID()
	if otherVersion || otherObject {
		return apierrors.NewConflict(resource.GroupResource(), sent.GetName(), errors.New("the object has been modified"))
	}

	next := r.merge(stored, sent)
	if resource.Resource == "services" {
		// The status of a Service takes metadata too, which is how Kubernetes' service controller sets its finalizer.
		next.SetFinalizers(sent.GetFinalizers())
	}
	if reflect.DeepEqual(next.Object, stored.Object) {
		return nil
	}
	if !reflect.DeepEqual(specOf(next), specOf(stored)) {
		next.SetGeneration(stored.GetGeneration() + 1)
	}
	next.SetResourceVersion(r.nextVersion())
	updated := reflect.New(reflect.TypeOf(object).Elem()).Interface().(runtime.Object)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(next.Object, updated); err != nil {
		return err
	}
	if next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 {
		r.removed = updated
		return r.ObjectTracker.Delete(resource, namespace, next.GetName())
	}
	return r.ObjectTracker.Update(resource, updated, namespace)
}

// merge takes from the sent object only what this request may change.
func (r *request) merge(stored, sent *unstructured.Unstructured) *unstructured.Unstructured {
	rest, status := sent, stored
	if r.subresource != "" {
		rest, status = stored, sent
	}
	next := rest.DeepCopy()
	if value, has := status.Object["status"]; has {
		next.Object["status"] = value
	}
	next.SetUID(stored.GetUID())
	next.SetResourceVersion(stored.GetResourceVersion())
	next.SetGeneration(stored.GetGeneration())
	next.SetCreationTimestamp(stored.GetCreationTimestamp())
	next.SetDeletionTimestamp(stored.GetDeletionTimestamp())
	return next
}

// Delete only marks an object that has finalizers.
func (r *request) Delete(resource schema.GroupVersionResource, namespace, name string, _ ...metav1.DeleteOptions) error {
	object, err := r.ObjectTracker.Get(resource, namespace, name)
	if err != nil {
		return err
	}
	metadata, err := meta.Accessor(object)
	if err != nil {
		return err
	}
	if len(metadata.GetFinalizers()) == 0 {
		return r.ObjectTracker.Delete(resource, namespace, name)
	}
	if metadata.GetDeletionTimestamp() != nil {
		return nil
	}
	metadata.SetDeletionTimestamp(new(metav1.Now().Rfc3339Copy()))
	metadata.SetGeneration(metadata.GetGeneration() + 1)
	metadata.SetResourceVersion(r.nextVersion())
	return r.ObjectTracker.Update(resource, object, namespace)
}

func (r *request) nextVersion() string {
	r.server.version++
	return strconv.Itoa(r.server.version)
}

func toUnstructured(object runtime.Object) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		panic(err) // Only a providerSpec that is not JSON can cause this, and no client could send one.
	}
	return &unstructured.Unstructured{Object: fields}
}

// specOf returns the fields whose change starts a new generation.
func specOf(object *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(object.Object)
	delete(fields, "metadata")
	delete(fields, "status")
	return fields
}
