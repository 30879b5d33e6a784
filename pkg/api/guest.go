package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
)

// Channel is the way by which user data reaches a guest.
type Channel string

const (
	// ChannelExtraConfig uses guestinfo keys in the VMX file.
	ChannelExtraConfig Channel = "extraConfig"
	// ChannelOVF uses OVF properties.
	ChannelOVF Channel = "ovf"
)

// NetworkConfig says who sets up a guest's network.
type NetworkConfig string

const (
	// NetworkCloudInit leaves the network to cloud-init's network config.
	NetworkCloudInit NetworkConfig = "cloud-init"
	// NetworkNetworkd also writes files for systemd-networkd, for an image that ignores that config.
	NetworkNetworkd NetworkConfig = "networkd"
)

// Guest is the key guest of a providerSpec.
type Guest struct {
	Channel Channel
	Network NetworkConfig
	// ChannelNamed and NetworkNamed are false if the class leaves that key out. Channel or Network
	// then holds only a fallback, and the driver chooses what suits the image.
	ChannelNamed, NetworkNamed bool

	Proxy Proxy
	// CloudConfig is a YAML mapping to add to the user data, or a Jinja template of one.
	CloudConfig string
}

// Proxy is the HTTP proxy of a guest. Its addresses may hold passwords.
type Proxy struct {
	HTTP, HTTPS string
	NoProxy     []string
}

func (g *Guest) reader() reader {
	network := enumeration(&g.Network, []NetworkConfig{NetworkCloudInit, NetworkNetworkd},
		map[string]NetworkConfig{"systemd-networkd": NetworkNetworkd, "cloudinit": NetworkCloudInit})
	return object([]key{
		{name: "channel", read: oneOf(&g.Channel, ChannelExtraConfig, ChannelOVF).settingFlag(&g.ChannelNamed)},
		{name: "network", read: network.settingFlag(&g.NetworkNamed)},
		{name: "proxy", read: g.Proxy.reader()},
		{name: "cloudConfig", otherToolsWord: "cloudinit", read: cloudConfig(&g.CloudConfig)},
	})
}

func (p *Proxy) reader() reader {
	return object([]key{
		{name: "httpProxy", required: true, hint: "the proxy's address, such as http://proxy.example.com:3128", read: sensitive(&p.HTTP, parseProxy)},
		{name: "httpsProxy", read: sensitive(&p.HTTPS, parseProxy)},
		{name: "noProxy", read: hostList(&p.NoProxy)},
	}).orShortForm(sensitive(&p.HTTP, parseProxy))
}

// hostList reads a list, or text with commas as in NO_PROXY.
func hostList(dst *[]string) reader {
	return singleValue(func(v value) error {
		var items []string
		if yaml.Unmarshal(v, &items) != nil {
			text, err := v.text()
			if err != nil {
				return errors.New("must be a list of hosts, or one text with commas")
			}
			items = []string{text}
		}
		*dst = strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) || unprintable(r) })
		return nil
	})
}

var (
	jinjaHeader = regexp.MustCompile(`(?i)^\s*## template: ?jinja`)
	mergeKey    = regexp.MustCompile(`(?m)^["']?merge_(how|type)["']?\s*:`)

	errMergeKey = errors.New("must not set merge_how or merge_type, which could drop parts of the user data")
)

// cloudConfig reads cloud-config that is given as text, or as an object within the class.
// Its errors never quote it, since it may hold passwords.
func cloudConfig(dst *string) reader {
	return singleValue(func(v value) error {
		text, err := v.exactText()
		if err != nil {
			asYAML, _ := yaml.JSONToYAML(v) // If this fails, the check below refuses the empty text.
			text = string(asYAML)
		}
		text = strings.TrimPrefix(text, "\ufeff")
		if err := checkCloudConfig(text); err != nil {
			return err
		}
		*dst = text
		return nil
	})
}

// checkCloudConfig refuses text that is not cloud-config, or that would change how cloud-init merges it with the user data.
func checkCloudConfig(text string) error {
	// A Jinja template need not be YAML until the guest has rendered it, so it can only be searched.
	if jinjaHeader.MatchString(text) {
		if mergeKey.MatchString(text) {
			return errMergeKey
		}
		return nil
	}
	var merging struct {
		How  json.RawMessage `json:"merge_how"`
		Type json.RawMessage `json:"merge_type"`
	}
	asJSON, err := safeyaml.ToJSON([]byte(text))
	if err != nil {
		return fmt.Errorf("must be cloud-config, not a script, and cannot be read as YAML: %w", err)
	}
	if asJSON[0] != '{' || json.Unmarshal(asJSON, &merging) != nil {
		return errors.New("must be cloud-config: valid YAML of keys and values, not a script")
	}
	if merging.How != nil || merging.Type != nil {
		return errMergeKey
	}
	return nil
}

// publicKeys reads lines as in authorized_keys. Its errors never quote the
// value, because the usual mistake is to paste the private key.
func publicKeys(dst *string) reader {
	return singleValue(func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if strings.Contains(text, "PRIVATE KEY") {
			return errors.New("this is a private key; give the public one, from the .pub file")
		}
		var keys []string
		for line := range strings.Lines(text) {
			if line = usertext.Trim(line); line == "" {
				continue
			}
			// Every key in OpenSSH's format begins with a 32-bit length, which encodes as AAAA.
			if !strings.Contains(line, " AAAA") {
				return errors.New(`must be OpenSSH public keys, one on each line, such as "ssh-ed25519 AAAA..."`)
			}
			keys = append(keys, line)
		}
		*dst = strings.Join(keys, "\n")
		return nil
	})
}
