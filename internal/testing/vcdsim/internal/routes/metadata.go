package routes

import (
	"net/http"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/metadata"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// tagged is an object that has metadata.
type tagged interface{ Base() *model.Entity }

// metadataKeyRoutes returns the routes that read, write and delete one key of the objects at a path. The key may follow its domain
// (addMetadata in go-vcloud-director).
func metadataKeyRoutes[Object tagged](
	path string, find rest.Finder[Object], change func(*model.World, model.Caller, Object, metadata.Update) (*model.Task, *refusal.Refusal),
) (routes []rest.Route) {
	get := func(c *rest.Call, object Object) (rest.Reply, *refusal.Refusal) {
		entry, refused := existingEntry(c, object.Base())
		if refused != nil {
			return rest.Reply{}, refused
		}
		self := object.Base().Ref().Below("/metadata/"+entry.Key, "metadata.value")
		return c.OK("metadata.value", c.Resource("MetadataValue", self).Add(entry.Value.Element()))
	}
	put := func(c *rest.Call) (rest.Reply, *refusal.Refusal) {
		return rest.StartWithBody(find, func(w *model.World, by model.Caller, object Object, entry metadata.Entry) (*model.Task, *refusal.Refusal) {
			domain, key, refused := keyInPath(c)
			if refused != nil {
				return nil, refused
			}
			if entry.Domain != "" && entry.Domain != domain {
				return nil, refusal.Invalid("The domain %s of the body is not that of the path.", entry.Domain)
			}
			entry.Domain, entry.Key = domain, key
			return change(w, by, object, metadata.Update{Entries: []metadata.Entry{entry}})
		})(c)
	}
	remove := func(c *rest.Call) (rest.Reply, *refusal.Refusal) {
		return rest.Start(find, func(w *model.World, by model.Caller, object Object) (*model.Task, *refusal.Refusal) {
			entry, refused := existingEntry(c, object.Base())
			if refused != nil {
				return nil, refused
			}
			return change(w, by, object, metadata.Update{Removed: []string{entry.Key}})
		})(c)
	}
	for _, keyPath := range []string{path + "/metadata/{key}", path + "/metadata/{domain}/{key}"} {
		routes = append(routes,
			rest.Route{Name: "GET" + keyPath, Handle: rest.On(find, get)},
			rest.Route{Name: "PUT" + keyPath, Handle: put, Body: "MetadataValue", Right: model.RightEdit},
			rest.Route{Name: "DELETE" + keyPath, Handle: remove, Right: model.RightEdit},
		)
	}
	return routes
}

// keyInPath returns the domain and the key that a call names. A slash in a key must be escaped, or it would end a domain.
func keyInPath(c *rest.Call) (domain, key string, refused *refusal.Refusal) {
	domain, key = c.PathValue("domain"), c.PathValue("key")
	switch {
	case domain == "":
		return "GENERAL", key, nil
	case strings.Contains(strings.ToUpper(c.URL.EscapedPath()), "%2F"):
		return "GENERAL", domain + "/" + key, nil
	case domain == "GENERAL" || domain == "SYSTEM":
		return domain, key, nil
	}
	return "", "", refusal.Invalid("Resource not found: %q is no metadata domain.", domain).WithStatus(http.StatusNotFound, "RESOURCE_NOT_FOUND")
}

// existingEntry returns the entry that a call names. No source shows the answer for a missing key, so it is that for a missing object.
func existingEntry(c *rest.Call, e *model.Entity) (metadata.Entry, *refusal.Refusal) {
	domain, key, refused := keyInPath(c)
	if refused != nil {
		return metadata.Entry{}, refused
	}
	value, found := e.Metadata[key]
	return metadata.Entry{Key: key, Value: value}, refusal.Unless(found && domain == "GENERAL", refusal.Forbidden("METADATA_VIEW", e.ID))
}
