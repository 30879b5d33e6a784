// Package guest is the controller's side of the exchange with a VM's guest operating system. It renders
// what the guest reads at boot, for cloud-init or for Ignition, and reads what the guest reports back.
//
// The user data of the Secret reaches the guest with its placeholders filled in, and with additions:
// the host name, the network settings, and what the class asks for, such as a proxy or public keys.
// Config.Render makes the settings for one VM. Config.Check and Config.Review find mistakes beforehand.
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

// Config is what the guest of one Machine must be told.
type Config struct {
	Spec *api.ProviderSpec
	// UserData is the user data of the Secret, in any form that cloud-init or Ignition reads.
	UserData []byte
	Hostname string
	// BootstrapToken fills the placeholder for it. If it is empty, the placeholder stays.
	BootstrapToken string
	// Installer is nil if the user data alone makes the guest a node.
	Installer *Installer
}

// Installer is a program that the guest runs at its first boot, after the user data.
type Installer struct {
	// Name is the name of the installer's systemd service, without the suffix .service.
	Name string
	// Unit is the service's unit file. Ignition starts the service. cloud-init only enables it, so that it
	// resumes the installation after a reboot.
	Unit string
	// Prepare and Command are shell commands for cloud-init. Prepare runs before the scripts of the user data, and Command after them.
	Prepare, Command string
	Files            []File
	// NoProxy is what the guest must reach without the class's proxy, beside what the class names.
	NoProxy []string
}

// Settings are what to write to a VM.
type Settings struct {
	ExtraConfig map[string]string
	// Properties is nil unless the channel is OVF.
	Properties map[string]string
}

// metadata is what cloud-init's VMware datasource reads from guestinfo.metadata.
type metadata struct {
	// InstanceID never changes, so that a reboot does not run the user data again.
	InstanceID string `json:"instance-id,omitempty"`
	Hostname   string `json:"local-hostname,omitempty"`
	// Network is also read by Flatcar, through Afterburn.
	Network *netplan `json:"network,omitempty"`
}

// encode returns the metadata in base64. It writes JSON, which cloud-init reads as YAML, and in which no
// text can be mistaken for structure.
func (m metadata) encode() string {
	document, _ := json.Marshal(m) // Text and addresses cannot fail to marshal.
	return base64.StdEncoding.EncodeToString(document)
}

// Render returns the settings for a VM. subnets holds the subnets of each network on which VCD assigns
// addresses, under the name of that network.
func (c Config) Render(vm *spi.VM, subnets map[string][]spi.Subnet) (Settings, error) {
	links, err := linksOf(vm.NICs, subnets)
	if err != nil {
		return Settings{}, err
	}
	// A clone has its template's OVF properties, so the template need not exist any more.
	d := c.deliveryTo(vm.Properties, links)
	data, err := d.encode()
	if err != nil {
		return Settings{}, err
	}

	// The CSI driver finds a named disk by its UUID, which the guest sees only with this.
	s := Settings{ExtraConfig: map[string]string{"disk.enableUUID": "TRUE"}}
	maps.Copy(s.ExtraConfig, c.Spec.ExtraConfig)
	for key := range vm.ExtraConfig {
		// A report or user data that came with the template would be taken for this VM's.
		if isReportKey(key) || key == metadataKey || key == userDataKey || key == ignitionKey {
			s.ExtraConfig[key] = ""
		}
	}

	// Only one channel is written, since Garden Linux runs nothing if it finds both.
	values, key := s.ExtraConfig, userDataKey
	if d.channel == api.ChannelOVF {
		s.Properties = map[string]string{instanceProperty: vm.ID, hostnameProperty: c.Hostname, networkProperty: metadata{Network: newNetplan(links)}.encode()}
		values, key = s.Properties, userDataProperty
	} else {
		values[metadataKey] = metadata{InstanceID: vm.ID, Hostname: c.Hostname, Network: newNetplan(links)}.encode()
		values[metadataKey+".encoding"] = "base64"
	}
	if d.ignition {
		key = ignitionKey
	}
	values[key] = data.value
	// The OVF datasource has no key for the encoding; cloud-init recognises gzip by itself.
	if key != userDataProperty {
		values[key+".encoding"] = data.encoding
	}
	return s, nil
}

// Configured reports whether the VM shows settings that were written for it, and
// did not merely come with its template.
func Configured(vm *spi.VM) bool {
	if vm.Properties[instanceProperty] == vm.ID {
		return true
	}
	document, err := base64.StdEncoding.DecodeString(vm.ExtraConfig[metadataKey])
	var written metadata
	if err != nil || json.Unmarshal(document, &written) != nil {
		return false
	}
	return written.InstanceID == vm.ID
}

// HasUserData reports whether the VM shows user data in any channel.
func HasUserData(vm *spi.VM) bool {
	return vm.ExtraConfig[userDataKey]+vm.ExtraConfig[ignitionKey]+vm.Properties[userDataProperty]+vm.Properties[ignitionKey] != ""
}
