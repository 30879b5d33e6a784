package edge

import (
	"context"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge/internal/collection"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Kind describes objects that this package does not know, but whose changes may lock a gateway, such as routed networks.
// T must embed Meta.
type Kind[T collection.Object] struct {
	// Name is what a message calls one object.
	Name string
	// Path takes a new object, and has each one below it.
	Path string
	// List reads all objects afresh.
	List     func(context.Context) ([]T, error)
	StatusOf func(T) Status
}

// Objects changes the objects of one Kind in the turns of one gateway. Create, Update, Delete and Await follow this package's pattern.
type Objects[T collection.Object] struct {
	objects  collection.Collection[T, T]
	statusOf func(T) Status
}

// ObjectsOn returns the objects of a kind on the gateway of that URN. It is empty for objects that have no gateway.
func ObjectsOn[T collection.Object](all *Gateways, client *rest.Client, gatewayID string, kind Kind[T]) Objects[T] {
	state := stateOf(all, all.gateways, gatewayID)
	return Objects[T]{statusOf: kind.StatusOf, objects: collection.Collection[T, T]{
		Session: all.session(client, &state.queue), Kind: kind.Name, Path: kind.Path,
		List:   func(ctx context.Context, _ time.Duration) ([]T, error) { return kind.List(ctx) },
		Forget: func() {}, Unseen: &state.unseenOthers,
	}}
}

// Create makes an object.
func (o Objects[T]) Create(ctx context.Context, object T) (T, error) {
	return o.objects.Create(ctx, object.Identity(), object)
}

// Update changes an object, unless edit returns an error.
func (o Objects[T]) Update(ctx context.Context, id string, edit func(*T) error) error {
	return o.objects.Update(ctx, id, edit)
}

// Delete deletes an object.
func (o Objects[T]) Delete(ctx context.Context, id string) error { return o.objects.Delete(ctx, id) }

// Await waits until an object is realized.
func (o Objects[T]) Await(ctx context.Context, id string) error {
	return awaitObject(ctx, o.objects, id, o.statusOf)
}

// Write sends any other change in a turn, and waits for its task. It calls prepare in the turn of each
// attempt, which must read whether the change is still needed, and return nil if it is not.
func (o Objects[T]) Write(ctx context.Context, prepare func() (*rest.Request, error)) error {
	return rest.RetryVoid(ctx, func() error {
		return o.objects.Try(ctx, collection.Change{Prepare: prepare, Ended: func(error) {}})
	})
}
