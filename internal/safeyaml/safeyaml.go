// Package safeyaml guards the parsing of YAML that people have written. It bounds
// what aliases expand to, and explains a mistake without quoting the text, which may hold a password.
package safeyaml

import (
	"bytes"
	"errors"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

const (
	// Aliases may add freeBytes to a text, and growthFactor times its length.
	freeBytes    = 4 << 20
	growthFactor = 10
	// nodeBytes is counted for every value beside its text, since an empty list takes memory too.
	nodeBytes = 16
)

// ErrExpansion is the error for YAML whose aliases stand for too much.
var ErrExpansion = errors.New("its YAML aliases expand beyond the limit, which is 4 MiB plus ten times the length of the text; use fewer aliases within aliases")

// Budget bounds the aliases of several documents together. The zero value is ready to use.
type Budget struct {
	read, added int64
}

// Check returns ErrExpansion if a document is not safe to decode. It may also return a *SyntaxError.
func (b *Budget) Check(text []byte) error {
	// Without both an anchor and an alias nothing expands, and the text need not be parsed twice.
	if !bytes.ContainsRune(text, '&') || !bytes.ContainsRune(text, '*') {
		b.read += int64(len(text))
		return nil
	}
	_, err := b.Parse(text)
	return err
}

// Parse returns the top node of a document, which is zero if the document is empty.
// The node is safe to decode, and to walk through its aliases.
func (b *Budget) Parse(text []byte) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, explainParse(text, err)
	}
	b.read += int64(len(text))
	if _, err := b.measure(&document, map[*yaml.Node]int64{}); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return &yaml.Node{}, nil
	}
	return document.Content[0], nil
}

// ToJSON converts a document as kubectl does.
func (b *Budget) ToJSON(text []byte) ([]byte, error) {
	if err := b.Check(text); err != nil {
		return nil, err
	}
	converted, err := kubeyaml.YAMLToJSON(text)
	if err != nil {
		return nil, explain(text, err)
	}
	return converted, nil
}

// measure returns the expanded size of a node. It visits each node once, and keeps the sizes of those with anchors.
func (b *Budget) measure(node *yaml.Node, anchored map[*yaml.Node]int64) (int64, error) {
	if node.Kind == yaml.AliasNode {
		// An anchor comes before its aliases, so one without a size yet contains this alias, and would expand for ever.
		size, complete := anchored[node.Alias]
		if !complete || b.added+size > freeBytes+growthFactor*b.read {
			return 0, ErrExpansion
		}
		b.added += size
		return size, nil
	}
	size := int64(nodeBytes + len(node.Value))
	for _, child := range node.Content {
		childSize, err := b.measure(child, anchored)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size, nil
}

// Check is Budget.Check for a document that stands alone.
func Check(text []byte) error { return new(Budget).Check(text) }

// Parse is Budget.Parse for a document that stands alone.
func Parse(text []byte) (*yaml.Node, error) { return new(Budget).Parse(text) }

// ToJSON is Budget.ToJSON for a document that stands alone.
func ToJSON(text []byte) ([]byte, error) { return new(Budget).ToJSON(text) }
