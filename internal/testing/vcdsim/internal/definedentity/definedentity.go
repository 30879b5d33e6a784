// Package definedentity holds Runtime Defined Entities and their types. The rules are those of VMware's OpenAPI description,
// and of the page on defined entity operations in vmware/cloud-director-extension-standard-library.
package definedentity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
)

// These are the states of an entity.
const (
	preCreated      = "PRE_CREATED"
	resolved        = "RESOLVED"
	resolutionError = "RESOLUTION_ERROR"
)

var opCreate = model.Operation{Name: "createDefinedEntity", Code: "CREATE_DEFINED_ENTITY", Duration: model.RecordTime}

// Store holds the types that the provider has installed, and the tenant's entities.
type Store struct {
	types []*entityType
	all   []*entity
}

// entityType is a DefinedEntityType.
type entityType struct {
	ID          string          `json:"id"`
	Vendor      string          `json:"vendor"`
	NSS         string          `json:"nss"`
	Version     string          `json:"version"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`

	compiled *jsonschema.Schema
}

type entity struct {
	model.Entity
	entityType *entityType
	owner      *model.User
	externalID string
	document   json.RawMessage
	state      string
	// revision counts the changes, and gives the ETag.
	revision int
	// listedFrom is when lists begin to show the entity.
	listedFrom time.Time
	// creation is the task that made the entity, while that still waits for it to be resolved.
	creation *model.Task
}

// InstallType does what a provider does by sending the definition to /cloudapi/1.0.0/entityTypes.
func (s *Store) InstallType(definition []byte) error {
	t := &entityType{}
	decoder := json.NewDecoder(bytes.NewReader(definition))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(t); err != nil {
		return fmt.Errorf("read the entity type: %w", err)
	}
	t.ID = "urn:vcloud:type:" + t.Vendor + ":" + t.NSS + ":" + t.Version

	schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(t.Schema))
	if err != nil {
		return fmt.Errorf("read the schema of %s: %w", t.ID, err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	if err := compiler.AddResource(t.ID, schema); err != nil {
		return err
	}
	if t.compiled, err = compiler.Compile(t.ID); err != nil {
		return err
	}
	s.types = append(s.types, t)
	return nil
}

func (t *entityType) validate(document json.RawMessage) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return err
	}
	return t.compiled.Validate(value)
}

// create starts the task that makes an entity. Unless the entity is to be resolved at once, the task runs until a client resolves it.
func (s *Store) create(w *model.World, by model.Caller, t *entityType, from body, resolveAtOnce bool) (*model.Task, *refusal.Refusal) {
	e := &entity{
		Entity:     w.NewEntity("entity:"+t.Vendor+":"+t.NSS, "entities", from.Name),
		entityType: t, owner: by.User, externalID: from.ExternalID, document: from.Entity, state: preCreated,
	}
	add := func() {
		e.listedFrom = time.Now().Add(w.Switches.Gateway.ListLag)
		s.all = append(s.all, e)
	}
	task := &model.Task{Op: opCreate, Object: &e.Entity}
	if resolveAtOnce {
		return w.StartTask(by, task, func() *refusal.Refusal {
			add()
			e.resolve(w)
			return nil
		})
	}
	add()
	task.User, task.RequestID, e.creation = by.User, by.RequestID, task
	w.BeginTask(task)
	return task, nil
}

// resolve checks the entity against its type's schema, and returns why it does not fit.
func (e *entity) resolve(w *model.World) (message string) {
	e.state = resolved
	if err := e.entityType.validate(e.document); err != nil {
		e.state, message = resolutionError, err.Error()
	}
	if e.creation != nil {
		w.FinishAfter(0, e.creation, func() *refusal.Refusal { return nil })
		e.creation = nil
	}
	return message
}

func (e *entity) etag() string { return strconv.Quote(strconv.Itoa(e.revision)) }

// update replaces the entity's name and content. The answer to a stale ETag is the one that
// vmware/cloud-provider-for-cloud-director retries on.
func (e *entity) update(w *model.World, from body, ifMatch string) *refusal.Refusal {
	switch {
	case ifMatch == "" && w.Switches.EntityNeedsETag:
		return refusal.BadRequest("The header If-Match is required.")
	case ifMatch != "" && ifMatch != e.etag():
		return refusal.BadRequest("The entity has been changed.").WithStatus(http.StatusPreconditionFailed, "PRECONDITION_FAILED")
	}
	if e.state == resolved {
		if err := e.entityType.validate(from.Entity); err != nil {
			return refusal.BadRequest("The entity does not match the schema of its type: %v", err)
		}
	} else {
		e.state = preCreated
	}
	e.Name, e.externalID, e.document = from.Name, from.ExternalID, from.Entity
	e.revision++
	return nil
}

// delete refuses an entity that has never been resolved (resolve_on_removal of the resource vcd_rde in vmware/terraform-provider-vcd).
func (s *Store) delete(e *entity) *refusal.Refusal {
	if e.state == preCreated {
		return refusal.BadRequest("The entity must be resolved before it is deleted.")
	}
	s.all = model.Without(s.all, e)
	return nil
}

// Snapshot is a copy of one entity.
type Snapshot struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Type     string          `json:"type"`
	State    string          `json:"state"`
	Document json.RawMessage `json:"document"`
}

// Snapshots returns all entities, oldest first.
func (s *Store) Snapshots() []Snapshot {
	all := []Snapshot{}
	for _, e := range s.all {
		all = append(all, Snapshot{ID: e.Self.URN, Name: e.Name, Type: e.entityType.ID, State: e.state, Document: bytes.Clone(e.document)})
	}
	return all
}

// Edit replaces the content of every entity with what edit makes of it, as another client would.
func (s *Store) Edit(edit func(json.RawMessage) json.RawMessage) {
	for _, e := range s.all {
		e.document = edit(e.document)
		e.revision++
	}
}
