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

// clockSlack is how far the clocks of the API server and of this process may differ. A token is not extended by less.
const clockSlack = 10 * time.Second

// Secrets wraps the client that the library uses for bootstrap tokens.
func (k *Keeper) Secrets(client typedcorev1.SecretInterface) typedcorev1.SecretInterface {
	return secretClient{client, k}
}

type secretClient struct {
	typedcorev1.SecretInterface
	keeper *Keeper
}

// Delete reports success, but keeps the token, if another Machine still needs it. The Machine that has just joined
// still counts as joining, since the library writes its phase afterwards. If two Machines join at the same moment,
// neither deletes the token, and it expires instead.
func (c secretClient) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	if len(c.joiningWith(name)) > 1 {
		return nil
	}
	defer c.keeper.lock(name)()
	c.keeper.unstored.Delete(name)
	return c.SecretInterface.Delete(ctx, name, options)
}

// Get extends the token until the timeout of every Machine that is to use it. The library reads a token before it gives it to a Machine.
func (c secretClient) Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Secret, error) {
	keeper := c.keeper
	defer keeper.lock(name)()
	if err := keeper.restore(ctx, name); err != nil {
		return nil, err
	}
	token, err := c.SecretInterface.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	expires, err := time.Parse(time.RFC3339, string(token.Data[tokenapi.BootstrapTokenExpirationKey]))
	if err != nil {
		return token, nil // A token without a date does not expire.
	}
	needed := expires
	for _, machine := range c.joiningWith(name) {
		if deadline := c.keeper.joinDeadline(machine); deadline.After(needed) {
			needed = deadline
		}
	}
	if needed.Sub(expires) < clockSlack {
		return token, nil
	}

	token.Data[tokenapi.BootstrapTokenExpirationKey] = []byte(needed.Format(time.RFC3339))
	c.addKubeadmGroup(token)
	return keeper.replace(ctx, token)
}

// Create adds kubeadm's group to a new token that needs it.
func (c secretClient) Create(ctx context.Context, token *corev1.Secret, options metav1.CreateOptions) (*corev1.Secret, error) {
	keeper := c.keeper
	defer keeper.lock(token.Name)()
	// A token that VMs already hold must win over a new one. The library then finds the name taken, and reads that token.
	if err := keeper.restore(ctx, token.Name); err != nil {
		return nil, err
	}
	c.addKubeadmGroup(token)
	return c.SecretInterface.Create(ctx, token, options)
}

// addKubeadmGroup adds kubeadm's group if the token is for user data that runs kubeadm join,
// which cannot read the cluster's configuration otherwise.
func (c secretClient) addKubeadmGroup(token *corev1.Secret) {
	cluster := c.keeper.store
	runsKubeadm := slices.ContainsFunc(c.joiningWith(token.Name), func(machine *v1alpha1.Machine) bool {
		class := cluster.CachedClass(machine.Spec.Class.Name)
		return class != nil && join.InUserData(cluster.SecretOf(class).Data[api.UserDataKey])
	})
	groups := strings.FieldsFunc(string(token.Data[tokenapi.BootstrapTokenExtraGroupsKey]), func(r rune) bool { return r == ',' })
	if runsKubeadm && !slices.Contains(groups, join.TokenGroup) {
		token.Data[tokenapi.BootstrapTokenExtraGroupsKey] = []byte(strings.Join(append(groups, join.TokenGroup), ","))
	}
}

// joiningWith returns the Machines that still need the token in the named Secret.
func (c secretClient) joiningWith(secretName string) []*v1alpha1.Machine {
	return slices.DeleteFunc(c.keeper.store.CachedMachines(), func(machine *v1alpha1.Machine) bool {
		return !store.Joining(machine) || join.MCMTokenSecret(machine.Name) != secretName
	})
}
