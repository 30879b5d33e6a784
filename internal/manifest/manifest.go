// Package manifest reads MCM's objects and Secrets from files, as people keep them.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

// Set holds the objects that matter here. Of two with one name, it keeps the later, as kubectl apply would.
type Set struct {
	Classes     []*v1alpha1.MachineClass
	Secrets     []*corev1.Secret
	Machines    []*v1alpha1.Machine
	Deployments []*v1alpha1.MachineDeployment

	read    map[metav1.Object]details
	places  map[identity]int
	aliases safeyaml.Budget
}

type identity struct{ kind, namespace, name string }

// details are what the text of an object says beyond the object.
type details struct {
	source        source
	unknownFields []error
}

// UnknownFields returns the keys of an object that its kind does not have.
func (s *Set) UnknownFields(object metav1.Object) []error { return s.read[object].unknownFields }

// Misreadings returns the places where YAML has changed what was typed. An object that is not from a file has none.
func (s *Set) Misreadings(object metav1.Object) []Misreading {
	d, fromFile := s.read[object]
	if !fromFile {
		return nil
	}
	return d.source.misreadings(d.source.node(), nil)
}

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

// Read adds the objects in a stream of YAML or JSON documents. Its errors name
// the line and the cause, and never quote a value, which may be a password.
func (s *Set) Read(r io.Reader) error {
	text, err := readAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	// Files that were joined by cat bring their byte-order marks along.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))

	documents, err := split(text)
	if err != nil {
		return err
	}
	for _, d := range documents {
		converted, err := d.toJSON(&s.aliases)
		if err != nil {
			return err
		}
		if err := s.add(converted, "", sourceOf(d)); err != nil {
			return err
		}
	}
	return nil
}

// add takes the kind of a list's items, which the API server leaves out of each.
func (s *Set) add(document json.RawMessage, kind string, from source) error {
	var head struct {
		metav1.TypeMeta
		Items json.RawMessage `json:"items"`
	}
	itemsFrom := from.at("items")
	if bytes.HasPrefix(document, []byte("[")) {
		head.Kind, head.Items, itemsFrom = "List", document, from
	} else if json.Unmarshal(document, &head) != nil {
		return nil //nolint:nilerr // Whatever it is, it is none of our objects.
	}
	kind = cmp.Or(head.Kind, kind)
	if err := checkType(head.APIVersion, kind); err != nil {
		return fmt.Errorf("line %d: %w, or kubectl will refuse it", from.lineOf(from.node()), err)
	}
	if group := head.GroupVersionKind().Group; group != "" && group != v1alpha1.GroupName {
		return nil // Cluster API has Machines too
	}

	switch kind {
	case "MachineClass":
		return put(s, &s.Classes, kind, document, from)
	case "Secret":
		return put(s, &s.Secrets, kind, document, from)
	case "Machine":
		return put(s, &s.Machines, kind, document, from)
	case "MachineDeployment":
		return put(s, &s.Deployments, kind, document, from)
	}
	var items []json.RawMessage
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && json.Unmarshal(head.Items, &items) == nil {
		for i, item := range items {
			if err := s.add(item, itemKind, itemsFrom.at(strconv.Itoa(i))); err != nil {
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
}](s *Set, objects *[]P, kind string, document json.RawMessage, from source) error {
	object := P(new(T))
	unknown, err := strictjson.UnmarshalStrict(document, object, strictjson.DisallowUnknownFields)
	if err != nil {
		var named metav1.PartialObjectMetadata
		_ = json.Unmarshal(document, &named) // The mistake is reported with or without a name.
		path, cause := findWrongField(document, func(part json.RawMessage) error { return strictjson.UnmarshalCaseSensitivePreserveInts(part, new(T)) })
		return fmt.Errorf("line %d: %s %q is not valid: %s", from.lineOf(from.at(path...).node()), kind, named.Name, adviceFor(path, cause))
	}
	if s.read == nil {
		s.read, s.places = map[metav1.Object]details{}, map[identity]int{}
	}
	s.read[object] = details{from, unknown}

	id := identity{kind, object.GetNamespace(), object.GetName()}
	if place, repeated := s.places[id]; repeated && id.name != "" {
		delete(s.read, (*objects)[place])
		(*objects)[place] = object
		return nil
	}
	s.places[id] = len(*objects)
	*objects = append(*objects, object)
	return nil
}
