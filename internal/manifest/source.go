package manifest

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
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
		// The aliases of the document have been measured already. JSON that is no YAML goes without its lines.
		node := new(yaml.Node)
		if yaml.Unmarshal(d.text, node) != nil || len(node.Content) == 0 {
			return &yaml.Node{Line: 1}
		}
		return node.Content[0]
	})}
}

// at returns the source of a part. If that cannot be found, the nearest part around it stands in.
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

// Change is the way in which YAML has changed what was typed.
type Change int

const (
	// ValueRetyped is a value that has become a number or boolean that is written differently, as 1.30 becomes 1.3.
	ValueRetyped Change = iota
	// KeyRetyped is the same for a key.
	KeyRetyped
	// KeyRepeated is a key whose earlier value is dropped.
	KeyRepeated
	// WordDropped is a value whose first word begins with !, and is taken for a tag.
	WordDropped
)

// Misreading is a place where an object differs from its text. The API server never sees the text, so only a file shows these.
type Misreading struct {
	Change Change
	Line   int
	Path   Path
	// Typed and Read are set for what is retyped. They may be secret.
	Typed, Read string
}

// misreadings returns those in a node and below it.
func (s source) misreadings(node *yaml.Node, path Path) (found []Misreading) {
	// No field lies this deep, and the paths of a text nested thousands of times would fill the memory.
	const maxDepth = 32
	if len(path) > maxDepth {
		return nil
	}
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		found = append(found, Misreading{Change: WordDropped, Line: s.lineOf(node), Path: path})
	}
	switch node.Kind {
	case yaml.ScalarNode:
		if read, differs := retyped(node); differs {
			found = append(found, Misreading{ValueRetyped, s.lineOf(node), path, node.Value, read})
		}
	case yaml.AliasNode:
		return s.misreadings(node.Alias, path)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			found = append(found, s.misreadings(item, path.child(strconv.Itoa(i)))...)
		}
	case yaml.MappingNode:
		return append(found, s.misreadMembers(node, path)...)
	case yaml.DocumentNode:
	}
	return found
}

func (s source) misreadMembers(mapping *yaml.Node, path Path) (found []Misreading) {
	seen := map[string]bool{}
	for member := range slices.Chunk(mapping.Content, 2) {
		key, value := member[0], member[1]
		if key.Tag == "!!merge" {
			found = append(found, s.misreadings(value, path)...)
			continue
		}
		at := path.child(key.Value)
		if read, differs := retyped(key); differs {
			found = append(found, Misreading{KeyRetyped, s.lineOf(key), at, key.Value, read})
		}
		if seen[key.Value] {
			found = append(found, Misreading{Change: KeyRepeated, Line: s.lineOf(key), Path: at})
		}
		seen[key.Value] = true
		found = append(found, s.misreadings(value, at)...)
	}
	return found
}

// retyped returns the number or boolean that kubectl makes of a value without quotes, and whether that is written differently.
func retyped(node *yaml.Node) (read string, differs bool) {
	// The nodes follow YAML 1.2, in which words such as no and off are text. For kubectl they are booleans.
	const longestBooleanWord = len("yes")
	if node.Kind != yaml.ScalarNode || node.Style != 0 || node.Tag == "!!str" && len(node.Value) > longestBooleanWord {
		return "", false
	}
	converted, err := safeyaml.ToJSON([]byte(node.Value))
	isNumberOrBoolean := json.Unmarshal(converted, new(float64)) == nil || json.Unmarshal(converted, new(bool)) == nil
	read = string(converted)
	return read, err == nil && isNumberOrBoolean && read != "null" && read != node.Value
}
