package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// schema is as much of a JSON Schema as names keys and their choices.
type schema struct {
	Properties map[string]schema `json:"properties"`
	Items      *schema           `json:"items"`
	Enum       []string          `json:"enum"`
}

func readSchema(path string) (s schema, _ error) {
	text, err := os.ReadFile(filepath.Clean(path))
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return schema{}, fmt.Errorf("read the schema %s: %w", path, err)
	}
	return s, nil
}

// setting is a key, or one choice for its value.
type setting struct {
	// path leads to the key. The element "[]" stands for an item of a list.
	path   []string
	choice string
}

func (s setting) String() string {
	key := strings.ReplaceAll(strings.Join(s.path, "."), ".[]", "[]")
	return strings.TrimSuffix(key+"="+s.choice, "=")
}

func (s schema) settings(path ...string) (all []setting) {
	for _, choice := range s.Enum {
		all = append(all, setting{path, choice})
	}
	if s.Items != nil {
		all = append(all, s.Items.settings(slices.Concat(path, []string{"[]"})...)...)
	}
	for key, member := range s.Properties {
		below := slices.Concat(path, []string{key})
		all = slices.Concat(all, []setting{{path: below}}, member.settings(below...))
	}
	return all
}

// chartValues goes by the chart's schema, since Helm refuses a value that it lacks.
func chartValues() (names []string, _ error) {
	values, err := readSchema("kubernetes/chart/values.schema.json")
	for _, s := range values.settings() {
		names = append(names, "chart-value "+s.String())
	}
	return names, err
}

// classKeys returns the keys and choices in the class's schema that the decoder really takes.
func classKeys() (names []string, _ error) {
	class, err := readSchema("kubernetes/machine-class.schema.json")
	for _, s := range class.Properties["providerSpec"].settings() {
		if decoderTakes(s) {
			names = append(names, "class-key "+s.String())
		}
	}
	return names, err
}

func decoderTakes(s setting) bool {
	// The decoder takes an empty value for none, but still refuses a key that it does not know.
	spec := fmt.Sprintf("%q", s.choice)
	for _, key := range slices.Backward(s.path) {
		if key == "[]" {
			spec = "[" + spec + "]"
		} else {
			spec = fmt.Sprintf("{%q: %s}", key, spec)
		}
	}
	class := &v1alpha1.MachineClass{Provider: "VCD"}
	class.ProviderSpec.Raw = []byte(spec)
	_, err := api.DecodeProviderSpecFromMachineClass(class)

	// Required keys are missing, so only a complaint of another kind about this key counts.
	field := "providerSpec." + strings.ReplaceAll(strings.Join(s.path, "."), "[]", "0")
	complaint := fmt.Sprint(err)
	return !strings.Contains(complaint, field+": ") || strings.Contains(complaint, field+": Required value")
}

var secretKeyPattern = regexp.MustCompile(`^[a-z][A-Za-z]*$`)

// secretKeys tries every word in the code as a key, since the decoder keeps no list and ignores
// unknown keys. A key is read if it changes what a valid Secret decodes to.
func (s *source) secretKeys() ([]string, error) {
	valid := map[string][]byte{"url": []byte("vcd.example.com"), "org": []byte("acme"), "username": []byte("user"), "password": []byte("secret")}
	expected, err := api.DecodeSecret(valid)
	if err != nil {
		return nil, fmt.Errorf("a Secret with url, org, username and password is no longer valid: %w", err)
	}
	names := []string{"secret-key " + api.UserDataKey}
	s.inspect(func(node ast.Node) {
		key := stringIn(node)
		if !secretKeyPattern.MatchString(key) {
			return
		}
		data := maps.Clone(valid)
		data[key] = []byte("another value")
		if decoded, err := api.DecodeSecret(data); err != nil || *decoded != *expected {
			names = append(names, "secret-key "+key)
		}
	})
	return names, nil
}
