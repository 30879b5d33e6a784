package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials"
)

const (
	defaultCredentials = "/etc/vcd/credentials" //nolint:gosec // This is a path, and no credential.

	// maxFileBytes is the most that a ConfigMap can hold.
	maxFileBytes = 1 << 20
)

// Files says where the configuration is. Each field is a flag.
type Files struct {
	// Config is in our format or in VMware's.
	Config string
	// Extra, which may be empty, is in our format, and overrides the keys that it has.
	Extra string
	// Credentials is a folder. If it is empty, the format of Config decides.
	Credentials string
	// VMwareZones is read only if VMware's file says that the cluster has zones.
	VMwareZones string
}

// AddFlags adds the flags that the controller and all its commands share.
func (f *Files) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.Config, "cloud-config", "", "The file with the configuration: a "+Kind+", or the vcloud-ccm-config.yaml of VMware's cloud controller. Required.")
	flags.StringVar(&f.Extra, "extra-cloud-config", "", "A "+Kind+" whose keys override those of --cloud-config, for settings that VMware's file cannot hold.")
	flags.StringVar(&f.Credentials, "vcd-credentials", "",
		"A folder with a file for each key of the Secret. It is read again when it changes. Default: "+defaultCredentials+", or the folder "+vmwareCredentials+" beside VMware's file.")
	flags.StringVar(&f.VMwareZones, "vmware-zones", vmwareZonesPath, "The zones file of VMware's cloud controller. It is read if VMware's file sets isZoneEnabledCluster.")
}

// CredentialsError is the error of Load for a mistake in the credentials, and not in the configuration.
type CredentialsError struct{ error }

// Load reads and validates the configuration and the credentials. It asks nothing of VCD.
func (f Files) Load() (*Config, *credentials.Folder, error) {
	if f.Config == "" {
		return nil, nil, errors.New("--cloud-config is required; docs/cloud-controller.md has a file to start from")
	}
	c := &Config{}
	folder := &credentials.Folder{Path: cmp.Or(f.Credentials, defaultCredentials)}
	file, err := parse(f.Config)
	switch {
	case err != nil:
	case isVMwareFile(file):
		folder.Path = cmp.Or(f.Credentials, filepath.Join(filepath.Dir(f.Config), vmwareCredentials))
		folder.Translate, err = c.readVMwareFile(file, f.VMwareZones)
	default:
		err = c.read(file)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", f.Config, err)
	}

	source := f.Config
	if f.Extra != "" {
		source += " with " + f.Extra
		if err := c.override(f.Extra); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", f.Extra, err)
		}
	}
	if err := c.validate(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", source, err)
	}

	secret, err := folder.Secret()
	if err != nil {
		return nil, nil, CredentialsError{fmt.Errorf("--vcd-credentials: %w", err)}
	}
	if len(c.VDCs) == 0 {
		if secret.VDC == "" {
			return nil, nil, fmt.Errorf("%s: vdcs is missing, and the credentials have no key vdc; give one of the two", source)
		}
		c.VDCs = []VDC{{Name: secret.VDC}}
	}
	return c, folder, nil
}

// Parse reads and validates a file in our format.
func Parse(text []byte) (*Config, error) {
	file, err := safeyaml.ParseFile(text)
	if err != nil {
		return nil, err
	}
	c := &Config{}
	if err := c.read(file); err != nil {
		return nil, err
	}
	return c, c.validate()
}

// read sets the keys that a file in our format has.
func (c *Config) read(file safeyaml.File) error {
	c.APIVersion, c.Kind = "", ""
	err := file.DecodeInto(c)
	// In a file of another kind or version, the other mistakes only follow from that.
	switch {
	case c.Kind == "ConfigMap" || c.Kind == "Secret":
		return fmt.Errorf("it is a whole %s; give only the file that the %[1]s holds", c.Kind)
	case c.Kind != "" && c.Kind != Kind:
		return fmt.Errorf("kind must be %s, not %.64q", Kind, c.Kind)
	case c.APIVersion != "" && c.APIVersion != APIVersion:
		return fmt.Errorf("apiVersion must be %s, not %.64q", APIVersion, c.APIVersion)
	case err == nil && (c.APIVersion == "" || c.Kind == ""):
		return fmt.Errorf("it needs the lines \"apiVersion: %s\" and \"kind: %s\"", APIVersion, Kind)
	}
	return err
}

func (c *Config) override(path string) error {
	file, err := parse(path)
	if err != nil {
		return err
	}
	var network string
	if c.LoadBalancers != nil {
		network = c.LoadBalancers.Network
	}
	if err := c.read(file); err != nil {
		return err
	}
	// A key cannot be unset, and VMware's file always names a network.
	if lb := c.LoadBalancers; lb != nil && lb.EdgeGateway != "" && lb.Network == network {
		lb.Network = ""
	}
	return nil
}

func parse(path string) (safeyaml.File, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return safeyaml.File{}, errors.Unwrap(err) // The caller names the path.
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return safeyaml.File{}, err
	}
	if len(text) > maxFileBytes {
		return safeyaml.File{}, errors.New("it is larger than the limit of 1 MiB, and so cannot be a configuration")
	}
	return safeyaml.ParseFile(text)
}
