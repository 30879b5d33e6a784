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

// isCloudConfig follows cloud-init, which takes an entry with neither a type nor a first line of its own for cloud-config.
func (e archiveEntry) isCloudConfig() bool {
	untyped := e.Type == "" && formatOf([]byte(e.Content)) == unknown
	return untyped || e.Type == "text/cloud-config" || cloudConfigLine.MatchString(e.Content)
}

// cloudConfigs returns the parts of the user data that cloud-init reads as cloud-config, templates included.
// An archive that cannot be read is returned whole, so that its mistake is reported.
func cloudConfigs(userData []byte) (configs []string) {
	editor{partsOnly: true, change: func(part []byte) []byte {
		var archive []archiveEntry
		switch {
		case cloudConfigLine.Match(part), archiveLine.Match(part) && decodeYAML(part, &archive) != nil:
			configs = append(configs, string(part))
		default:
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

// usersOf returns the value of the key users, which is zero if there is none. It fails only where parseYAML does.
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

// maxParsedBytes bounds the memory for one part, since a parsed text can take a hundred times its length.
const maxParsedBytes = 1 << 20

var errTooLongToParse = errors.New("is longer than 1 MiB")

func parseYAML(text []byte) (*yaml.Node, error) {
	if len(text) > maxParsedBytes {
		return nil, errTooLongToParse
	}
	return safeyaml.Parse(text)
}

func decodeYAML[T any](text []byte, into *T) error {
	top, err := parseYAML(text)
	if err != nil {
		return err
	}
	return top.Decode(into)
}
