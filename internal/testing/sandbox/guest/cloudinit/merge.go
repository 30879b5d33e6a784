package cloudinit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"
)

// mapping is a YAML mapping. Merging must keep keys that the simulated guest knows nothing about.
type mapping = map[any]any

// defaultMergeType lets each key of a later cloud-config replace the same key of an earlier one.
const defaultMergeType = "dict(replace)+list()+str()"

// mergers holds the options of the mergers "dict", "list" and "str". Where one is missing, values of
// its kind stay as they were.
type mergers map[string][]string

var mergerPattern = regexp.MustCompile(`^(dict|list|str)\((.*)\)$`)

// mergePart merges a cloud-config into those before it.
func mergePart(earlier mapping, p part) (mapping, error) {
	var later mapping
	if err := yaml.Unmarshal([]byte(p.content), &later); err != nil {
		return earlier, errors.New("the cloud-config is broken: it is no YAML mapping")
	}
	if later == nil {
		return earlier, nil
	}
	ownType, err := takeMergeType(later)
	if err != nil {
		return earlier, err
	}
	m := mergers{}
	for text := range strings.SplitSeq(cmp.Or(strings.Trim(ownType+"+"+p.mergeType, "+"), defaultMergeType), "+") {
		match := mergerPattern.FindStringSubmatch(strings.ToLower(strings.NewReplacer(" ", "", "-", "_").Replace(text)))
		if match == nil {
			return earlier, fmt.Errorf("unknown merger %q", text)
		}
		if m[match[1]] == nil {
			m[match[1]] = strings.Split(match[2], ",")
		}
	}
	return m.merge(earlier, later).(mapping), nil
}

// takeMergeType removes a cloud-config's own merge_how, and returns it in the form of the header.
func takeMergeType(config mapping) (string, error) {
	how := config["merge_how"]
	if how == nil {
		how = config["merge_type"]
	}
	delete(config, "merge_how")
	delete(config, "merge_type")
	if text, ok := how.(string); ok {
		return text, nil
	}
	var list []struct {
		Name     string
		Settings []string
	}
	if err := convert(how, &list); err != nil {
		return "", errors.New("merge_how is neither text nor a list of names and settings")
	}
	var texts []string
	for _, merger := range list {
		texts = append(texts, merger.Name+"("+strings.Join(merger.Settings, ",")+")")
	}
	return strings.Join(texts, "+"), nil
}

func (m mergers) has(merger string, options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return slices.Contains(m[merger], option) })
}

func (m mergers) merge(earlier, later any) any {
	switch earlier := earlier.(type) {
	case mapping:
		if later, ok := later.(mapping); ok && m["dict"] != nil {
			return m.mergeMappings(earlier, later)
		}
	case []any:
		if later, ok := later.([]any); ok && m["list"] != nil {
			return m.mergeLists(earlier, later)
		}
	case string:
		if later, ok := later.(string); ok && m.has("str", "append") {
			return earlier + later
		}
		if m["str"] != nil {
			return later
		}
	}
	return earlier
}

func (m mergers) mergeMappings(earlier, later mapping) mapping {
	merged := maps.Clone(earlier)
	for key, value := range later {
		old, exists := merged[key]
		switch {
		case !exists || m.has("dict", "replace"):
			merged[key] = value
		case m.descendsInto(value):
			merged[key] = m.merge(old, value)
		}
	}
	return merged
}

func (m mergers) descendsInto(value any) bool {
	switch value.(type) {
	case mapping:
		return true
	case []any:
		return m.has("dict", "recurse_list", "recurse_array")
	case string:
		return m.has("dict", "recurse_str")
	}
	return false
}

func (m mergers) mergeLists(earlier, later []any) []any {
	switch {
	case m.has("list", "append"):
		return slices.Concat(earlier, later)
	case m.has("list", "prepend"):
		return slices.Concat(later, earlier)
	case m.has("list", "no_replace"):
		return earlier
	}
	// Items are replaced by position, and the list does not grow.
	merged := slices.Clone(earlier)
	copy(merged, later)
	return merged
}

// convert fills a typed value from parsed YAML.
func convert(from, to any) error {
	text, err := yaml.Marshal(from)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, to)
}
