package charts

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
)

// ToleratePools lets the pods that must run on each GPU Node tolerate the pools' own taints. The chart's other pods
// stay off such pools, as their owner intends.
func (c *Chart) ToleratePools(values helm.Values, taints []corev1.Taint) helm.Values {
	for _, path := range c.nodeTolerations {
		for _, taint := range taints {
			if !tolerates(tolerationsAt(values, path), taint) {
				values = tolerate(values, path, taint)
			}
		}
	}
	return values
}

func tolerationsAt(values helm.Values, path string) []any {
	found, _, _ := unstructured.NestedFieldNoCopy(values, strings.Split(path, ".")...)
	present, _ := found.([]any)
	return present
}

// tolerates reports whether one of the tolerations covers the taint with any value.
func tolerates(tolerations []any, taint corev1.Taint) bool {
	return slices.ContainsFunc(tolerations, func(entry any) bool {
		var toleration corev1.Toleration
		fields, _ := entry.(helm.Values)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &toleration); err != nil {
			return false
		}
		return toleration.Operator == corev1.TolerationOpExists && toleration.ToleratesTaint(klog.Background(), &taint, false)
	})
}

// tolerate returns the values with one more toleration in the list at the path.
func tolerate(values helm.Values, path string, taint corev1.Taint) helm.Values {
	toleration := helm.Values{"key": taint.Key, "operator": "Exists", "effect": string(taint.Effect)}
	keys := strings.Split(path, ".")
	nested := helm.Values{keys[len(keys)-1]: append(slices.Clone(tolerationsAt(values, path)), toleration)}
	for _, key := range slices.Backward(keys[:len(keys)-1]) {
		nested = helm.Values{key: nested}
	}
	return helm.Merge(values, nested)
}
