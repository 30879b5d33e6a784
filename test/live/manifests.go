package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// harmlessUserData replaces the Secret's, with which a VM could join a real cluster.
const harmlessUserData = "#cloud-config\n{}\n"

var lineNumber = regexp.MustCompile(`line \d+`)

// readObjects returns the objects of one kind in a file of documents and Lists.
func readObjects[T any](path, kind string) ([]T, error) {
	text, err := os.ReadFile(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	var objects []T
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			objects, err = appendObjects(objects, document, kind)
		}
		if err != nil {
			// The parser's own words can quote a password.
			where := strings.TrimSpace(fmt.Sprintf("document %d %s", number, lineNumber.FindString(err.Error())))
			return nil, fmt.Errorf("%s: %s is not a valid manifest; check its YAML, and that the values under data are base64", path, where)
		}
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s holds no %s", path, kind)
	}
	return objects, nil
}

func appendObjects[T any](objects []T, document []byte, kind string) ([]T, error) {
	var head struct {
		Kind  string            `json:"kind"`
		Items []json.RawMessage `json:"items"`
	}
	err := yaml.Unmarshal(document, &head)
	if err == nil && head.Kind == kind {
		var object T
		err = yaml.Unmarshal(document, &object)
		objects = append(objects, object)
	}
	for _, item := range head.Items {
		if err == nil {
			objects, err = appendObjects(objects, item, kind)
		}
	}
	return objects, err
}

// readSecret merges the Secrets that the class names, as MCM does. A file's only Secret may have any name.
func readSecret(path string, class *v1alpha1.MachineClass) (*corev1.Secret, error) {
	secrets, err := readObjects[corev1.Secret](path, "Secret")
	if err != nil {
		return nil, err
	}
	chosen := secrets
	if len(secrets) > 1 {
		chosen = nil
		for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
			if i := slices.IndexFunc(secrets, func(s corev1.Secret) bool { return ref != nil && s.Name == ref.Name }); i >= 0 {
				chosen = append(chosen, secrets[i])
			}
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s holds %d Secrets, and MachineClass %q names none of them", path, len(secrets), class.Name)
	}

	data := map[string][]byte{}
	for _, secret := range chosen {
		maps.Copy(data, secret.Data)
		for key, value := range secret.StringData {
			data[key] = []byte(value)
		}
	}
	data[api.UserDataKey] = []byte(harmlessUserData)
	return &corev1.Secret{Data: data}, nil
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
