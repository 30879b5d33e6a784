package helm

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// permission is some verbs on one resource, in one namespace or in all.
type permission struct {
	namespace string
	resource  schema.GroupResource
	verbs     []string
}

// neededPermissions lists what Helm itself needs, and the built-in kinds that an operator's chart is made of.
func neededPermissions(namespace string) []permission {
	const manage = "get create patch delete"
	var all []permission
	add := func(namespace, group, resources, verbs string) {
		for resource := range strings.FieldsSeq(resources) {
			all = append(all, permission{namespace, schema.GroupResource{Group: group, Resource: resource}, strings.Fields(verbs)})
		}
	}
	add("", "", "secrets", "get list")
	add("", "", "namespaces", "create")
	add("", crdResource.Group, crdResource.Resource, "get create patch")
	// "escalate" and "bind" let a chart grant rights that we do not hold ourselves.
	add("", rbacv1.GroupName, "clusterroles", manage+" escalate bind")
	add("", rbacv1.GroupName, "clusterrolebindings", manage)
	add(namespace, rbacv1.GroupName, "roles", manage+" escalate bind")
	add(namespace, rbacv1.GroupName, "rolebindings", manage)
	add(namespace, "", "secrets", "create update patch delete")
	add(namespace, "", "configmaps serviceaccounts services", manage)
	add(namespace, "apps", "daemonsets deployments", manage)
	return all
}

// CheckRights returns an ErrForbidden that names what is missing to manage releases in namespace.
// It cannot know a chart's custom resources. It stores nothing, though its requests are POSTs.
func (c *Client) CheckRights(ctx context.Context, namespace string) error {
	// An administrator may do everything, which saves asking for each right.
	everything := permission{resource: schema.GroupResource{Group: "*", Resource: "*"}, verbs: []string{"*"}}
	if denied, err := c.denied(ctx, everything); err != nil || len(denied) == 0 {
		return err
	}
	var missing []string
	for _, n := range neededPermissions(namespace) {
		denied, err := c.denied(ctx, n)
		if err != nil {
			return err
		}
		if len(denied) > 0 {
			missing = append(missing, n.describe(denied))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%w: %s", ErrForbidden, shorten(missing))
	}
	return nil
}

// denied returns those verbs of the permission that we may not use.
func (c *Client) denied(ctx context.Context, n permission) (verbs []string, err error) {
	for _, verb := range n.verbs {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: n.namespace, Group: n.resource.Group, Resource: n.resource.Resource, Verb: verb,
		}
		review, err = c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("ask the API server for our rights: %w", err)
		}
		if !review.Status.Allowed {
			verbs = append(verbs, verb)
		}
	}
	return verbs, nil
}

func (n permission) describe(verbs []string) string {
	text := strings.Join(verbs, ", ") + " " + n.resource.Resource
	if n.namespace != "" {
		text += " in namespace " + n.namespace
	}
	return text
}

// shorten keeps the list short enough for an Event.
func shorten(missing []string) string {
	const most = 5
	if len(missing) <= most {
		return strings.Join(missing, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(missing[:most], "; "), len(missing)-most)
}
