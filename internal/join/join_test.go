package join_test

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	fakediscovery "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = Describe("The target cluster", func() {
	var ca []byte
	BeforeEach(func() {
		var err error
		ca, _, err = certutil.GenerateSelfSignedCertKey("cluster", nil, nil)
		Expect(err).NotTo(HaveOccurred())
	})
	configMap := func(namespace, name, key, value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{key: value}}
	}
	// kubeadmCluster has the ConfigMaps as kubeadm init writes them, with a cluster that has no name.
	kubeadmCluster := func(gitVersion, server string, ca []byte) *fake.Clientset {
		info, err := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{"": {Server: server, CertificateAuthorityData: ca}}})
		Expect(err).NotTo(HaveOccurred())
		client := fake.NewClientset(configMap("kube-public", "cluster-info", "kubeconfig", string(info)), configMap("kube-system", "kubeadm-config", "ClusterConfiguration",
			"imageRepository: registry.example.com/k8s\nnetworking: {dnsDomain: cluster.local, serviceSubnet: '10.96.0.0/12,fd00::/112', podSubnet: 10.244.0.0/16}"))
		client.Discovery().(*fakediscovery.FakeDiscovery).FakedServerVersion = &version.Info{GitVersion: gitVersion}
		return client
	}
	unfit := func(message string) OmegaMatcher {
		return And(MatchError(ContainSubstring(message)), Satisfy(func(err error) bool { return errors.As(err, &join.Unfit{}) }))
	}

	It("says what a node must know", func(ctx context.Context) {
		target := join.NewTarget(kubeadmCluster("v1.34.3+vmware.1", "https://api.example.com", ca))
		Expect(target.Cluster(ctx, &api.Join{})).To(Equal(join.Cluster{
			Endpoint: "api.example.com:443", CA: ca, Version: "v1.34.3", ImageRepository: "registry.example.com/k8s",
			Subnets: []string{"10.96.0.0/12", "fd00::/112", "10.244.0.0/16"}, DNSDomain: "cluster.local",
		}))
	})

	It("takes a kubelet of its own minor version or of the three before", func(ctx context.Context) {
		target := join.NewTarget(kubeadmCluster("v1.34.3", "https://api:6443", ca))
		for _, kubelet := range []string{"v1.31.0", "v1.34.9"} {
			Expect(target.Cluster(ctx, &api.Join{Version: kubelet})).Error().NotTo(HaveOccurred())
		}
		for _, kubelet := range []string{"v1.30.14", "v1.35.0", "v2.34.0"} {
			_, err := target.Cluster(ctx, &api.Join{Version: kubelet})
			Expect(err).To(unfit("must be from v1.31 to v1.34"))
		}
	})

	It("is refused with the cause if no node could join it, but not for an outage", func(ctx context.Context) {
		refusal := func(client *fake.Clientset) error {
			_, err := join.NewTarget(client).Cluster(ctx, &api.Join{})
			return err
		}
		answering := func(err error) *fake.Clientset {
			client := fake.NewClientset()
			client.PrependReactor("get", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, err })
			return client
		}
		Expect(refusal(fake.NewClientset())).To(unfit("kubeadm did not make it"))
		Expect(refusal(kubeadmCluster("v1.34.3", "https://api:6443", nil))).To(unfit("holds no CA certificate"))
		Expect(refusal(kubeadmCluster("v1.34.3", "http://api:8080", ca))).To(unfit("no https address"))
		Expect(refusal(kubeadmCluster("v1.31.9", "https://api:6443", ca))).To(unfit("needs v1.32.0 or later"))
		Expect(refusal(answering(apierrors.NewForbidden(corev1.Resource("configmaps"), "cluster-info", nil)))).To(unfit("rbac-join.yaml"))
		Expect(refusal(answering(apierrors.NewServiceUnavailable("down")))).To(And(HaveOccurred(), Not(unfit(""))))
	})

	DescribeTable("is refused if YAML aliases in a ConfigMap expand too far",
		func(ctx context.Context, namespace, name, key string) {
			client := kubeadmCluster("v1.34.3", "https://api:6443", ca)
			Expect(client.CoreV1().ConfigMaps(namespace).Update(ctx, configMap(namespace, name, key, "a: &a [*a]"), metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
			_, err := join.NewTarget(client).Cluster(ctx, &api.Join{})
			Expect(err).To(unfit("aliases expand"))
		},
		Entry(nil, "kube-public", "cluster-info", "kubeconfig"),
		Entry(nil, "kube-system", "kubeadm-config", "ClusterConfiguration"),
	)

	Describe("has a bootstrap token", func() {
		machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "shoot", Name: "worker", UID: "first"}}
		expires := time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC)

		It("for each Machine, which a restarted controller finds again and can delete", func(ctx context.Context) {
			client := fake.NewClientset()
			token, err := join.NewTarget(client).Token(ctx, machine, expires)
			Expect(err).NotTo(HaveOccurred())
			Expect(tokenutil.IsValidBootstrapToken(token)).To(BeTrue())
			Expect(token).To(HavePrefix("z37yz8."), "a later release must find the tokens of this one")
			Expect(join.NewTarget(client).Token(ctx, machine, expires)).To(Equal(token))

			successor := machine.DeepCopy()
			successor.UID = "second"
			Expect(join.NewTarget(client).Token(ctx, successor, expires)).NotTo(HavePrefix(token[:6]))

			for range 2 {
				Expect(join.NewTarget(client).RevokeToken(ctx, machine)).To(Succeed())
			}
			Expect(client.CoreV1().Secrets("kube-system").List(ctx, metav1.ListOptions{})).To(HaveField("Items", HaveExactElements(HaveField("Data", And(
				HaveKeyWithValue("description", ContainSubstring("second")), HaveKeyWithValue("expiration", BeEquivalentTo("2030-01-31T18:00:00Z")))))))
		})

		It("of somebody else's, which is neither used nor deleted", func(ctx context.Context) {
			client := fake.NewClientset(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "bootstrap-token-z37yz8"}})
			_, err := join.NewTarget(client).Token(ctx, machine, expires)
			Expect(err).To(unfit("is not this Machine's"))
			Expect(join.NewTarget(client).RevokeToken(ctx, machine)).To(Succeed())
			Expect(client.CoreV1().Secrets("kube-system").List(ctx, metav1.ListOptions{})).To(HaveField("Items", HaveLen(1)))
		})
	})
})

var _ = Describe("The installer", func() {
	It("registers the labels that a kubelet may set, and keeps the cluster away from a proxy", func() {
		installer, err := join.Installer(&api.Join{Endpoint: "inside.example.com:6443"},
			join.Cluster{Endpoint: "outside.example.com:443", Subnets: []string{"10.96.0.0/12"}, DNSDomain: "cluster.local"},
			join.Node{Name: "worker", ProviderID: "id", Address: netip.MustParseAddr("10.0.0.5"), Labels: map[string]string{
				"pool": "a", "topology.kubernetes.io/zone": "z", "node.kubernetes.io/role": "b", "notkubernetes.io/c": "",
				"node-role.kubernetes.io/worker": "", "k8s.io/d": "d", "invalid": "e,f=g",
			}}, "abcdef.0123456789abcdef")
		Expect(err).NotTo(HaveOccurred())
		Expect(installer.Files).To(ContainElements(
			HaveField("Content", And(
				ContainSubstring("value: node.kubernetes.io/role=b,notkubernetes.io/c=,pool=a,topology.kubernetes.io/zone=z\n"),
				ContainSubstring("name: node-ip\n    value: 10.0.0.5\n"))),
			And(HaveField("Content", And(ContainSubstring("token: abcdef."), ContainSubstring("server: https://inside.example.com:6443"))), HaveField("Mode", BeEquivalentTo(0o600))),
		))
		Expect(installer.NoProxy).To(ConsistOf("inside.example.com", ".svc", ".cluster.local", "10.96.0.0/12"))
	})

	It("lets the kubelet wait for a cloud controller only if the class says so", func() {
		waiting := HaveField("Files", ContainElement(HaveField("Content", ContainSubstring("name: cloud-provider\n    value: external\n"))))
		Expect(join.Installer(&api.Join{ExternalCloudProvider: true}, join.Cluster{}, join.Node{Name: "a"}, "token")).To(waiting)
		Expect(join.Installer(&api.Join{}, join.Cluster{}, join.Node{Name: "a"}, "token")).NotTo(waiting)
	})

	It("warns of user data that joins too, and of a mirror without TLS", func() {
		Expect(join.Warnings(&api.Join{Mirror: "https://mirror"}, []byte("#!/bin/sh\necho"))).To(BeEmpty())
		Expect(join.Warnings(&api.Join{Mirror: "http://mirror"}, []byte("#!/bin/sh\nkubeadm join"))).To(HaveExactElements(
			ContainSubstring("remove one of them"), ContainSubstring("is not HTTPS")))
	})

	DescribeTable("goes by VCD's name for the template's system",
		func(class api.Join, name string, accepted bool) {
			Expect(join.CheckOS(&class, name) == nil).To(Equal(accepted))
		},
		Entry(nil, api.Join{}, "Ubuntu Linux (64-bit)", true),
		Entry(nil, api.Join{}, "Other 3.x Linux (64-bit)", true),
		Entry(nil, api.Join{}, "", true),
		Entry(nil, api.Join{}, "VMware Photon OS (64-bit)", false),
		Entry(nil, api.Join{}, "Microsoft Windows Server 2022 (64-bit)", false),
		Entry("unless the class knows better", api.Join{OS: api.OSDebian}, "CentOS 7 (64-bit)", true),
	)
})

var _ = DescribeTable("User data is seen to run kubeadm join",
	func(userData string, runs bool) { Expect(join.InUserData([]byte(userData))).To(Equal(runs)) },
	Entry(nil, "#!/bin/sh\n/usr/bin/kubeadm join api:6443", true),
	Entry(nil, "#!/bin/sh\nkubeadm --v=5 \\\n  join api:6443", true),
	Entry(nil, `#cloud-config`+"\n"+`runcmd: [["kubeadm", "join"]]`, true),
	Entry(nil, "#!/bin/sh\napt-get install kubeadm\nk3s join", false),
)
