// Package manifest reads MCM's objects and Secrets from files, as people keep them.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
)

// maxBytes is far above a dump of a large shoot's namespace.
const maxBytes = 256 << 20

// Set holds the objects that matter here. Of two with one name, it keeps the later, as kubectl apply would.
type Set struct {
	Classes     []*v1alpha1.MachineClass
	Secrets     []*corev1.Secret
	Machines    []*v1alpha1.Machine
	Deployments []*v1alpha1.MachineDeployment

	unknownFields map[metav1.Object][]error
}

// UnknownFields returns the keys of an object that its kind does not have.
func (s *Set) UnknownFields(object metav1.Object) []error { return s.unknownFields[object] }

// ReadFile adds the objects in a file.
func (s *Set) ReadFile(path string) error {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.Read(file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

var lineNumber = regexp.MustCompile(`line \d+`)

// Read adds the objects in a stream of YAML or JSON documents. Its errors never
// repeat the parser's words, which can quote a password.
func (s *Set) Read(r io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxBytes {
		return fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	// Files that were joined by cat bring their byte-order marks along.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))

	documents := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			where := strings.TrimSpace(fmt.Sprintf("document %d %s", number, lineNumber.FindString(err.Error())))
			return fmt.Errorf("%s is not valid YAML or JSON", where)
		}
		if err := s.add(document, ""); err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// add takes the kind of a list's items, which the API server leaves out of each.
func (s *Set) add(document json.RawMessage, kind string) error {
	var head struct {
		metav1.TypeMeta
		Items json.RawMessage `json:"items"`
	}
	if bytes.HasPrefix(document, []byte("[")) {
		head.Kind, head.Items = "List", document
	} else if json.Unmarshal(document, &head) != nil {
		return nil //nolint:nilerr // Whatever it is, it is none of our objects.
	}
	if group := head.GroupVersionKind().Group; group != "" && group != v1alpha1.GroupName {
		return nil // Cluster API has Machines too
	}

	switch kind = cmp.Or(head.Kind, kind); kind {
	case "MachineClass":
		return put(s, &s.Classes, document, "check the types of its fields, such as the quantities in nodeTemplate")
	case "Secret":
		return put(s, &s.Secrets, document, secretAdvice(document))
	case "Machine":
		return put(s, &s.Machines, document, "check the types of its fields")
	case "MachineDeployment":
		return put(s, &s.Deployments, document, "check the types of its fields")
	}
	for _, ours := range []string{"MachineClass", "Secret", "Machine", "MachineDeployment"} {
		if strings.EqualFold(strings.TrimSpace(kind), ours) {
			return fmt.Errorf("kind %q must be spelt %s, or kubectl will refuse it", kind, ours)
		}
	}
	var items []json.RawMessage
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && json.Unmarshal(head.Items, &items) == nil {
		for _, item := range items {
			if err := s.add(item, itemKind); err != nil {
				return err
			}
		}
	}
	return nil
}

// put decodes as the API server does, so that what passes here can be applied.
func put[T any, P interface {
	*T
	metav1.Object
}](s *Set, objects *[]P, document json.RawMessage, advice string) error {
	object := P(new(T))
	unknown, err := strictjson.UnmarshalStrict(document, object, strictjson.DisallowUnknownFields)
	if err != nil {
		var named metav1.PartialObjectMetadata
		_ = json.Unmarshal(document, &named) // it is reported either way
		return fmt.Errorf("%s %q is not valid: %s", named.Kind, named.Name, advice)
	}
	if s.unknownFields == nil {
		s.unknownFields = map[metav1.Object][]error{}
	}
	s.unknownFields[object] = unknown
	*objects = append(slices.DeleteFunc(*objects, func(earlier P) bool {
		return object.GetName() != "" && earlier.GetName() == object.GetName() && earlier.GetNamespace() == object.GetNamespace()
	}), object)
	return nil
}
