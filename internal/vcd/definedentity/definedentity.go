// Package definedentity reads and writes Runtime Defined Entities: JSON documents that VCD keeps for a tenant,
// of a type that the cloud's provider has installed.
package definedentity

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	entitiesPath = "/cloudapi/1.0.0/entities/"
	typesPath    = "/cloudapi/1.0.0/entityTypes/"

	// resolved is the state of an entity that has passed the check against its type's schema.
	resolved = "RESOLVED"
	// maxConflicts is how often a change is tried again after somebody else has changed the entity.
	maxConflicts = 10
)

// Type names a type of entity.
type Type struct{ Vendor, Name, Version string }

// URN returns the type's ID in VCD.
func (t Type) URN() string { return "urn:vcloud:type:" + t.Vendor + ":" + t.Name + ":" + t.Version }

// Document is the content of an entity. Its parts stay as VCD sent them, so that a change keeps those of other writers.
type Document map[string]json.RawMessage

// Entity is one Runtime Defined Entity.
type Entity struct {
	ID         string   `json:"id,omitempty"`
	Name       string   `json:"name"`
	Type       string   `json:"entityType,omitempty"`
	ExternalID string   `json:"externalId,omitempty"`
	Document   Document `json:"entity"`
	// API 37.1 has renamed the state, and a later version may send only the new name.
	State    string `json:"entityState,omitempty"`
	OldState string `json:"state,omitempty"`
}

func (e Entity) isResolved() bool { return e.State == resolved || e.OldState == resolved }

// Client works on the entities of one type.
type Client struct {
	rest       *rest.Client
	entityType Type
}

// New returns a Client that shares the login of vcd.
func New(vcd *spi.Client, entityType Type) Client {
	return Client{rest: rest.ClientOf(vcd), entityType: entityType}
}

// CheckType returns an ErrInvalid if the type is not installed, or is hidden from this user.
func (c Client) CheckType(ctx context.Context) error {
	err := rest.RetryVoid(ctx, func() error {
		_, _, err := rest.ReadJSON[struct{}](ctx, c.rest, rest.Get(typesPath+c.entityType.URN()))
		return err
	})
	if rest.IsMissing(err) {
		return rest.Errorf(rest.ErrInvalid,
			"VCD does not show this user the entity type %s; the cloud's provider must install it and publish its rights bundle, and the user needs those rights", c.entityType.URN())
	}
	return err
}

// List returns the entities of the type that this user sees. A list may lag behind a change.
func (c Client) List(ctx context.Context) ([]Entity, error) {
	request := rest.Get(entitiesPath + "types/" + c.entityType.Vendor + "/" + c.entityType.Name + "/" + c.entityType.Version)
	return rest.Retry(ctx, func() ([]Entity, error) { return rest.Values[Entity](ctx, c.rest, request) })
}

// Create makes an entity, and returns its ID. It makes only one attempt, since names need not be
// unique: a second attempt after a lost reply would make a second entity.
func (c Client) Create(ctx context.Context, name string, document Document) (id string, _ error) {
	request, err := rest.WithJSON(http.MethodPost, typesPath+c.entityType.URN(), Entity{Name: name, Document: document})
	if err != nil {
		return "", err
	}
	// The task of a create runs until the entity is resolved, so without this it would never end.
	request.Query = url.Values{"resolveEntity": {"true"}}
	taskID, err := c.rest.Start(ctx, request)
	if err != nil {
		return "", err
	}
	if err := c.rest.AwaitID(ctx, taskID, "createDefinedEntity"); err != nil {
		return "", err
	}
	outcome, err := rest.Retry(ctx, func() (rest.Outcome, error) { return c.rest.Outcome(ctx, taskID) })
	if err == nil && outcome.OwnerID == "" {
		return "", rest.Errorf(rest.ErrUnavailable, "VCD has made the entity %q, but its task does not name it", name)
	}
	return outcome.OwnerID, err
}

// Update reads the entity, lets edit change its document, and saves that if edit reports a change. If somebody
// else has saved it meanwhile, it begins again. It leaves the entity resolved.
func (c Client) Update(ctx context.Context, id string, edit func(Document) (changed bool, _ error)) error {
	attempt := func() error {
		entity, etag, err := rest.ReadJSON[Entity](ctx, c.rest, rest.Get(entitiesPath+id))
		if err != nil {
			return err
		}
		if entity.Document == nil {
			entity.Document = Document{}
		}
		changed, err := edit(entity.Document)
		if err != nil {
			return err
		}
		if changed {
			if err := c.save(ctx, entity, etag); err != nil {
				return err
			}
		}
		return c.resolve(ctx, *entity)
	}
	for conflicts := 0; ; conflicts++ {
		if err := rest.RetryVoid(ctx, attempt); !rest.IsStale(err) || conflicts == maxConflicts {
			return err
		}
	}
}

func (c Client) save(ctx context.Context, entity *Entity, etag string) error {
	body := Entity{Name: entity.Name, Type: entity.Type, ExternalID: entity.ExternalID, Document: entity.Document}
	request, err := rest.WithJSON(http.MethodPut, entitiesPath+entity.ID, body)
	if err != nil {
		return err
	}
	request.IfMatch = etag
	return c.rest.Run(ctx, request)
}

// resolve has VCD check the entity against its type's schema, unless it has passed that check.
func (c Client) resolve(ctx context.Context, entity Entity) error {
	if entity.isResolved() {
		return nil
	}
	type result struct {
		Entity
		Message string `json:"message"`
	}
	reply, _, err := rest.ReadJSON[result](ctx, c.rest, rest.Request{Method: http.MethodPost, Path: entitiesPath + entity.ID + "/resolve"})
	if err == nil && !reply.isResolved() {
		return rest.Errorf(rest.ErrInvalid, "the entity does not fit the schema that the provider has installed for the type %s: %s", c.entityType.URN(), rest.Scrub(reply.Message))
	}
	return err
}

// Delete removes an entity that List has shown. It passes if the entity has gone meanwhile.
func (c Client) Delete(ctx context.Context, entity Entity) error {
	err := rest.RetryVoid(ctx, func() error {
		// VCD deletes no entity that has never been checked, but it does delete one that has failed the check.
		if err := c.resolve(ctx, entity); err != nil && !errors.Is(err, rest.ErrInvalid) {
			return err
		}
		return c.rest.Run(ctx, rest.Request{Method: http.MethodDelete, Path: entitiesPath + entity.ID})
	})
	if !rest.IsMissing(err) {
		return err
	}
	// A user who lacks the right to delete gets the same answer as for an entity that is gone.
	listed, listErr := c.List(ctx)
	if listErr != nil || slices.ContainsFunc(listed, func(e Entity) bool { return e.ID == entity.ID }) {
		return err
	}
	return nil
}
