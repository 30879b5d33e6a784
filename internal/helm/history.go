package helm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// revision is what the metadata of a release's Secret tells.
type revision struct {
	secret  string
	uid     types.UID
	created time.Time
	number  int
	status  release.Status
	digest  string
	// ours marks a revision of our release, and byUs one that no person's helm made.
	ours, byUs bool
}

// history is one release.
type history struct {
	types.NamespacedName
	// revisions has the oldest first, and is never empty.
	revisions []revision
	// content is that of the latest revision.
	content content
}

func (h *history) latest() revision { return h.revisions[len(h.revisions)-1] }
func (h *history) ours() bool       { return h.latest().ours }

// live is false for a release that was uninstalled with its history kept.
func (h *history) live() bool { return h.latest().status != release.StatusUninstalled }

func (h *history) serving() bool {
	if !h.live() || h.latest().status == release.StatusUninstalling {
		return false
	}
	// Revisions of another owner are the kept history of an earlier release of this name.
	return slices.ContainsFunc(h.revisions, func(r revision) bool {
		return r.ours == h.ours() && (r.status == release.StatusDeployed || r.status == release.StatusSuperseded)
	})
}

// unsettled returns, if the latest revision is not deployed, all whose objects may be in the
// cluster: the last deployed one, and the attempts since.
func (h *history) unsettled() []revision {
	if h.latest().status == release.StatusDeployed {
		return nil
	}
	var since []revision
	for _, r := range slices.Backward(h.revisions) {
		if r.ours {
			since = append(since, r)
		}
		if !r.ours || r.status == release.StatusDeployed {
			break
		}
	}
	return since
}

// list returns all releases of the cluster in a stable order, without their content. It asks for
// metadata alone, since each Secret may be a mebibyte.
func (c *Client) list(ctx context.Context) ([]*history, error) {
	secrets, err := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).
		List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,name,version"})
	if err != nil {
		return nil, fmt.Errorf("list the releases: %w", err)
	}
	byName := map[types.NamespacedName]*history{}
	for _, secret := range secrets.Items {
		name := types.NamespacedName{Namespace: secret.Namespace, Name: secret.Labels["name"]}
		if byName[name] == nil {
			byName[name] = &history{NamespacedName: name}
		}
		byName[name].revisions = append(byName[name].revisions, revisionOf(secret.ObjectMeta))
	}
	for _, h := range byName {
		slices.SortFunc(h.revisions, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *history) int { return cmp.Compare(a.String(), b.String()) }), nil
}

func revisionOf(secret metav1.ObjectMeta) revision {
	number, _ := strconv.Atoi(secret.Labels["version"])
	return revision{
		secret:  secret.Name,
		uid:     secret.UID,
		created: secret.CreationTimestamp.Time,
		number:  number,
		status:  release.Status(secret.Labels["status"]),
		digest:  secret.Labels[digestLabel],
		ours:    secret.Labels[managedByLabel] == manager,
		byUs:    secret.Labels[revisionLabel] == secret.Labels["version"],
	}
}
