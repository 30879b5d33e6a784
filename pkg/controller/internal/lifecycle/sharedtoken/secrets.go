package sharedtoken

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// The library names a bootstrap token after three characters of its Machine's
// name, so Machines that join together can share one: about one scale-up of 50
// in 17 has such a pair. The first to join deletes the token, and it expires
// with the first one's timeout. The library's only use of the shoot's Secrets is
// for these tokens, so the client that it gets can keep them for all who share.

// Secrets wraps the client that the library uses for bootstrap tokens.
func (k *Keeper) Secrets(client typedcorev1.SecretInterface) typedcorev1.SecretInterface {
	return sharedTokens{client, k}
}

type sharedTokens struct {
	typedcorev1.SecretInterface
	keeper *Keeper
}

// Delete leaves a token that another Machine still needs. The one that has just
// joined counts too, since its phase is written afterwards. If two join at the
// same moment, neither deletes it, and it expires instead.
func (t sharedTokens) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	if len(t.joining(name)) > 1 {
		return nil
	}
	defer t.keeper.lock(name)()
	t.keeper.unstored.Delete(name)
	return t.SecretInterface.Delete(ctx, name, options)
}

// Get makes a token last until the timeout of every Machine that is to use it.
func (t sharedTokens) Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Secret, error) {
	keeper := t.keeper
	defer keeper.lock(name)()
	if err := keeper.restore(ctx, name); err != nil {
		return nil, err
	}
	token, err := t.SecretInterface.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	expires, err := time.Parse(time.RFC3339, string(token.Data[tokenapi.BootstrapTokenExpirationKey]))
	if err != nil {
		return token, nil // A token without a date does not expire.
	}
	needed := expires
	for _, machine := range t.joining(name) {
		if deadline := t.keeper.joinDeadline(machine); deadline.After(needed) {
			needed = deadline
		}
	}
	// The margin covers the clocks of the API server and of this process.
	if needed.Sub(expires) < 10*time.Second {
		return token, nil
	}

	token.Data[tokenapi.BootstrapTokenExpirationKey] = []byte(needed.Format(time.RFC3339))
	t.addKubeadmGroup(token)
	return keeper.replace(ctx, token)
}

func (t sharedTokens) Create(ctx context.Context, token *corev1.Secret, options metav1.CreateOptions) (*corev1.Secret, error) {
	keeper := t.keeper
	defer keeper.lock(token.Name)()
	// A token that VMs already hold comes first. The library then finds the name taken, and reads it.
	if err := keeper.restore(ctx, token.Name); err != nil {
		return nil, err
	}
	t.addKubeadmGroup(token)
	return t.SecretInterface.Create(ctx, token, options)
}

// addKubeadmGroup adds kubeadm's group if the token is for user data that runs kubeadm join,
// which cannot read the cluster's configuration otherwise.
func (t sharedTokens) addKubeadmGroup(token *corev1.Secret) {
	cluster := t.keeper.store
	runsKubeadm := slices.ContainsFunc(t.joining(token.Name), func(machine *v1alpha1.Machine) bool {
		class := cluster.CachedClass(machine.Spec.Class.Name)
		return class != nil && join.InUserData(cluster.SecretOf(class).Data[api.UserDataKey])
	})
	groups := strings.FieldsFunc(string(token.Data[tokenapi.BootstrapTokenExtraGroupsKey]), func(r rune) bool { return r == ',' })
	if runsKubeadm && !slices.Contains(groups, join.TokenGroup) {
		token.Data[tokenapi.BootstrapTokenExtraGroupsKey] = []byte(strings.Join(append(groups, join.TokenGroup), ","))
	}
}

// joining returns the Machines that still need the token in the named Secret.
func (t sharedTokens) joining(secretName string) []*v1alpha1.Machine {
	return slices.DeleteFunc(t.keeper.store.CachedMachines(), func(machine *v1alpha1.Machine) bool {
		return !store.Joining(machine) || join.MCMTokenSecret(machine.Name) != secretName
	})
}
