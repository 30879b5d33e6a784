package manifest

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Path leads to a value by keys and by the indexes of lists.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

func (p Path) child(step string) Path { return append(slices.Clip(p), step) }

// source is where an object stands in a file.
type source struct {
	firstLine int
	// node returns the object as it was typed. The text is parsed for this only when it is needed.
	node func() *yaml.Node
}

func sourceOf(d document) source {
	return source{d.line, sync.OnceValue(func() *yaml.Node {
		// This needs no limit on aliases, since document.toJSON has applied it. Some JSON is not valid
		// YAML; every mistake in such a document is reported at its first line.
		node := new(yaml.Node)
		if yaml.Unmarshal(d.text, node) != nil || len(node.Content) == 0 {
			return &yaml.Node{Line: 1}
		}
		return node.Content[0]
	})}
}

// at returns the source of the field at a path. If the text has no such field, it returns the nearest field that encloses it.
func (s source) at(path ...string) source {
	return source{s.firstLine, func() *yaml.Node {
		node := s.node()
		for _, step := range path {
			node = childOf(node, step)
		}
		return node
	}}
}

func (s source) lineOf(node *yaml.Node) int { return s.firstLine + node.Line - 1 }

func childOf(node *yaml.Node, step string) *yaml.Node {
	if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && index < len(node.Content) {
		return node.Content[index]
	}
	// A mapping's content is its keys and values in turn. Of two equal keys the later counts.
	for i := len(node.Content) - 2; i >= 0 && node.Kind == yaml.MappingNode; i -= 2 {
		if node.Content[i].Value == step {
			return node.Content[i+1]
		}
	}
	return node
}
