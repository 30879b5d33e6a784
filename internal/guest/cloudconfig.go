package guest

import (
	"errors"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

var (
	cloudConfigLine = regexp.MustCompile(`(?i)^\s*(## template: ?jinja\s+)?#cloud-config\s`)
	archiveLine     = regexp.MustCompile(`(?i)^\s*#cloud-config-archive\s`)
)

// archiveEntry is one part of a #cloud-config-archive.
type archiveEntry struct{ Type, Content string }

// UnmarshalYAML also takes an entry that is only its content.
func (e *archiveEntry) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.Content)
	}
	type members archiveEntry
	return node.Decode((*members)(e))
}

// isCloudConfig decides as cloud-init does. An entry counts as cloud-config if its type or its first line
// says so, or if neither says anything.
func (e archiveEntry) isCloudConfig() bool {
	untyped := e.Type == "" && formatOf([]byte(e.Content)) == unknownFormat
	return untyped || e.Type == "text/cloud-config" || cloudConfigLine.MatchString(e.Content)
}

// cloudConfigs returns the parts of the user data that cloud-init reads as cloud-config, templates included.
// An archive that cannot be read is returned whole, so that its mistake is reported.
func cloudConfigs(userData []byte) (configs []string) {
	editor{partsOnly: true, change: func(part []byte) []byte {
		switch {
		case cloudConfigLine.Match(part):
			configs = append(configs, string(part))
		case archiveLine.Match(part):
			archive, err := parseArchive(part)
			if err != nil {
				configs = append(configs, string(part))
				return part
			}
			for _, entry := range archive {
				if entry.isCloudConfig() {
					configs = append(configs, entry.Content)
				}
			}
		}
		return part
	}}.edit(userData)
	return configs
}

// usersOf returns the value of the key users, or a zero node if there is none. It fails only if the text cannot be parsed.
func usersOf(cloudConfig string) (yaml.Node, error) {
	top, err := parseYAML([]byte(cloudConfig))
	if err != nil || top.Kind != yaml.MappingNode {
		return yaml.Node{}, err
	}
	// A mapping's content is its keys and values in turn.
	members := top.Content
	for i := 0; i+1 < len(members); i += 2 {
		if members[i].Value == "users" {
			return *members[i+1], nil
		}
	}
	return yaml.Node{}, nil
}

// maxParsedBytes is the longest cloud-config that is parsed, since the result can take a hundred times as much memory as the text.
const maxParsedBytes = 1 << 20

var errTooLongToParse = errors.New("is longer than 1 MiB")

func parseYAML(text []byte) (*yaml.Node, error) {
	if len(text) > maxParsedBytes {
		return nil, errTooLongToParse
	}
	return safeyaml.Parse(text)
}

func parseArchive(text []byte) (entries []archiveEntry, _ error) {
	top, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	err = top.Decode(&entries)
	return entries, err
}
