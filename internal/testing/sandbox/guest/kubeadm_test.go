package guest

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	kubeadmToken = "kube00.0123456789abcdef"

	joinYAML = `apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {file: {kubeConfigPath: /etc/vcd-join/bootstrap.conf}}
patches: {directory: /etc/vcd-join/patches}
nodeRegistration:
  name: NAME
  taints: [{key: dedicated, value: training, effect: NoSchedule}]
  kubeletExtraArgs:
    - {name: provider-id, value: "stated://id"}
    - {name: node-labels, value: "pool=a,topology.kubernetes.io/zone=z"}
    - {name: node-ip, value: 10.1.0.5}
`
	bootstrapConf = `current-context: join
contexts: [{name: join, context: {cluster: shoot, user: token}}]
clusters: [{name: shoot, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: token, user: {token: %s}}]
`
	joinUnit = `"systemd": {"units": [{"name": "vcd-join.service", "enabled": true,
		"contents": "[Service]\nExecStart=/bin/bash /etc/vcd-join/join.sh\n[Install]\nWantedBy=multi-user.target\n"}]}`

	reasonKey = "guestinfo.post_customization_script_execution_failure_reason"
)

// filesToJoin returns them by path, from what the cluster publishes, with pairs of old and new text replaced.
func filesToJoin(name string, edits ...string) map[string]string {
	GinkgoHelper()
	info, err := core.ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	Expect(err).NotTo(HaveOccurred())
	published, err := clientcmd.Load([]byte(info.Data["kubeconfig"]))
	Expect(err).NotTo(HaveOccurred())
	cluster := published.Clusters[""]

	edit := strings.NewReplacer(append(edits, "NAME", name)...).Replace
	return map[string]string{
		joinSettings:                   "",
		joinScript:                     "exit 1",
		joinConfigFile:                 edit(joinYAML),
		joinFolder + "/bootstrap.conf": edit(fmt.Sprintf(bootstrapConf, cluster.Server, b64(string(cluster.CertificateAuthorityData)), kubeadmToken)),
		joinFolder + "/patches/kubeletconfiguration+merge.json": `{"serverTLSBootstrap": true}`,
	}
}

func byScript(files map[string]string) change {
	script := "#!/bin/sh -e\nmkdir -p " + joinFolder + "/patches\n"
	for path, content := range files {
		script += fmt.Sprintf("echo %s | base64 -d >%s\n", b64(content), path)
	}
	return userData(script + "bash " + joinScript)
}

func byIgnition(files map[string]string, units string) change {
	var entries []string
	for path, content := range files {
		entries = append(entries, ignitionFile(path, content))
	}
	return withIgnition(ignitionFiles(entries...) + ", " + units)
}

var _ = Describe("A guest that joins by kubeadm", func() {
	It("registers the Node that its files describe, and asks for a serving certificate", func() {
		vms.boot("stated", "", byScript(filesToJoin("other-name")))

		Eventually(node("other-name")).Should(And(beReady,
			HaveField("Spec.ProviderID", "stated://id"),
			HaveField("Spec.Taints", ConsistOf(corev1.Taint{Key: "dedicated", Value: "training", Effect: corev1.TaintEffectNoSchedule})),
			HaveField("Labels", And(HaveKeyWithValue("pool", "a"), HaveKeyWithValue(corev1.LabelTopologyZone, "z"))),
		))
		Expect(vms.guestinfo("stated")()).To(HaveKeyWithValue("guestinfo.postcustomization."+phaseJoin+".status", "successful"))

		var csr certificatesv1.CertificateSigningRequest
		Eventually(func() ([]certificatesv1.CertificateSigningRequest, error) {
			list, err := server.Client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{})
			return list.Items, err
		}).Should(ContainElement(HaveField("Spec.Username", "system:node:other-name"), &csr))
		Expect(csr.Spec).To(And(HaveField("SignerName", "kubernetes.io/kubelet-serving"), HaveField("Groups", ContainElement("system:nodes"))))
		block, _ := pem.Decode(csr.Spec.Request)
		Expect(x509.ParseCertificateRequest(block.Bytes)).To(And(
			HaveField("Subject.String()", "CN=system:node:other-name,O=system:nodes"),
			HaveField("DNSNames", ConsistOf("other-name")),
			HaveField("IPAddresses", Equal([]net.IP{{10, 1, 0, 5}})),
		))
	})

	It("has no provider ID unless its files state one, and needs no token after a reboot", func() {
		files := byScript(filesToJoin("no-id", "provider-id", "v"))
		vms.boot("no-id", "", files)
		Eventually(node("no-id")).Should(And(beReady, HaveField("Spec.ProviderID", "")))

		vms.edit("no-id", func(vm *vcdsim.VM) { vm.Hung = true })
		Eventually(node("no-id")).Should(beUnknown)
		vms.boot("no-id", "", files)
		Eventually(node("no-id")).Should(beReady)
	})

	It("does so under Flatcar only if its unit is enabled", func() {
		vms.boot("flatcar", "", byIgnition(filesToJoin("flatcar"), joinUnit))
		vms.boot("disabled", "", byIgnition(filesToJoin("disabled"), strings.Replace(joinUnit, "true", "false", 1)))

		Eventually(log).Should(gbytes.Say("cannot join.*vm=disabled"))
		Eventually(node("flatcar")).Should(beReady)
	})

	It("takes up a join that a reset has cut short", func() {
		const late = "late01.0123456789abcdef"
		files := byScript(filesToJoin("cut-short", kubeadmToken, late))
		vms.boot("cut-short", "", files)
		Eventually(vms.guestinfo("cut-short")).Should(ContainElement(HavePrefix("retrying")))
		vms.edit("cut-short", func(vm *vcdsim.VM) { vm.Hung = true })
		Eventually(log).Should(gbytes.Say("Guest stopped.*vm=cut-short"))

		issue(late, kubeadmGroup)
		vms.boot("cut-short", "", files)

		Eventually(node("cut-short")).Should(beReady)
	})

	// The guests retry for some seconds, so they all boot at once.
	It("reports why it has failed", func() {
		otherCA, _, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		vms.boot("taken", token)
		Eventually(node("taken")).Should(beReady)

		failures := map[string]struct{ old, with, reason string }{
			"no-group":    {kubeadmToken, token, `configmaps "kubeadm-config" is forbidden`},
			"bad-token":   {kubeadmToken, "gone00.0123456789abcdef", "Unauthorized"},
			"other-ca":    {b64(string(server.Config.CAData)), b64(string(otherCA)), "unknown authority"},
			"no-ca":       {"certificate-authority-data", "unknown", "must have an https address and certificate-authority-data"},
			"elsewhere":   {server.Address, "api.invalid:6443", "only loopback"},
			"old-version": {"v1beta4", "v1beta3", "no JoinConfiguration"},
			"misspelt":    {"taints", "taint", "unknown field"},
			"no-patches":  {"vcd-join/patches", "vcd-join/other", "does not exist"},
			"role":        {"pool=a", "node-role.kubernetes.io/worker=", "may not set the label node-role.kubernetes.io/worker"},
			"bad-label":   {"pool=a", "pool=a b", "not a valid label"},
			"bad-taint":   {"NoSchedule", "Never", "not a valid taint"},
			"other-ip":    {"10.1.0.5", "10.1.0.6", "no NIC has the address"},
			"same-name":   {"NAME", "taken", "in the cluster already"},
		}
		for name, f := range failures {
			vms.boot(name, "", byScript(filesToJoin(name, f.old, f.with)))
		}
		vms.boot("rocky", "", byScript(filesToJoin("rocky")), template(vcdsim.RockyTemplate))

		for name, f := range failures {
			Eventually(vms.guestinfo(name)).Should(HaveKeyWithValue("guestinfo.post_customization_script_execution_status", "1"), name)
			Expect(vms.guestinfo(name)()[reasonKey]).To(ContainSubstring(f.reason), name)
			Expect(errorOf(node(name))()).To(beNotFound)
		}
		Eventually(vms.guestinfo("rocky")).Should(HaveKeyWithValue(reasonKey, ContainSubstring("the template runs rocky")))
	})
})
