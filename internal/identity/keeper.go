package identity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// SecretName is that of the Secret in kube-system whose UID gives the cluster's ID.
	SecretName = "vcd-cluster-identity" //nolint:gosec // This is a name, and no credential.

	// takeOverAnnotation lists pairs OLD/NEW on that Secret. NEW must be its own ID, so a copy of the Secret takes nothing over.
	takeOverAnnotation = api.Prefix + "take-over"
	// label marks that Secret, and one more for each inherited owner, since Gardener's role cannot change a Secret.
	label = api.Prefix + "identity"

	ownerKey, idKey = "owner", "id"

	// maxAge is how soon an operator's take-over is noticed.
	maxAge      = 5 * time.Second
	readTimeout = 5 * time.Second
)

// TakeOverCommand returns the command with which the cluster takes over what has the marks. Each is an ID, or else the
// owner of marks without one. The command overwrites the annotation, so it repeats what has been taken over before.
func (i Identity) TakeOverCommand(marks ...string) string {
	var pairs []string
	for _, mark := range slices.Concat(i.takenOver, marks) {
		if pair := mark + "/" + i.ID; !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return fmt.Sprintf("kubectl -n kube-system annotate --overwrite secret %s '%s=%s'", SecretName, takeOverAnnotation, strings.Join(pairs, ","))
}

// Keeper keeps a cluster's Identity in that cluster. It is safe for concurrent use.
type Keeper struct {
	secrets typedcorev1.SecretInterface
	known   atomic.Pointer[Identity]

	// mu lets one caller at a time ask the cluster.
	mu     sync.Mutex
	readAt time.Time
}

// NewKeeper returns a Keeper, which asks nothing of the cluster until it is used.
func NewKeeper(client typedcorev1.SecretsGetter) *Keeper {
	return &Keeper{secrets: client.Secrets(metav1.NamespaceSystem)}
}

// Known returns the Identity as it was last read, or the zero value.
func (k *Keeper) Known() Identity {
	if known := k.known.Load(); known != nil {
		return *known
	}
	return Identity{}
}

// Refresh reads the Identity if that is due, and gives the cluster one if it has none. It reports whether it has read.
// Once the Identity is known, a cluster that does not answer is no error, so that its VMs can still be deleted.
func (k *Keeper) Refresh(ctx context.Context) (read bool, _ error) {
	if k.known.Load() == nil {
		k.mu.Lock()
	} else if !k.mu.TryLock() {
		return false, nil
	}
	defer k.mu.Unlock()
	if k.known.Load() != nil && time.Since(k.readAt) < maxAge {
		return false, nil
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err := k.read(ctx)
	k.readAt = time.Now()
	if err != nil && k.known.Load() == nil {
		return false, fmt.Errorf("read the cluster's identity from Secret kube-system/%s in the target cluster: %w", SecretName, err)
	}
	if err != nil {
		klog.FromContext(ctx).V(2).Info("Keeping the cluster's identity as it was last read", "err", err)
	}
	return err == nil, nil
}

func (k *Keeper) read(ctx context.Context) error {
	list, err := k.secrets.List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return err
	}
	var secret *corev1.Secret
	if i := slices.IndexFunc(list.Items, func(s corev1.Secret) bool { return s.Name == SecretName }); i >= 0 {
		secret = &list.Items[i]
	} else if secret, err = k.create(ctx); err != nil {
		return err
	}

	current := Identity{ID: idOf(secret)}
	for _, pair := range strings.FieldsFunc(secret.Annotations[takeOverAnnotation], func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		mark, forUs := strings.CutSuffix(pair, "/"+current.ID)
		if !forUs || mark == "" {
			continue
		}
		current.takenOver = append(current.takenOver, mark)
		if strings.Contains(mark, "/") {
			current.Inherited = append(current.Inherited, mark)
		} else {
			current.Former = append(current.Former, mark)
		}
	}
	for _, record := range list.Items {
		if owner := string(record.Data[ownerKey]); owner != "" && slices.Contains(current.IDs(), string(record.Data[idKey])) {
			current.Inherited = append(current.Inherited, owner)
		}
	}
	k.known.Store(&current)
	return nil
}

// idOf is the first 16 digits of the UID, since a VM's description has no room for more beside the longest names.
func idOf(secret *corev1.Secret) string {
	return fmt.Sprintf("%.16s", strings.ReplaceAll(string(secret.UID), "-", ""))
}

func (k *Keeper) create(ctx context.Context) (*corev1.Secret, error) {
	secret, err := k.secrets.Create(ctx, newSecret(SecretName), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return k.secrets.Get(ctx, SecretName, metav1.GetOptions{})
	}
	return secret, err
}

func newSecret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{label: "true"},
		Annotations: map[string]string{"kubernetes.io/description": "Tells this cluster's VMs in VMware Cloud Director from those of any other. Do not delete it."},
	}}
}

// Inherit records that the owner's marks without an ID are this cluster's. The caller must have proof of that.
func (k *Keeper) Inherit(ctx context.Context, owner string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	current := k.Known()
	if current.ID == "" || current.Owns(owner, "") {
		return nil
	}
	sum := sha256.Sum256([]byte(current.ID + "\n" + owner))
	record := newSecret(fmt.Sprintf("%s-%x", SecretName, sum[:4]))
	record.Data = map[string][]byte{ownerKey: []byte(owner), idKey: []byte(current.ID)}
	if _, err := k.secrets.Create(ctx, record, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("record in the target cluster that it has inherited the VMs of %s: %w", owner, err)
	}
	current.Inherited = append(slices.Clone(current.Inherited), owner)
	k.known.Store(&current)
	return nil
}
