// Package rendered lets specs look at what a Helm chart has rendered.
package rendered

import (
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/releaseutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Objects returns the manifest's objects of those kinds. It fails the spec if one has a field that T lacks.
func Objects[T any](manifest string, kinds ...string) (objects []T) {
	ginkgo.GinkgoHelper()
	for _, document := range releaseutil.SplitManifests(manifest) {
		var header metav1.TypeMeta
		gomega.Expect(yaml.Unmarshal([]byte(document), &header)).To(gomega.Succeed())
		if slices.Contains(kinds, header.Kind) {
			var object T
			gomega.Expect(yaml.UnmarshalStrict([]byte(document), &object)).To(gomega.Succeed())
			objects = append(objects, object)
		}
	}
	return objects
}
