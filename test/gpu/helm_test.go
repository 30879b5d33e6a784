package gpu_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

// Our releases, by namespace and name.
const (
	stack    = "prometheus/" + charts.Stack
	adapter  = "prometheus/" + charts.Adapter
	operator = "gpu-operator/" + charts.Operator
)

var (
	crds            = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	clusterPolicies = schema.GroupVersionResource{Group: "nvidia.com", Version: "v1", Resource: "clusterpolicies"}
	serviceMonitors = schema.GroupVersionResource{Group: "monitoring.coreos.com", Version: "v1", Resource: "servicemonitors"}

	// chartKinds are all that the stand-in charts hold, but for CRDs and hooks.
	chartKinds = []schema.GroupVersionResource{
		clusterPolicies, serviceMonitors,
		{Version: "v1", Resource: "services"},
		{Version: "v1", Resource: "configmaps"},
		{Group: "apps", Version: "v1", Resource: "deployments"},
		{Group: "apps", Version: "v1", Resource: "daemonsets"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"},
	}
	helmRecords = metav1.ListOptions{LabelSelector: "owner=helm"}
)

// records returns Helm's Secrets, one for each revision of each release, oldest first.
func records() []corev1.Secret {
	GinkgoHelper()
	secrets := must(s.Target.CoreV1().Secrets("").List(ctx, helmRecords)).Items
	slices.SortFunc(secrets, func(a, b corev1.Secret) int {
		return must(strconv.Atoi(a.Labels["version"])) - must(strconv.Atoi(b.Labels["version"]))
	})
	return secrets
}

// releases returns the latest revision of each release, as in "2 deployed".
func releases() map[string]string {
	GinkgoHelper()
	latest := map[string]string{}
	for _, record := range records() {
		latest[record.Namespace+"/"+record.Labels["name"]] = record.Labels["version"] + " " + record.Labels["status"]
	}
	return latest
}

// installedOnce matches releases that are just these, none of them ever upgraded.
func installedOnce(names ...string) OmegaMatcher {
	wanted := map[string]string{}
	for _, name := range names {
		wanted[name] = "1 deployed"
	}
	return Equal(wanted)
}

// inState matches metrics that show the charts in a state.
func inState(state string, names ...string) OmegaMatcher {
	var matchers []OmegaMatcher
	for _, name := range names {
		matchers = append(matchers, ContainSubstring("mcm_vcd_gpu_release{chart=%q,state=%q} 1\n", name, state))
	}
	return And(matchers...)
}

func awaitCurrent() {
	GinkgoHelper()
	Eventually(metrics).Should(inState("current", charts.Stack, charts.Operator, charts.Adapter))
}

// policy returns a poller for a field in the spec of the operator's ClusterPolicy.
func policy(path ...string) func() (any, error) {
	return func() (any, error) {
		found, err := objects.Resource(clusterPolicies).Get(ctx, "cluster-policy", metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		value, _, err := unstructured.NestedFieldNoCopy(found.Object, append([]string{"spec"}, path...)...)
		return value, err
	}
}

// chartObjects returns what Helm has made, whoever ran it.
func chartObjects(kind schema.GroupVersionResource) []unstructured.Unstructured {
	GinkgoHelper()
	list, err := objects.Resource(kind).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=Helm"})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return must(list, err).Items
}

// chartWrites asks the API server how often anybody has tried to write what a release is made of.
// Unlike a resourceVersion, that shows a write that changes nothing.
func chartWrites() (count int) {
	GinkgoHelper()
	kinds := "secrets|namespaces|customresourcedefinitions"
	for _, kind := range chartKinds {
		kinds += "|" + kind.Resource
	}
	series := regexp.MustCompile(fmt.Sprintf(`apiserver_request_total\{.*resource="(?:%s)".*subresource="",verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\d+)`, kinds))
	page := must(s.Target.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx))
	for _, match := range series.FindAllSubmatch(page, -1) {
		count += must(strconv.Atoi(string(match[1])))
	}
	return count
}

// installByHand does what a person's helm install would.
func installByHand(name, namespace, release string) {
	GinkgoHelper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig, flags.CacheDir, flags.Namespace = new(s.Path(sandbox.TargetKubeconfig)), new(GinkgoT().TempDir()), &namespace
	config := new(action.Configuration)
	Expect(config.Init(flags, namespace, "secret", func(string, ...any) {})).To(Succeed())

	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.CreateNamespace, install.DisableOpenAPIValidation = release, namespace, true, true
	must(install.Run(must(loader.LoadArchive(bytes.NewReader(must(charts.Archive(name, charts.Version))))), nil))
	if name == charts.Operator {
		enforce(namespace, `"privileged"`)
	}
}

// forgetReleases keeps the CRDs, since the API server holds back the first object of a new one for seconds.
func forgetReleases() {
	GinkgoHelper()
	for _, kind := range chartKinds {
		for _, object := range chartObjects(kind) {
			Expect(objects.Resource(kind).Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), metav1.DeleteOptions{})).To(Succeed())
		}
	}
	for _, record := range records() {
		Expect(s.Target.CoreV1().Secrets(record.Namespace).Delete(ctx, record.Name, metav1.DeleteOptions{})).To(Succeed())
	}
}

func forgetCRDs() {
	GinkgoHelper()
	Expect(objects.Resource(crds).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
	Eventually(objects.Resource(crds).List).WithArguments(ctx, metav1.ListOptions{}).Should(HaveField("Items", BeEmpty()))
}
