package guest

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// sampleReserve is the room that Check keeps free, since a VM's real names and addresses may be longer than its samples.
const sampleReserve = 512

// Check finds what would keep the user data from reaching the guest, before a VM is cloned for it. declared
// holds the OVF properties of the template. The error continues a sentence that begins with the name of
// the Secret's key, and never quotes the data.
func (c Config) Check(declared map[string]string) (warnings []string, err error) {
	d := c.deliveryTo(declared, sampleLinks(c.Spec))
	d.reserve = sampleReserve
	if unpacksTooFar(d.UserData) {
		return nil, fmt.Errorf("unpacks to more than the limit of %d MiB; have the guest download large files", maxUnpackedBytes>>20)
	}
	if err := d.checkFormat(); err != nil {
		return nil, err
	}
	if warnings, err = d.checkCloudConfigs(); err != nil {
		return nil, err
	}
	_, readsOVF := declared[userDataProperty]
	if readsOVF && !d.ignition && d.channel == api.ChannelExtraConfig {
		warnings = append(warnings, "providerSpec.guest.channel is extraConfig, but the template declares the OVF property user-data, and such images "+
			"mostly run nothing from guestinfo; remove guest.channel unless you know that this one does")
	}
	data, err := d.encode()
	switch {
	case err != nil:
		return nil, err
	case formatOf(d.UserData) == unknownFormat:
		warnings = append(warnings, "secret.userData is no script, cloud-config, MIME message or Ignition config; it goes to cloud-init as it is")
	case data.withoutAdditions:
		warnings = append(warnings, "secret.userData is so large that it goes to the guest without our settings for the host name and the network; shorten it")
	case d.ignition && setsConfigReplace(d.UserData):
		warnings = append(warnings, "secret.userData sets ignition.config.replace, so the config that it names must write /etc/hostname with the Machine's name")
	}
	return warnings, nil
}

// DependsOnTemplate reports whether the result of Check could differ from one template to another.
// If it cannot, the caller need not read the template.
func (c Config) DependsOnTemplate() bool {
	if c.Spec.Join != nil {
		return true
	}
	// A template that takes user data by OVF has the least room for it. What passes there passes anywhere.
	warnings, err := c.Check(map[string]string{userDataProperty: ""})
	return err != nil || len(warnings) > 0
}

// checkFormat refuses user data that the guest cannot read, or that cannot take the additions which the class asks for.
func (d delivery) checkFormat() error {
	format, additions := formatOf(d.UserData), strings.Join(d.keysNeedingAdditions(), ", ")
	switch {
	case format == emptyFormat && d.Spec.Join == nil:
		return errors.New("is missing or empty, so no node could join; the key must be spelt exactly so, and is not needed with providerSpec.join")
	case format == brokenGzip:
		return errors.New("begins as gzip does, but cannot be unpacked, or not within the limit of 16 MiB; compress it again, and put it under data in base64, not under stringData")
	case format == unknownFormat && formatOf(bytes.ReplaceAll(d.UserData, []byte{0}, nil)) != unknownFormat:
		return errors.New("has zero bytes between its letters, as UTF-16 without a byte order mark has, and no guest can read that; save it as UTF-8")
	case format == unknownFormat && additions != "":
		return fmt.Errorf("is no script, cloud-config, MIME message or Ignition config, and so cannot take additions; begin it with #cloud-config or #!, or remove %s", additions)
	}
	if !d.ignition {
		return nil
	}

	switch {
	case format != ignition && format != emptyFormat:
		return errors.New("is for cloud-init, but the template is Flatcar, which joins by Ignition; write it as an Ignition config, or remove it")
	case d.Spec.Join != nil && d.Spec.Join.OS != "" && d.Spec.Join.OS != api.OSFlatcar:
		return fmt.Errorf("is an Ignition config, which %s does not read; write it for cloud-init, or correct providerSpec.join.os", d.Spec.Join.OS)
	case d.Spec.Guest.CloudConfig != "":
		return errors.New("goes to Ignition, which cannot take cloud-config; remove providerSpec.guest.cloudConfig, and put that into an Ignition config")
	case additions != "" && setsConfigReplace(d.UserData):
		return fmt.Errorf("sets ignition.config.replace, which drops all additions; use ignition.config.merge, or remove %s", additions)
	}
	return nil
}

// checkCloudConfigs warns of cloud-config that cloud-init would skip with no more than a line in the guest's log.
// That is no error, since the other parts still run, and since cloud-init's parser takes a few things that
// ours does not. The only error is for aliases that expand beyond the limit.
func (d delivery) checkCloudConfigs() (warnings []string, err error) {
	for _, config := range cloudConfigs(d.UserData) {
		switch users, err := usersOf(config); {
		case jinjaLine.MatchString(config):
			// A template need not be YAML until the guest has rendered it.
		case errors.Is(err, safeyaml.ErrExpansion):
			return nil, fmt.Errorf("holds cloud-config that is too large: %w", err)
		case errors.Is(err, errTooLongToParse):
			warnings = append(warnings, fmt.Sprintf("secret.userData holds cloud-config that %v, and so is not checked", err))
		case err != nil:
			warnings = append(warnings, fmt.Sprintf("secret.userData holds cloud-config that is not valid YAML (%v); cloud-init skips what it cannot read", err))
		case d.Spec.PublicKey != "" && !users.IsZero() && users.Kind != yaml.SequenceNode:
			warnings = append(warnings, "providerSpec.publicKey is for the image's default user, whom cloud-init makes only if the key users in secret.userData names default; write users as a list, and it is added")
		}
	}
	return warnings, nil
}

// sampleLinks returns made-up settings for the NICs that a VM of the class will have.
func sampleLinks(spec *api.ProviderSpec) (links []link) {
	for i, nic := range spec.NICs() {
		l := link{mac: fmt.Sprintf("00:50:56:00:00:%02x", i), primary: i == 0, dhcp: nic.IPMode == api.IPModeDHCP}
		if !l.dhcp {
			l.address = netip.MustParsePrefix("198.51.100.100/24")
		}
		if !l.dhcp && l.primary {
			l.gateway = netip.MustParseAddr("198.51.100.254")
			l.dns, l.search = []netip.Addr{l.gateway, l.gateway.Prev()}, []string{"example.com"}
		}
		links = append(links, l)
	}
	return links
}
