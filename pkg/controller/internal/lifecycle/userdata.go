package lifecycle

import (
	"maps"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// secretView shows an empty userData in the Secret of a class that joins by kubeadm and has
// none, since the library creates no Machine without that key. The library reads a
// Secret anew before it writes its finalizer, so the key never reaches the API server.
type secretView struct {
	coreinformers.SecretInformer
	store *store.Store
}

func (v secretView) Lister() corelisters.SecretLister {
	return corelisters.NewSecretLister(view[corev1.Secret]{v.Informer().GetIndexer(), func(cached *corev1.Secret) *corev1.Secret {
		_, hasUserData := cached.Data[api.UserDataKey]
		if hasUserData || !slices.ContainsFunc(v.store.ClassesUsing(cached), store.JoinsByKubeadm) {
			return cached
		}
		return withUserData(cached, nil)
	}})
}

// withOwnUserData corrects a side effect of secretView. If a class has two Secrets, the library merges
// them, and the empty userData that it is shown in the second replaces the real one of the first.
func (g *guardedDriver) withOwnUserData(class *v1alpha1.MachineClass, merged *corev1.Secret) *corev1.Secret {
	if merged == nil || len(merged.Data[api.UserDataKey]) > 0 {
		return merged
	}
	return withUserData(merged, g.store.SecretOf(class).Data[api.UserDataKey])
}

// withUserData returns a copy, since the Secret may be a cached one.
func withUserData(secret *corev1.Secret, userData []byte) *corev1.Secret {
	changed := *secret
	changed.Data = map[string][]byte{}
	maps.Copy(changed.Data, secret.Data)
	changed.Data[api.UserDataKey] = userData
	return &changed
}
