// Package safeyaml parses YAML that people have written. It limits how far aliases expand, so that a
// small text cannot fill the memory. Its errors never quote the text, which may hold a password.
package safeyaml

import (
	"bytes"
	"errors"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

const (
	// Aliases may add baseAllowance to a text, and growthFactor times its length.
	baseAllowance = 4 << 20
	growthFactor  = 10
	// nodeBytes is counted for every value in addition to its text, since an empty list takes memory too.
	nodeBytes = 16
)

// ErrExpansion is the error for YAML whose aliases expand beyond the limit.
var ErrExpansion = errors.New("its YAML aliases expand beyond the limit, which is 4 MiB plus ten times the length of the text; use fewer aliases within aliases")

// Budget applies one limit to the aliases of several documents together. The zero value is ready to use.
type Budget struct {
	// read counts the bytes of the documents so far, and added the bytes that their aliases stand for.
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
		return nil, explainParseError(text, err)
	}
	b.read += int64(len(text))
	if _, err := b.expandedSize(&document, map[*yaml.Node]int64{}); err != nil {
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

// expandedSize returns the size that a node has once its aliases are expanded, and charges those to the
// budget. It remembers the size of each node that has an anchor, and so visits no node twice.
func (b *Budget) expandedSize(node *yaml.Node, anchored map[*yaml.Node]int64) (int64, error) {
	if node.Kind == yaml.AliasNode {
		// An anchor always comes before its aliases. If its size is not known yet, it must contain
		// this very alias, and would expand for ever.
		size, complete := anchored[node.Alias]
		if !complete || b.added+size > baseAllowance+growthFactor*b.read {
			return 0, ErrExpansion
		}
		b.added += size
		return size, nil
	}
	size := int64(nodeBytes + len(node.Value))
	for _, child := range node.Content {
		childSize, err := b.expandedSize(child, anchored)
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
