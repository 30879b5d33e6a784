package cli

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// checkManifests finds what the API server would refuse in the class, its Secrets, its pools or its Machines.
func (in *input) checkManifests(class *v1alpha1.MachineClass) (findings []driver.Finding) {
	if class.Name == "" {
		findings = append(findings, finding("manifest", driver.Fail, "add metadata.name", "the class has no name"))
	} else if len(validation.IsDNS1123Subdomain(class.Name)) > 0 {
		findings = append(findings, finding("manifest", driver.Fail, "name it with lower-case letters, digits, hyphens and dots", "the API server would refuse the name %q", class.Name))
	}
	objects := []metav1.Object{class}
	for _, secret := range in.Secrets {
		for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
			if ref != nil && ref.Name == secret.Name {
				objects = append(objects, secret)
				break
			}
		}
	}
	for _, pool := range in.poolsOf(class) {
		objects = append(objects, pool)
	}
	for _, machine := range in.machinesOf(class) {
		// A Machine with a VM comes from a dump, and is not going to be applied.
		if machine.Spec.ProviderID == "" {
			objects = append(objects, machine)
		}
	}
	for _, object := range objects {
		for _, err := range in.UnknownFields(object) {
			findings = append(findings, finding("manifest", driver.Fail, "correct its spelling, letter case or indentation", "%q has an %v", object.GetName(), err))
		}
		findings = append(findings, in.checkAsTyped(object)...)
	}
	return findings
}

// maxMisreadings bounds the work for one object, since its providerSpec is decoded again for each.
const maxMisreadings = 100

// checkAsTyped finds where YAML has given an object another meaning than its text suggests.
func (in *input) checkAsTyped(object metav1.Object) (findings []driver.Finding) {
	all := in.Misreadings(object)
	for _, m := range all[:min(len(all), maxMisreadings)] {
		warn := func(advice, what string) {
			findings = append(findings, finding("manifest", driver.Warn, advice, "line %d: %s of %q %s", m.Line, m.Path, object.GetName(), what))
		}
		switch m.Change {
		case manifest.KeyRepeated:
			warn("remove one of them", "is given twice, and only the later value counts")
		case manifest.WordDropped:
			warn("put it in quotes", "begins with !, so YAML drops its first word")
		case manifest.KeyRetyped:
			warn("put it in quotes", "is a key that YAML reads as "+m.Read)
		case manifest.ValueRetyped:
			if class, isClass := object.(*v1alpha1.MachineClass); !isClass || !changesSpec(class, m) {
				continue
			}
			// Deeper values, such as those of extraConfig, may be secret.
			if len(m.Path) > 2 {
				warn("put it in quotes", "is changed by YAML, which takes it for a number or a boolean")
			} else {
				warn(fmt.Sprintf("put it in quotes: %q for what was typed, or %q for what a class in use has now", m.Typed, m.Read),
					fmt.Sprintf("is typed as %s, but YAML reads it as %s", m.Typed, m.Read))
			}
		}
	}
	return findings
}

// changesSpec reports whether quotes around the value would give another valid providerSpec.
// They would for vAppName: 1.30 and for disk: 0100, but not for isPrimary: yes.
func changesSpec(class *v1alpha1.MachineClass, m manifest.Misreading) bool {
	// cloud-init reads numbers and booleans in the same way, so there they mean what they would in a file.
	if m.Path[0] != "providerSpec" || len(m.Path) > 2 && strings.EqualFold(m.Path[1:3].String(), "guest.cloudConfig") {
		return false
	}
	quoted := class.DeepCopy()
	quoted.ProviderSpec.Raw = withText(class.ProviderSpec.Raw, m.Path[1:], m.Typed)
	asRead, readErr := api.DecodeProviderSpecFromMachineClass(class)
	asTyped, typedErr := api.DecodeProviderSpecFromMachineClass(quoted)
	asRead.Warnings, asTyped.Warnings = nil, nil
	return (typedErr == nil || readErr != nil) && !reflect.DeepEqual(asRead, asTyped)
}

// withText returns the JSON with text in the place of the value at the path, if there is one.
func withText(value json.RawMessage, path manifest.Path, text string) json.RawMessage {
	var (
		members map[string]json.RawMessage
		items   []json.RawMessage
	)
	// Text and parts of valid JSON always marshal.
	if len(path) == 0 {
		value, _ = json.Marshal(text)
	} else if json.Unmarshal(value, &members) == nil && members[path[0]] != nil {
		members[path[0]] = withText(members[path[0]], path[1:], text)
		value, _ = json.Marshal(members)
	} else if i, err := strconv.Atoi(path[0]); err == nil && json.Unmarshal(value, &items) == nil && i >= 0 && i < len(items) {
		items[i] = withText(items[i], path[1:], text)
		value, _ = json.Marshal(items)
	}
	return value
}
