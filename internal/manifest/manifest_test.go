package manifest_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/manifest"
)

func TestManifest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Manifest")
}

const (
	class      = "kind: MachineClass\nmetadata:\n  name: small\nsecretRef:\n  name: vcd\n"
	secret     = "kind: Secret\nmetadata:\n  name: vcd\nstringData:\n  userData: |\n    #!/bin/sh\n    é\n"
	both       = class + "---\n" + secret
	classJSON  = `{"kind": "MachineClass", "metadata": {"name": "small"}, "secretRef": {"name": "vcd"}}`
	secretBody = `"metadata": {"name": "vcd"}, "data": {"userData": "IyEvYmluL3NoCsOpCg=="}`
	secretJSON = `{"kind": "Secret", ` + secretBody + `}`
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var _ = Describe("Manifests", func() {
	DescribeTable("are read as people keep them",
		func(text string) {
			var set manifest.Set
			Expect(set.Read(strings.NewReader(text))).To(Succeed())
			Expect(set.Classes).To(HaveLen(1))
			Expect(set.SecretOf(set.Classes[0])).To(HaveField("Data", HaveKeyWithValue("userData", BeEquivalentTo("#!/bin/sh\né\n"))))
		},
		Entry("with empty documents and comments", "---\n# first\n---\n"+both+"--- # last\n"),
		Entry("with unrelated objects between", class+"---\nkind: ConfigMap\ndata: {a: 1}\nitems: 3\n---\njust text\n---\nkind: [1]\n---\n"+secret),
		Entry("with a byte-order mark and CRLF", "\ufeff"+strings.ReplaceAll(both, "\n", "\r\n")),
		Entry("joined from files with marks", "\ufeff"+class+"\ufeff---\n\ufeff"+secret),
		Entry("in UTF-16, as PowerShell writes", utf16(both)),
		Entry("as a stream of JSON", "\ufeff"+classJSON+"\r\n"+secretJSON),
		Entry("as JSON among YAML", classJSON+"\n---\n"+secret),
		Entry("as a List", "{\n\t\"kind\": \"List\", \"items\": ["+classJSON+","+secretJSON+"]}"),
		Entry("with JSON's escapes", classJSON+`{"kind": "Secret", "type": "\ud83d\ude00\/", `+secretBody+`}`),
		Entry("beside another API's kinds", both+"---\napiVersion: other.example/v1\nkind: MachineClass\nmetadata: {name: foreign}\n"),
		Entry("beside MCM's other kinds", both+"---\napiVersion: machine.sapcloud.io/v1alpha1\nkind: MachineSet\n"),
		Entry("as an array", "["+classJSON+","+secretJSON+"]"),
		Entry("as the API server lists them", classJSON+`{"kind": "SecretList", "items": [{`+secretBody+`}]}`),
		Entry("twice, the later counting", "kind: Secret\nmetadata: {name: vcd}\n---\n"+class+"---\n"+both),
		Entry("with stringData over data", both+"data: {userData: b2xk}\n"),
	)

	It("are refused past the limit, without being read to the end", func() {
		Expect(new(manifest.Set).Read(rand.NewChaCha8([32]byte{}))).To(MatchError(ContainSubstring("limit of 64 MiB")))
	})

	DescribeTable("are refused with the place, and without the password",
		func(text, message string) {
			Expect(new(manifest.Set).Read(strings.NewReader(text))).To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("hunter2")))))
		},
		Entry(nil, class+"---\nkind: Secret\nstringData:\n\tpassword: hunter2", "line 9 is not valid YAML or JSON: a tab is used as indentation"),
		Entry(nil, "kind: Secret\nstringData: {password: hunter2, org: 0123}", "stringData.org in quotes"),
		Entry(nil, "kind: secret\nstringData: {password: hunter2}", `kind "secret" must be spelt Secret`),
		Entry(nil, "kind: Secret\nmetadata: {name: vcd}\ndata: {password: hunter2!}", `line 3: Secret "vcd" is not valid: data.password must be base64`),
		Entry(nil, class+"---\nkind: Secret\nstringData:\n  password: *hunter2", "line 9 is not valid YAML or JSON: a value begins with *"),
		Entry(nil, class+"---\nkind: Secret\nstringData:\n  password: {{ hunter2 }}", "line 9 is not valid YAML or JSON: a key is"),
		Entry(nil, classJSON+"\n{\n\"kind\": \"Secret\"\n\"type\": \"hunter2\"}", "line 4 is not valid YAML or JSON"),
		Entry(nil, class+"---\nkind: MachineDeploymnet", `line 7: kind "MachineDeploymnet" must be spelt MachineDeployment`),
		Entry(nil, "apiVersion: machines.sapcloud.io/v1alpha1\nkind: Machine", "must be spelt machine.sapcloud.io/v1alpha1"),
		Entry(nil, "apiVersion: machine.sapcloud.io/v1alpha1\nknd: Machine", "needs the key kind"),
		Entry(nil, strings.ReplaceAll(both, "\n", "\r"), "line 1: the lines end in CR alone"),
		Entry(nil, class+"--- hunter2", "line 6: only a comment may follow ---"),
		Entry(nil, class+"---\nkind: MachineDeployment\nspec:\n  replicas: '3'", `line 9: MachineDeployment "" is not valid: spec.replicas must be a whole number, without quotes`),
		Entry(nil, class+"nodeTemplate:\n  capacity:\n    cpu: 4\n    memory: 8GB", `line 9: MachineClass "small" is not valid: nodeTemplate.capacity.memory must be a Kubernetes quantity`),
		Entry(nil, "kind: List\nitems:\n- {}\n- kind: Machine\n  spec:\n    drainTimeout: soon", `line 6: Machine "" is not valid: spec.drainTimeout must be a length of time`),
		Entry(nil, "kind: Machine\nspec: {nodeTemplate: {spec: {taints: [{key: a}, {value: true}]}}}", "spec.nodeTemplate.spec.taints.1.value in quotes"),
		Entry("with aliases within aliases", class+"---\na: &a "+strings.Repeat("x", 100<<10)+"\nb: &b ["+strings.Repeat("*a,", 10)+"]\nc: ["+strings.Repeat("*b,", 10)+"]",
			"line 7 cannot be read: its YAML aliases expand beyond the limit"),
	)
})
