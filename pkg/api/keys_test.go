package api

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api/v1alpha1"
)

// The three functions below each list the keys under a path, in lines such as "a.b", "a.c is required" and "a.b may be x".

func readerKeys(path string, s shape) (lines []string) {
	if s.item != nil {
		return readerKeys(path+"[]", *s.item)
	}
	for _, choice := range s.choices {
		lines = append(lines, path+" may be "+choice)
	}
	for _, k := range s.members {
		lines = slices.Concat(lines, keyLines(path+"."+k.name, k.required), readerKeys(path+"."+k.name, k.read.shape))
	}
	return lines
}

func taggedKeys(path string, t reflect.Type) (lines []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return taggedKeys(path, t.Elem())
	case reflect.Slice:
		return taggedKeys(path+"[]", t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous {
				lines = append(lines, taggedKeys(path, field.Type)...)
			} else if name != "" { // The one field of a metav1.Duration is no key.
				lines = slices.Concat(lines, keyLines(path+"."+name, options != "omitempty"), taggedKeys(path+"."+name, field.Type))
			}
		}
	default:
	}
	return lines
}

type schema struct {
	Properties     map[string]schema
	Items          *schema
	Enum, Required []string
}

func schemaKeys(path string, s schema) (lines []string) {
	if s.Items != nil {
		return schemaKeys(path+"[]", *s.Items)
	}
	for _, choice := range s.Enum {
		lines = append(lines, path+" may be "+choice)
	}
	for name, member := range s.Properties {
		lines = slices.Concat(lines, keyLines(path+"."+name, slices.Contains(s.Required, name)), schemaKeys(path+"."+name, member))
	}
	return lines
}

func keyLines(path string, required bool) []string {
	if required {
		return []string{path + " is required"}
	}
	return []string{path}
}

var _ = Describe("The keys that the controller reads", func() {
	var read []string
	BeforeEach(func() { read = readerKeys("providerSpec", object(new(ProviderSpec).keys(nil)).shape) })

	It("are the JSON tags of v1alpha1.ProviderSpec, and those of the FPT Cloud portal", func() {
		tagged := taggedKeys("providerSpec", reflect.TypeFor[v1alpha1.ProviderSpec]())
		tagged = append(tagged, "providerSpec.apiUrl", "providerSpec.vpcID", "providerSpec.backendPortalToken", "providerSpec.vpcToken")
		isChoice := func(line string) bool { return strings.Contains(line, " may be ") }
		Expect(slices.DeleteFunc(read, isChoice)).To(ConsistOf(tagged), "add the key to both pkg/api and pkg/api/v1alpha1")
	})

	// Reflection cannot list the constants of a type, but the schema is generated from them.
	It("have the choices that the JSON Schema gives", func() {
		text, err := os.ReadFile("../../kubernetes/machine-class.schema.json")
		Expect(err).NotTo(HaveOccurred())
		var class schema
		Expect(json.Unmarshal(text, &class)).To(Succeed())
		Expect(read).To(ConsistOf(schemaKeys("providerSpec", class.Properties["providerSpec"])),
			"give pkg/api and pkg/api/v1alpha1 the same choices, and run go generate ./pkg/api/...")
	})
})
