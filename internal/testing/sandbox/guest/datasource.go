package guest

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/decode"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	metadataKey = "guestinfo.metadata"
	userDataKey = "guestinfo.userdata"
	ignitionKey = "guestinfo.ignition.config.data"

	userDataProperty = "user-data"
)

// datasource is what a guest finds in its VM's ExtraConfig or in its OVF properties.
type datasource struct {
	InstanceID string   `json:"instance-id"`
	Hostname   string   `json:"local-hostname"`
	Network    *netplan `json:"network"`

	userData string
	// userDataName says in messages where the user data was looked for.
	userDataName string
}

// datasource returns the one that this image picks. It never mixes two.
func (i image) datasource(vm vcdsim.VM) (datasource, error) {
	hasGuestinfo := vm.ExtraConfig[metadataKey] != "" || vm.ExtraConfig[userDataKey] != ""
	switch {
	case i.id == flatcar:
		return ignitionDatasource(vm)
	case i.id == gardenLinux && hasGuestinfo:
		return datasource{}, fmt.Errorf("Garden Linux's cloud-init crashes if %s or %s is set", metadataKey, userDataKey) //nolint:staticcheck // It begins with a name.
	case i.id == gardenLinux || len(vm.Properties) > 0:
		// Before 25.1, cloud-init takes any OVF environment, even one without user data.
		return ovfDatasource(vm.Properties)
	default:
		return guestinfoDatasource(vm.ExtraConfig)
	}
}

func ovfDatasource(properties map[string]string) (datasource, error) {
	var source datasource
	network, err := decode.Base64(properties["network-config"])
	if err == nil {
		err = yaml.Unmarshal([]byte(network), &source)
	}
	if err != nil {
		return datasource{}, fmt.Errorf("the OVF property network-config: %w", err)
	}
	source.InstanceID, source.Hostname = cmp.Or(properties["instance-id"], "iid-dsovf"), properties["hostname"]
	source.userDataName = "the OVF property " + userDataProperty
	if source.userData, err = decode.Base64(properties[userDataProperty]); err != nil {
		source.userData = properties[userDataProperty]
	}
	return source, nil
}

func guestinfoDatasource(keys map[string]string) (datasource, error) {
	source, err := readMetadata(keys)
	if err != nil {
		return source, err
	}
	source.userDataName = userDataKey
	source.userData, err = readKey(keys, userDataKey)
	return source, err
}

// ignitionDatasource has only a network config and user data: Flatcar takes no name from the metadata.
func ignitionDatasource(vm vcdsim.VM) (source datasource, err error) {
	if vm.ExtraConfig[metadataKey] != "" {
		metadata, err := readMetadata(vm.ExtraConfig)
		if err != nil {
			return source, err
		}
		source.Network = metadata.Network
	}
	keys := map[string]string{}
	for _, key := range []string{ignitionKey, ignitionKey + ".encoding"} {
		keys[key] = cmp.Or(vm.ExtraConfig[key], vm.Properties[key])
	}
	source.userDataName = ignitionKey
	source.userData, err = readKey(keys, ignitionKey)
	return source, err
}

func readMetadata(keys map[string]string) (source datasource, _ error) {
	document, err := readKey(keys, metadataKey)
	if err != nil {
		return source, err
	}
	err = yaml.Unmarshal([]byte(document), &source)
	switch {
	case document == "":
		err = errors.New("it is not set")
	case err == nil && source.InstanceID == "":
		err = errors.New("it has no instance-id")
	}
	if err != nil {
		return source, fmt.Errorf("%s: %w", metadataKey, err)
	}
	return source, nil
}

// readKey wants text. Unlike an OVF property, a key must say in its encoding that it is compressed.
func readKey(keys map[string]string, key string) (string, error) {
	if keys[key] == "" {
		return "", nil
	}
	value, err := decode.Named(keys[key+".encoding"], keys[key])
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	if !utf8.ValidString(value) {
		return "", fmt.Errorf("%s: once decoded, it is not text in UTF-8", key)
	}
	return value, nil
}
