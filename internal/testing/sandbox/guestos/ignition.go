package guestos

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/decode"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guestos/systemd"
)

const (
	ignition       = "/usr/lib/dracut/modules.d/30ignition/ignition"
	ignitionConfig = "/run/sandbox/config.ign"
	ignitionPreset = "/etc/systemd/system-preset/20-ignition.preset"
)

// ignite runs Ignition's stage for files, users and units. Ignition would ask the hypervisor for its
// config by a CPU instruction, so it gets a file instead.
func ignite(manager *systemd.Manager) error {
	config, err := decode.Named(ignitionKey("ignition.config.data.encoding"), ignitionKey("ignition.config.data"))
	if err != nil {
		return fmt.Errorf("read guestinfo.ignition.config.data: %w", err)
	}
	if config == "" {
		fmt.Println("No user data runs: guestinfo.ignition.config.data is not set")
		return nil
	}
	if err := put(ignitionConfig, config, 0o600); err != nil {
		return err
	}
	for _, stage := range []string{"fetch-offline", "files"} {
		err := run("env", "IGNITION_CONFIG_FILE="+ignitionConfig, ignition, "--platform=file", "--root=/", "--log-to-stdout", "--stage="+stage)
		if err != nil {
			return err
		}
	}

	// Ignition leaves it to systemd's first boot to enable units.
	preset, _ := os.ReadFile(ignitionPreset) // There is none if the config enables nothing.
	var errs []error
	for line := range strings.Lines(string(preset)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "enable "); ok {
			errs = append(errs, manager.Enable(name))
		}
	}
	return errors.Join(errs...)
}

// ignitionKey returns a key of guestinfo or else, as Ignition does, the OVF property of that name.
func ignitionKey(name string) string {
	if value := guestInfo(name); value != "" {
		return value
	}
	var environment struct {
		Properties []struct {
			Key   string `xml:"key,attr"`
			Value string `xml:"value,attr"`
		} `xml:"PropertySection>Property"`
	}
	_ = xml.Unmarshal([]byte(guestInfo("ovfEnv")), &environment) // A VM without properties has no such document.
	for _, property := range environment.Properties {
		if property.Key == "guestinfo."+name {
			return property.Value
		}
	}
	return ""
}
