package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// harmlessUserData replaces the Secret's, with which a VM could join a real cluster.
const harmlessUserData = "#cloud-config\n{}\n"

func readClass(path string) (*v1alpha1.MachineClass, error) {
	var set manifest.Set
	if err := set.ReadFile(path); err != nil {
		return nil, err
	}
	if len(set.Classes) == 0 {
		return nil, fmt.Errorf("%s holds no MachineClass", path)
	}
	return set.Classes[0], nil
}

// readSecret lets a file's only Secret have any name.
func readSecret(path string, class *v1alpha1.MachineClass) (*corev1.Secret, error) {
	var set manifest.Set
	if err := set.ReadFile(path); err != nil {
		return nil, err
	}
	secret, _ := set.SecretOf(class)
	if len(set.Secrets) == 1 {
		secret = manifest.Merge(set.Secrets...)
	} else if len(secret.Data) == 0 {
		return nil, fmt.Errorf("%s holds %d Secrets, and MachineClass %q names none of them", path, len(set.Secrets), class.Name)
	}
	secret.Data[api.UserDataKey] = []byte(harmlessUserData)
	return secret, nil
}

// disowned returns a class that makes the same kind of VM for another owner, in another vApp.
// Its guests get nothing of the user's, which could run there or let somebody in.
func disowned(class *v1alpha1.MachineClass, owner, vApp string) (*v1alpha1.MachineClass, error) {
	var keys map[string]any
	if json.Unmarshal(class.ProviderSpec.Raw, &keys) != nil || keys == nil {
		return nil, fmt.Errorf("MachineClass %q has no providerSpec with keys", class.Name)
	}
	ours := &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name, Namespace: owner}, Provider: class.Provider}

	// With join, a VM would join the user's cluster, and the driver would need access to it.
	dropKeys(keys, "cluster", "vAppName", "join", "publicKey")
	keys["cluster"], keys["vAppName"] = owner, vApp
	spec, err := setProviderSpec(ours, keys)
	if err != nil {
		return nil, err
	}

	// These two are written anew from what the decoder has read, so no spelling of a key within them gets through.
	dropKeys(keys, "guest", "extraConfig")
	keys["guest"], keys["extraConfig"] = harmlessGuest(spec.Guest), withoutGuestInfo(spec.ExtraConfig)
	_, err = setProviderSpec(ours, keys)
	return ours, err
}

// dropKeys forgives the same spellings as the decoder.
func dropKeys(keys map[string]any, names ...string) {
	maps.DeleteFunc(keys, func(key string, _ any) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, usertext.Trim(key)) })
	})
}

// setProviderSpec returns the keys as the driver will read them.
func setProviderSpec(class *v1alpha1.MachineClass, keys map[string]any) (_ *api.ProviderSpec, err error) {
	if class.ProviderSpec.Raw, err = json.Marshal(keys); err != nil {
		return nil, err
	}
	spec, err := api.DecodeProviderSpecFromMachineClass(class)
	if err != nil {
		return nil, fmt.Errorf("MachineClass %q is invalid: %w", class.Name, err)
	}
	// The decoder has the last word on where the VMs would go, in case it ever forgives more than dropKeys.
	if spec.Cluster != keys["cluster"] || spec.VAppName != keys["vAppName"] {
		return nil, fmt.Errorf("remove cluster and vAppName from MachineClass %q, since they cannot be replaced as they are spelled", class.Name)
	}
	return spec, nil
}

// harmlessGuest keeps only the keys that choose how the driver writes to a guest.
func harmlessGuest(guest api.Guest) map[string]any {
	keys := map[string]any{}
	if guest.ChannelNamed {
		keys["channel"] = guest.Channel
	}
	if guest.NetworkNamed {
		keys["network"] = guest.Network
	}
	return keys
}

// withoutGuestInfo leaves out the keys that a guest reads, since cloud-init runs what it finds in guestinfo.vendordata.
func withoutGuestInfo(extraConfig map[string]string) map[string]string {
	kept := maps.Clone(extraConfig)
	maps.DeleteFunc(kept, func(key, _ string) bool { return strings.HasPrefix(strings.ToLower(key), "guestinfo.") })
	return kept
}
