package definedentity

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// Routes returns the routes with which a tenant reads types, and works on entities.
func (s *Store) Routes() []rest.Route {
	const typePath, entityPath = " /cloudapi/1.0.0/entityTypes/{type}", " /cloudapi/1.0.0/entities/{entity}"
	const view, edit = model.RightViewEntities, model.RightEntities
	return []rest.Route{
		{Name: "GET" + typePath, Handle: rest.On(s.findType, getType), Right: view},
		{Name: "POST" + typePath, Handle: rest.OnWithJSON(s.findType, s.post), JSON: true, TakesQuery: true, Right: edit},
		{Name: "GET /cloudapi/1.0.0/entities/types/{vendor}/{nss}/{version}", Handle: s.list, TakesQuery: true, Right: view},
		{Name: "GET" + entityPath, Handle: rest.On(s.find, get), Right: view},
		{Name: "PUT" + entityPath, Handle: rest.OnWithJSON(s.find, put), JSON: true, Right: edit},
		{Name: "POST" + entityPath + "/resolve", Handle: rest.On(s.find, postResolve), Right: edit},
		{Name: "DELETE" + entityPath, Handle: rest.On(s.find, s.remove), Right: edit},
	}
}

// body is a DefinedEntity.
type body struct {
	ID          string          `json:"id"`
	EntityType  string          `json:"entityType"`
	Name        string          `json:"name"`
	ExternalID  string          `json:"externalId"`
	Entity      json.RawMessage `json:"entity"`
	State       string          `json:"state"`
	EntityState string          `json:"entityState,omitempty"`
	Owner       *rest.Reference `json:"owner"`
	Org         *rest.Reference `json:"org"`
}

func (b body) check() *refusal.Refusal {
	return refusal.Unless(b.Name != "" && bytes.HasPrefix(b.Entity, []byte("{")), refusal.Invalid("An entity needs a name, and an object as its content."))
}

func bodyOf(c *rest.Call, e *entity) body {
	return body{
		ID: e.Self.URN, EntityType: e.entityType.ID, Name: e.Name, ExternalID: e.externalID, Entity: e.document,
		State: e.state, EntityState: newState(c, e), Owner: &rest.Reference{Name: e.owner.Name, ID: "urn:vcloud:user:" + e.owner.ID},
	}
}

// newState returns the value of entityState, which came with API 37.1.
func newState(c *rest.Call, e *entity) string {
	if c.Version < "37.1" {
		return ""
	}
	return e.state
}

func (s *Store) findType(c *rest.Call) (*entityType, *refusal.Refusal) {
	return s.typeOf(c, c.PathValue("type"))
}

func (s *Store) typeOf(c *rest.Call, urn string) (*entityType, *refusal.Refusal) {
	if t := model.Find(s.types, func(t *entityType) bool { return t.ID == urn }); t != nil {
		return t, nil
	}
	return nil, c.World.Missing("ENTITY_TYPE_VIEW", urn)
}

func (s *Store) find(c *rest.Call) (*entity, *refusal.Refusal) {
	urn := c.PathValue("entity")
	if e := model.Find(s.all, func(e *entity) bool { return e.Self.URN == urn }); e != nil {
		return e, nil
	}
	return nil, c.World.Missing("ENTITY_VIEW", urn)
}

func getType(_ *rest.Call, t *entityType) (rest.Reply, *refusal.Refusal) {
	return rest.JSONReply(http.StatusOK, t), nil
}

func (s *Store) post(c *rest.Call, t *entityType, from body) (rest.Reply, *refusal.Refusal) {
	if refused := from.check(); refused != nil {
		return rest.Reply{}, refused
	}
	return c.Located(s.create(c.World, c.Caller(), t, from, c.URL.Query().Get("resolveEntity") == "true"))
}

var listing = rest.Listing[body]{Fields: map[string]func(body) string{
	"id": func(b body) string { return b.ID }, "name": func(b body) string { return b.Name },
}}

func (s *Store) list(c *rest.Call) (rest.Reply, *refusal.Refusal) {
	t, refused := s.typeOf(c, "urn:vcloud:type:"+c.PathValue("vendor")+":"+c.PathValue("nss")+":"+c.PathValue("version"))
	if refused != nil {
		return rest.Reply{}, refused
	}
	var bodies []body
	for _, e := range s.all {
		if e.entityType == t && !time.Now().Before(e.listedFrom) {
			bodies = append(bodies, bodyOf(c, e))
		}
	}
	return listing.Page(c, bodies)
}

func get(c *rest.Call, e *entity) (rest.Reply, *refusal.Refusal) {
	reply := rest.JSONReply(http.StatusOK, bodyOf(c, e))
	reply.Header.Set("ETag", e.etag())
	return reply, nil
}

func put(c *rest.Call, e *entity, from body) (rest.Reply, *refusal.Refusal) {
	refused := from.check()
	if refused == nil {
		refused = e.update(c.World, from, c.Header.Get("If-Match"))
	}
	if refused != nil {
		return rest.Reply{}, refused
	}
	return get(c, e)
}

func postResolve(c *rest.Call, e *entity) (rest.Reply, *refusal.Refusal) {
	message := e.resolve(c.World)
	return rest.JSONReply(http.StatusOK, struct {
		ID          string          `json:"id"`
		Entity      json.RawMessage `json:"entity"`
		State       string          `json:"state"`
		EntityState string          `json:"entityState,omitempty"`
		Message     string          `json:"message"`
	}{e.Self.URN, e.document, e.state, newState(c, e), message}), nil
}

func (s *Store) remove(_ *rest.Call, e *entity) (rest.Reply, *refusal.Refusal) {
	if refused := s.delete(e); refused != nil {
		return rest.Reply{}, refused
	}
	return rest.NewReply(http.StatusNoContent, "", nil), nil
}
