package helm_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/cluster/clustertest"
)

func TestHelm(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	RunSpecs(t, "Helm")
}

const policyCRD = "clusterpolicies.nvidia.com"

var (
	secrets      = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	configMaps   = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	namespaces   = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	jobs         = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	daemonSets   = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "daemonsets"}
	clusterRoles = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"}
	crds         = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	policies     = schema.GroupVersionResource{Group: "nvidia.com", Version: "v1", Resource: "clusterpolicies"}
	monitors     = schema.GroupVersionResource{Group: "monitoring.coreos.com", Version: "v1", Resource: "servicemonitors"}
)

var (
	ctx   = context.Background()
	shoot *cluster.APIServer
	admin dynamic.Interface

	// Each spec starts with a cluster without releases, and with these anew.
	server *charts.Server
	client *helm.Client
	wire   *tap
	// wanted is the operator's chart, in a namespace that does not exist yet.
	wanted helm.Release
)

var _ = BeforeSuite(func() {
	shoot = clustertest.Start(ctx)
	admin = dynamic.NewForConfigOrDie(shoot.Config)
})

var _ = BeforeEach(func() {
	server = serve(charts.Options{})
	client, wire = connect(shoot.Config)
	wanted = helm.Release{
		Chart:     charts.Operator,
		Namespace: unique("gpu"),
		Source:    helm.Source{Repository: server.RepositoryURL, Version: charts.Version},
	}
	DeferCleanup(emptyCluster)
})

// emptyCluster keeps the CRDs, since the API server delays the objects of a new one by two seconds.
func emptyCluster() {
	removeAll(secrets, "owner=helm")
	removeAll(clusterRoles, "app.kubernetes.io/managed-by=Helm")
	if exists(crds, "", policyCRD) {
		removeAll(policies, "")
	}
}

func removeCRDs() {
	GinkgoHelper()
	removeAll(crds, "")
	Eventually(func() (*unstructured.UnstructuredList, error) {
		return admin.Resource(crds).List(ctx, metav1.ListOptions{})
	}).Should(HaveField("Items", BeEmpty()))
	Eventually(shoot.Client.Discovery().ServerGroups).
		ShouldNot(HaveField("Groups", ContainElement(HaveField("Name", BeElementOf(policies.Group, monitors.Group)))))
}

func removeAll(resource schema.GroupVersionResource, selector string) {
	GinkgoHelper()
	for _, object := range must(admin.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: selector})).Items {
		remove(resource, object.GetNamespace(), object.GetName())
	}
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

func serve(o charts.Options) *charts.Server {
	s := must(charts.Serve(o))
	DeferCleanup(s.Close)
	return s
}

// tap records the requests of a Client as "METHOD path".
type tap struct {
	mu       sync.Mutex
	requests []string
	before   func(request string)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func connect(config *rest.Config) (*helm.Client, *tap) {
	t := &tap{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			t.note(r.Method + " " + r.URL.Path)
			return next.RoundTrip(r)
		})
	})
	return must(helm.New(config)), t
}

func (t *tap) note(request string) {
	t.mu.Lock()
	t.requests = append(t.requests, request)
	t.mu.Unlock()
	if t.before != nil {
		t.before(request)
	}
}

// during returns the requests that are sent while f runs.
func (t *tap) during(f func()) []string {
	start := len(t.all())
	f()
	return t.all()[start:]
}

func (t *tap) all() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.requests)
}

func onlyRead() OmegaMatcher { return HaveEach(HavePrefix("GET ")) }

func storeNothing() OmegaMatcher {
	return HaveEach(Or(HavePrefix("GET "), HaveSuffix("/selfsubjectaccessreviews")))
}

// converge expects Ensure to take the wanted release from a state to Current.
func converge(from helm.State) {
	GinkgoHelper()
	before, after, err := client.Ensure(ctx, wanted)
	Expect(err).NotTo(HaveOccurred())
	Expect(before.State).To(Equal(from))
	Expect(after).To(And(HaveField("State", helm.Current), HaveField("Serving", true)))
}

// leave expects Ensure to find a state and to write nothing.
func leave(state helm.State) (found helm.Status) {
	GinkgoHelper()
	Expect(wire.during(func() {
		before, after, err := client.Ensure(ctx, wanted)
		Expect(err).NotTo(HaveOccurred())
		Expect(before.State).To(Equal(state))
		Expect(after).To(Equal(before))
		found = after
	})).To(onlyRead())
	return found
}

// refuse expects Ensure to fail.
func refuse() (after helm.Status, err error) {
	GinkgoHelper()
	_, after, err = client.Ensure(ctx, wanted)
	Expect(err).To(HaveOccurred())
	return after, err
}

func strategy(name string) helm.Values { return helm.Values{"mig": helm.Values{"strategy": name}} }

func get(resource schema.GroupVersionResource, namespace, name string) *unstructured.Unstructured {
	GinkgoHelper()
	return must(admin.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{}))
}

func exists(resource schema.GroupVersionResource, namespace, name string) bool {
	_, err := admin.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	return err == nil
}

func remove(resource schema.GroupVersionResource, namespace, name string) {
	GinkgoHelper()
	Expect(admin.Resource(resource).Namespace(namespace).Delete(ctx, name, metav1.DeleteOptions{})).To(Succeed())
}

func policy() map[string]any {
	GinkgoHelper()
	return get(policies, "", "cluster-policy").Object["spec"].(map[string]any)
}

func newNamespace(name string) string {
	GinkgoHelper()
	if !exists(namespaces, "", name) {
		must(shoot.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
	}
	return name
}
