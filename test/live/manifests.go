package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest"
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
func disowned(class *v1alpha1.MachineClass, owner, vApp string) (*v1alpha1.MachineClass, error) {
	var keys map[string]any
	if json.Unmarshal(class.ProviderSpec.Raw, &keys) != nil || keys == nil {
		return nil, fmt.Errorf("MachineClass %q has no providerSpec with keys", class.Name)
	}
	maps.DeleteFunc(keys, func(key string, _ any) bool {
		return strings.EqualFold(key, "cluster") || strings.EqualFold(key, "vAppName")
	})
	keys["cluster"], keys["vAppName"] = owner, vApp

	ours := &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name, Namespace: owner}, Provider: class.Provider}
	var err error
	if ours.ProviderSpec.Raw, err = json.Marshal(keys); err != nil {
		return nil, err
	}
	// The decoder forgives more than letter case, so it has the last word on where the VMs would go.
	spec, err := api.DecodeProviderSpecFromMachineClass(ours)
	if err != nil {
		return nil, fmt.Errorf("MachineClass %q is invalid: %w", class.Name, err)
	}
	if spec.Cluster != owner || spec.VAppName != vApp {
		return nil, fmt.Errorf("remove cluster and vAppName from MachineClass %q, since they cannot be replaced as they are spelled", class.Name)
	}
	return ours, nil
}
