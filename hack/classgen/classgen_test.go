package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

func TestClassgen(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "The generator of the class's schema and reference")
}

func must[T any](value T, err error) T {
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return value
}

func committed(path string) string { return string(must(os.ReadFile("../../" + path))) }

func parseSchema(text []byte) (s *schema) {
	GinkgoHelper()
	Expect(json.Unmarshal(text, &s)).To(Succeed())
	return s
}

// expectNoStricter fails if today's schema refuses a value that the released one accepts.
func expectNoStricter(path string, today, released *schema) {
	GinkgoHelper()
	if today == nil {
		return
	}
	Expect(released).NotTo(BeNil(), "%s had no limits", path)
	if today.Type != nil {
		Expect(released.Type).To(HaveEach(BeElementOf(today.Type)), "the types of %s", path)
	}
	if today.Enum != nil {
		Expect(released.Enum).To(HaveEach(BeElementOf(today.Enum)), "the choices of %s", path)
	}
	for _, name := range today.Required {
		Expect(released.Required).To(ContainElement(name), "the required keys of %s", path)
	}
	if today.AdditionalProperties != nil {
		Expect(today.AdditionalProperties).To(MatchJSON(released.AdditionalProperties), "the further keys of %s", path)
	}
	expectNoStricter(path+"[]", today.Items, released.Items)
	for name, member := range released.Properties {
		Expect(today.Properties).To(HaveKey(name), "the keys of %s", path)
		expectNoStricter(path+"."+name, today.Properties[name], member)
	}
}

var _ = Describe("The committed files", func() {
	It("are what the types give", func() {
		for _, file := range must(generate(os.DirFS("../.."))) {
			Expect(committed(file.path)).To(Equal(string(file.content)), "%s is stale; run go generate ./pkg/api/...", file.path)
		}
	})
})

var _ = Describe("The JSON Schema", func() {
	It("accepts all that the schema of a release accepted", func() {
		releases := must(filepath.Glob("testdata/*.schema.json"))
		Expect(releases).NotTo(BeEmpty())
		for _, release := range releases {
			expectNoStricter(release, parseSchema([]byte(committed(schemaFile))), parseSchema(must(os.ReadFile(release))))
		}
	})

	DescribeTable("accepts a sample, and marks a misspelt key in it",
		func(sample string) {
			compiled := must(jsonschema.NewCompiler().Compile("../../" + schemaFile))
			validate := func(class string) error {
				return compiled.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(yaml.YAMLToJSON([]byte(class)))))))
			}
			class := committed("kubernetes/" + sample)
			Expect(validate(class)).To(Succeed())
			Expect(validate(strings.Replace(class, "  networkName:", "  network:", 1))).To(MatchError(ContainSubstring("'network' not allowed")))
		},
		Entry(nil, "machine-class.yaml"),
		Entry(nil, "machine-class-full.yaml"),
		Entry(nil, "machine-class-kubeadm.yaml"),
		Entry(nil, "gpu/machine-class.yaml"),
	)
})

var _ = Describe("The generator", func() {
	const emptyPage = "before\n" + beginTables + "old\n" + endTables + "after\n"

	// generateFor takes the fields of a ProviderSpec, with ' in the place of each backtick.
	generateFor := func(fields, page string) ([]generatedFile, error) {
		source := "package v1alpha1\ntype ProviderSpec struct {\n" + strings.ReplaceAll(fields, "'", "`") + "\n}\n" +
			`type Mode string; const (Fast Mode = "fast"; Slow Mode = "slow")`
		return generate(fstest.MapFS{typesDir + "/types.go": {Data: []byte(source)}, pageFile: {Data: []byte(page)}})
	}

	It("gives a new field a row and a property, and keeps the rest of the page", func() {
		files := must(generateFor("// Mode is the way\n// to run.\n// +default=slow\n// +see=[x](y)\nMode Mode 'json:\"mode,omitempty\"'", emptyPage))
		Expect(parseSchema(files[0].content).Properties["providerSpec"].Properties).To(HaveKeyWithValue("mode",
			&schema{Description: "The way to run.", Type: []string{"string", "number"}, Enum: []string{"fast", "slow"}}))
		Expect(string(files[1].content)).To(And(HavePrefix("before\n"), HaveSuffix("after\n"), Not(ContainSubstring("old\n")),
			ContainSubstring("| `mode` | `fast`, `slow` | slow | – | The way to run. See [x](y). |\n")))
	})

	DescribeTable("says what to mend",
		func(fields, page, problem string) {
			Expect(generateFor(fields, page)).Error().To(MatchError(ContainSubstring(problem)))
		},
		Entry("without a tag", "// A is a.\nA string", emptyPage, "field A: it has no key"),
		Entry("without a comment", `A string 'json:"a"'`, emptyPage, "field A: it has no description"),
		Entry("for a misspelt marker", "// A is a.\n// +defualt=b\nA string 'json:\"a\"'", emptyPage, "+defualt is unknown"),
		Entry("for a type that it does not know", "// A is a.\nA float64 'json:\"a\"'", emptyPage, "float64 is unknown"),
		Entry("for a page without the two lines", "// A is a.\nA string 'json:\"a\"'", "text", "has no place for the tables"),
	)
})
