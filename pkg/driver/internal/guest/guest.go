// Package guest renders what a VM's guest reads at boot, for cloud-init or for
// Ignition, and reads what the guest reports.
package guest

import (
	"encoding/base64"
	"encoding/json"
	"maps"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	metadataKey = "guestinfo.metadata"
	userDataKey = "guestinfo.userdata"
	ignitionKey = "guestinfo.ignition.config.data"

	// These are the properties of cloud-init's OVF datasource.
	instanceProperty = "instance-id"
	hostnameProperty = "hostname"
	networkProperty  = "network-config"
	userDataProperty = "user-data"
)

// Config is what the guest of one VM must be told.
type Config struct {
	Spec     *api.ProviderSpec
	UserData []byte

	VM       *spi.VM
	Hostname string
	// Subnets holds, by name, those of the networks on which VCD assigns addresses.
	Subnets map[string][]spi.Subnet
}

// Settings are what to write to a VM.
type Settings struct {
	ExtraConfig map[string]string
	// Properties is nil unless the class's channel is OVF.
	Properties map[string]string
}

type metadata struct {
	// InstanceID never changes, so that a reboot does not run the user data again.
	InstanceID string `json:"instance-id,omitempty"`
	Hostname   string `json:"local-hostname,omitempty"`
	// Flatcar reads this too, through Afterburn.
	Network *netplan `json:"network,omitempty"`
}

// encode uses JSON, which is also YAML, and has no way for a user's text to turn into structure.
func (m metadata) encode() string {
	document, _ := json.Marshal(m) // text and addresses cannot fail
	return base64.StdEncoding.EncodeToString(document)
}

// Render returns the settings for a VM whose class has passed Check.
func (c Config) Render() (Settings, error) {
	links, err := linksOf(c.VM.NICs, c.Subnets)
	if err != nil {
		return Settings{}, err
	}
	data, err := encode(c.Spec, c.UserData, links, 0)
	if err != nil {
		return Settings{}, err
	}

	// The CSI driver finds a named disk by its UUID, which the guest sees only with this.
	s := Settings{ExtraConfig: map[string]string{"disk.enableUUID": "TRUE"}}
	maps.Copy(s.ExtraConfig, c.Spec.ExtraConfig)
	for key := range c.VM.ExtraConfig {
		// A report or user data that came with the template would be taken for this VM's.
		if isReportKey(key) || key == metadataKey || key == userDataKey || key == ignitionKey {
			s.ExtraConfig[key] = ""
		}
	}

	channel, key := s.ExtraConfig, userDataKey
	if c.Spec.Guest.Channel == api.ChannelOVF {
		s.Properties = map[string]string{instanceProperty: c.VM.ID, hostnameProperty: c.Hostname, networkProperty: metadata{Network: newNetplan(links)}.encode()}
		channel, key = s.Properties, userDataProperty
	} else {
		channel[metadataKey] = metadata{InstanceID: c.VM.ID, Hostname: c.Hostname, Network: newNetplan(links)}.encode()
		channel[metadataKey+".encoding"] = "base64"
	}
	if formatOf(c.UserData) == ignition {
		key = ignitionKey
	}
	// The OVF datasource has no key for the encoding; cloud-init recognises gzip by itself.
	if channel[key] = data.value; key != userDataProperty {
		channel[key+".encoding"] = data.encoding
	}
	return s, nil
}

// Configured reports whether the VM shows settings that were written for it, and
// did not merely come with its template.
func Configured(vm *spi.VM) bool {
	document, err := base64.StdEncoding.DecodeString(vm.ExtraConfig[metadataKey])
	var written metadata
	return vm.Properties[instanceProperty] == vm.ID || err == nil && json.Unmarshal(document, &written) == nil && written.InstanceID == vm.ID
}

// HasUserData reports whether the VM shows user data in any channel.
func HasUserData(vm *spi.VM) bool {
	return vm.ExtraConfig[userDataKey]+vm.ExtraConfig[ignitionKey]+vm.Properties[userDataProperty]+vm.Properties[ignitionKey] != ""
}
