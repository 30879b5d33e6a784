package main

import (
	"context"
	"io"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The files", func() {
	const (
		login = "url: vcd.invalid, org: acme, vdc: workers, username: me"
		class = `{kind: MachineClass, metadata: {name: small}, provider: VCD, secretRef: {name: boot}, credentialsSecretRef: {name: login},
  providerSpec: {Cluster: prod, vappname: prod, " vAppName": prod, " Join": {method: kubeadm, endpoint: "prod:6443"},
    catalogName: c, vAppTemplateName: t, networkName: net}}`
	)

	DescribeTable("are read as people keep them",
		func(secret string) {
			t, err := newTrial(write(secret), write("# A pool\n---\nkind: MachineDeployment\n---\n"+class), io.Discard, pace{})
			Expect(err).NotTo(HaveOccurred())
			Expect(t.access).To(And(HaveField("URL", "https://vcd.invalid"), HaveField("Password", "1234")))
			Expect([]string{t.spec.Cluster, t.spec.VAppName, t.shared.Namespace, t.own.Namespace}).To(HaveEach(t.id))
			Expect(string(t.own.ProviderSpec.Raw)).NotTo(ContainSubstring("prod"))
		},
		Entry("with stringData", "{kind: Secret, stringData: {"+login+", password: '1234'}}"),
		Entry("with data too", "{kind: Secret, stringData: {"+login+"}, data: {password: MTIzNA==}}"),
		Entry("as a List", "{kind: List, items: [{kind: Secret, stringData: {"+login+", password: '1234'}}]}"),
		Entry("as the two Secrets of a class, among others", strings.Join([]string{
			"{kind: Secret, metadata: {name: login}, stringData: {password: '1234'}}",
			"{kind: Secret, metadata: {name: boot}, stringData: {" + login + ", password: old}}",
			"{kind: Secret, metadata: {name: other}, stringData: {url: other.invalid}}",
		}, "\n---\n")),
	)

	DescribeTable("are refused, without a password in the message",
		func(ctx context.Context, secret, class, message string) {
			out := &strings.Builder{}
			Expect(execute(ctx, []string{"--secret", write(secret), "--class", write(class)}, out, pace{})).To(Equal(2))
			Expect(out.String()).To(And(ContainSubstring(message), Not(ContainSubstring("hunter2"))))
		},
		Entry("if swapped", class, "kind: Secret", "holds no MachineClass"),
		Entry("with no address", "{kind: Secret, stringData: {org: acme, username: me, password: hunter2}}", class, "secret.url"),
		Entry("with broken YAML", "kind: Secret\nstringData:\n  password: *hunter2", class, "line 3 is not valid YAML"),
		Entry("with plain text under data", "{kind: Secret, data: {password: hunter2!}}", class, "base64"),
		Entry("with several strange Secrets", "kind: Secret\n---\nkind: Secret", class, "names none of them"),
	)

	It("must both be named", func(ctx context.Context) {
		for _, args := range [][]string{nil, {"--secret", "", "--class", ""}, {"--secret", "secret.yaml"}} {
			out := &strings.Builder{}
			Expect(execute(ctx, args, out, pace{})).To(Equal(2))
			Expect(out.String()).To(Equal(usage))
		}
	})
})
