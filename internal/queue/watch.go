package queue

import "k8s.io/client-go/tools/cache"

// OnChange returns a typed event handler. For an added object before is nil,
// and for a deleted one after is.
func OnChange[T any](changed func(before, after *T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { changed(nil, added.(*T)) },
		UpdateFunc: func(before, after any) { changed(before.(*T), after.(*T)) },
		DeleteFunc: func(deleted any) {
			if last, ok := LastState(deleted).(*T); ok {
				changed(last, nil)
			}
		},
	}
}

// LastState unwraps the tombstone that an informer delivers for a deletion that its watch missed.
func LastState(deleted any) any {
	if tombstone, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
		return tombstone.Obj
	}
	return deleted
}
