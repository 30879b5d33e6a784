package collection

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// maxStaleUpdates is how often an update is tried on an object that others keep changing.
const maxStaleUpdates = 5

// Identity tells an object from the others of its kind.
type Identity struct{ ID, Name, Description string }

// Object is an entry of a list.
type Object interface{ Identity() Identity }

// Collection is the objects of one kind. Listed is what its list shows of each, and Full is the whole object.
type Collection[Listed Object, Full any] struct {
	Session
	// Kind is what a message calls one object.
	Kind string
	// Path takes a new object, and has each one below it. APIVersion may be empty.
	Path, APIVersion string
	// List returns the shared list.
	List func(ctx context.Context, maxAge time.Duration) ([]Listed, error)
	// Forget drops the shared reads that a change outdates.
	Forget func()
	// Unseen is shared by all who change these objects.
	Unseen *Unseen
}

// Read makes one attempt at reading an object.
func (c Collection[Listed, Full]) Read(ctx context.Context, id string) (Full, error) {
	document, err := c.readDocument(ctx, id)
	return document.value, err
}

func (c Collection[Listed, Full]) readDocument(ctx context.Context, id string) (document[Full], error) {
	request := rest.Request{Method: http.MethodGet, Path: c.Path + "/" + id, APIVersion: c.APIVersion}
	raw, _, err := rest.ReadJSON[json.RawMessage](ctx, c.Client, request)
	if err != nil {
		return document[Full]{}, err
	}
	return parseDocument[Full](*raw, id)
}

func (c Collection[Listed, Full]) write(method, path string, body []byte) *rest.Request {
	return &rest.Request{Method: method, Path: path, APIVersion: c.APIVersion, ContentType: "application/json", Body: body}
}

// Update reads an object in its turn, calls edit, and writes the object back if that has changed it.
// The fields that edit leaves alone are sent as VCD has sent them, and so are those that Full lacks.
func (c Collection[Listed, Full]) Update(ctx context.Context, id string, edit func(*Full) error) error {
	var read, sent []byte
	change := Change{
		Prepare: func() (*rest.Request, error) {
			document, err := c.readDocument(ctx, id)
			if err != nil {
				return nil, err
			}
			body, err := document.edited(edit)
			if err != nil || body == nil {
				return nil, err
			}
			read, sent = document.version(), body
			return c.write(http.MethodPut, c.Path+"/"+id, body), nil
		},
		Ended: func(error) { c.Forget() },
	}
	for attempt := 1; ; attempt++ {
		err := rest.RetryVoid(ctx, func() error {
			sent = nil
			return c.Try(ctx, change)
		})
		if sent == nil {
			// The shared reads have led the caller to expect something else than this read has shown.
			c.Forget()
		}
		if err == nil || attempt == maxStaleUpdates || sent == nil || !c.wasStale(ctx, err, id, read) {
			return rest.Wrap(err, "change %s %s", c.Kind, id)
		}
	}
}

// wasStale reports whether somebody has changed the object between our read and our write.
// VCD may refuse that with a plain 400, so the version is compared too.
func (c Collection[Listed, Full]) wasStale(ctx context.Context, refusal error, id string, version []byte) bool {
	if rest.IsStale(refusal) {
		return true
	}
	if version == nil || !errors.Is(refusal, rest.ErrRejected) {
		return false
	}
	now, err := c.readDocument(ctx, id)
	return err == nil && !slices.Equal(now.version(), version)
}

// Delete deletes an object. One that is gone counts as deleted, but only a list can show that it is.
func (c Collection[Listed, Full]) Delete(ctx context.Context, id string) error {
	err := rest.RetryVoid(ctx, func() error {
		return c.Try(ctx, Change{
			Prepare: func() (*rest.Request, error) {
				return &rest.Request{Method: http.MethodDelete, Path: c.Path + "/" + id, APIVersion: c.APIVersion}, nil
			},
			Ended: func(error) { c.Forget() },
		})
	})
	if rest.IsMissing(err) {
		all, listErr := c.List(ctx, readcache.Fresh)
		if listErr == nil && !slices.ContainsFunc(all, func(o Listed) bool { return o.Identity().ID == id }) {
			return nil
		}
	}
	return rest.Wrap(err, "delete %s %s", c.Kind, id)
}
