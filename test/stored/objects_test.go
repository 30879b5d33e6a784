package stored_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// prefix is spelt out, so that the specs do not follow a change of the constant.
const prefix = "vcd.gardener.cloud/"

// object is a Kubernetes object of the golden files.
type object struct {
	*unstructured.Unstructured
	api dynamic.ResourceInterface
}

type objects []object

// readObjects reads the output of kubectl get. The address of VCD is the only thing that it changes.
func readObjects(file string, cluster dynamic.Interface, oldURL, newURL string) (all objects) {
	GinkgoHelper()
	text := strings.ReplaceAll(string(must(os.ReadFile(filepath.Join(goldenDir, file)))), oldURL, newURL)
	var list unstructured.UnstructuredList
	Expect(list.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(text))))).To(Succeed())
	for _, item := range list.Items {
		resource, _ := meta.UnsafeGuessKindToResource(item.GroupVersionKind())
		all = append(all, object{&item, cluster.Resource(resource).Namespace(item.GetNamespace())})
	}
	return all
}

func (all objects) ofKind(kinds ...string) objects {
	GinkgoHelper()
	found := slices.DeleteFunc(slices.Clone(all), func(o object) bool { return !slices.Contains(kinds, o.GetKind()) })
	Expect(found).NotTo(BeEmpty())
	return found
}

// named returns the one object of a kind whose whole name matches the pattern.
func (all objects) named(kind, pattern string) (found object) {
	GinkgoHelper()
	Expect(all.ofKind(kind)).To(ContainElement(HaveField("GetName()", MatchRegexp("^"+pattern+"$")), &found))
	return found
}

// restore creates the object with its status.
func (o object) restore() {
	GinkgoHelper()
	fresh := o.DeepCopy()
	fresh.SetResourceVersion("")
	fresh.SetUID("")
	created := must(o.api.Create(ctx, fresh, metav1.CreateOptions{}))
	if status, has := o.Object["status"]; has {
		created.Object["status"] = status
		must(o.api.UpdateStatus(ctx, created, metav1.UpdateOptions{}))
	}
}

// current returns the object as the cluster has it now.
func (o object) current() (*unstructured.Unstructured, error) {
	return o.api.Get(ctx, o.GetName(), metav1.GetOptions{})
}

func (o object) patch(format string, args ...any) {
	GinkgoHelper()
	must(o.api.Patch(ctx, o.GetName(), types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{}))
}

func (o object) patchStatus(patch string) {
	GinkgoHelper()
	must(o.api.Patch(ctx, o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status"))
}

func (o object) annotation(name string) string {
	GinkgoHelper()
	Expect(o.GetAnnotations()).To(HaveKey(prefix + name))
	return o.GetAnnotations()[prefix+name]
}

// annotationWith returns a JSON annotation with one member set.
func (o object) annotationWith(name, member string, value any) string {
	GinkgoHelper()
	var members map[string]any
	Expect(json.Unmarshal([]byte(o.annotation(name)), &members)).To(Succeed())
	members[member] = value
	return string(must(json.Marshal(members)))
}

func haveAnnotation(name string, value any) OmegaMatcher {
	return HaveField("GetAnnotations()", HaveKeyWithValue(prefix+name, value))
}

// include matches a map that has all these entries. A later version may add others.
func include(entries map[string]string) OmegaMatcher {
	var matchers []OmegaMatcher
	for key, value := range entries {
		matchers = append(matchers, HaveKeyWithValue(key, value))
	}
	return And(matchers...)
}

// beAsStored matches an object that has kept its labels, annotations and finalizers.
func beAsStored(o object) OmegaMatcher {
	return And(
		HaveField("GetLabels()", include(o.GetLabels())),
		HaveField("GetAnnotations()", include(o.GetAnnotations())),
		HaveField("GetFinalizers()", ContainElements(o.GetFinalizers())),
		HaveField("GetDeletionTimestamp()", BeNil()),
	)
}

// join does what a kubelet would, since no guest runs in the restored VMs.
func join(name string) {
	GinkgoHelper()
	Eventually(s.Machine(name)).Should(HaveField("Spec.ProviderID", Not(BeEmpty())))
	must(s.Target.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: must(s.Machine(name)()).Spec.ProviderID},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{}))
}
