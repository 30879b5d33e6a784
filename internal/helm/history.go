package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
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

// The labels on the Secret of each revision that we write. They are stored data: later versions
// of this program must go on reading them.
const (
	// managedByLabel makes a release ours if its latest revision has it, with the value manager.
	managedByLabel = "vcd.gardener.cloud/managed-by"
	// digestLabel holds the digest of the chart and the values from which we wrote the revision.
	digestLabel = "vcd.gardener.cloud/digest"
	// revisionLabel is the number of the revision that we wrote. When somebody upgrades or rolls back, Helm copies the
	// label to the new revision. The number then no longer fits, which tells us of the change.
	revisionLabel = "vcd.gardener.cloud/revision"

	manager = "machine-controller-manager-provider-vcd"
)

func labelsFor(revision int, digest string) map[string]string {
	return map[string]string{managedByLabel: manager, digestLabel: digest, revisionLabel: strconv.Itoa(revision)}
}

// digest returns the first 32 hex digits of the SHA-256 of the JSON list [origin, version, values].
// The origin is the repository's address without credentials or a final slash. For a local archive,
// it is the hex SHA-256 of the content, and the version is empty. Any change to this upgrades every
// release once.
func digest(r Release, archive []byte) (string, error) {
	origin, version := sha256Hex(archive), ""
	if r.Source.Archive == "" {
		address, _, err := r.Source.Address()
		if err != nil {
			return "", err
		}
		origin, version = address.String(), r.Source.Version
	}
	values, err := asPlainValues(r.Values)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal([]any{origin, version, values})
	return sha256Hex(encoded)[:32], err
}

func sha256Hex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// revision is one revision of a release, as the labels of its Secret describe it.
type revision struct {
	secret  string
	uid     types.UID
	created time.Time
	number  int
	status  release.Status
	digest  string
	// ours is true if the release is ours at this revision. writtenByUs is true only if we also wrote the revision, and
	// not somebody's helm upgrade or rollback.
	ours, writtenByUs bool
}

// history is one release with all its revisions.
type history struct {
	types.NamespacedName
	// revisions has the oldest first, and is never empty.
	revisions []revision
	// content is that of the latest revision.
	content content
}

func (h *history) latest() revision { return h.revisions[len(h.revisions)-1] }

func (h *history) ours() bool { return h.latest().ours }

// live reports whether the release exists. It is false for one that was uninstalled with its history kept.
func (h *history) live() bool { return h.latest().status != release.StatusUninstalled }

// serving reports whether some revision of the release has been deployed, so that its objects are in the cluster.
func (h *history) serving() bool {
	if !h.live() || h.latest().status == release.StatusUninstalling {
		return false
	}
	// Revisions of another owner are the kept history of an earlier release of this name.
	return slices.ContainsFunc(h.revisions, func(r revision) bool {
		wasDeployed := r.status == release.StatusDeployed || r.status == release.StatusSuperseded
		return wasDeployed && r.ours == h.ours()
	})
}

// unsettled returns the revisions whose objects may be in the cluster: the last deployed one, and the attempts since.
// It returns none if the latest revision is deployed.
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
		secret:      secret.Name,
		uid:         secret.UID,
		created:     secret.CreationTimestamp.Time,
		number:      number,
		status:      release.Status(secret.Labels["status"]),
		digest:      secret.Labels[digestLabel],
		ours:        secret.Labels[managedByLabel] == manager,
		writtenByUs: secret.Labels[revisionLabel] == secret.Labels["version"],
	}
}
