package guest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
)

const (
	metadataKey = "guestinfo.metadata"
	userDataKey = "guestinfo.userdata"
)

var (
	bootstrapToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
	placeholder    = regexp.MustCompile(`<<(BOOTSTRAP_TOKEN|MACHINE_NAME)>>`)
)

// host is what cloud-init makes of a VM at boot.
type host struct {
	name       string
	instanceID string
	// addresses begins with that of the primary NIC.
	addresses []netip.Addr
	// token is empty if the guest has joined before, and so has credentials of its own.
	token string
}

type metadata struct {
	InstanceID string   `json:"instance-id"`
	Hostname   string   `json:"local-hostname"`
	Network    *netplan `json:"network"`
}

// configure reads a VM as cloud-init's VMware datasource does. joinedAs is the instance ID under
// which the guest has joined, if it has: user data runs once for each instance ID.
func configure(vm vcdsim.VM, joinedAs string) (host, error) {
	meta, err := readMetadata(vm)
	if err != nil {
		return host{}, fmt.Errorf("%s: %w", metadataKey, err)
	}
	h := host{name: strings.ToLower(meta.Hostname), instanceID: meta.InstanceID}
	if problems := validation.IsDNS1123Subdomain(h.name); len(problems) > 0 {
		return host{}, fmt.Errorf("%s: local-hostname %q cannot name a Node", metadataKey, meta.Hostname)
	}
	if h.addresses, err = meta.Network.bringUp(vm.NICs); err != nil {
		return host{}, fmt.Errorf("no usable address: %w", err)
	}
	if h.instanceID == joinedAs {
		return h, nil
	}
	if h.token, err = readToken(vm); err != nil {
		return host{}, fmt.Errorf("%s: %w", userDataKey, err)
	}
	return h, nil
}

func readMetadata(vm vcdsim.VM) (metadata, error) {
	var meta metadata
	document, err := guestinfo(vm, metadataKey)
	if err != nil {
		return meta, err
	}
	if err := yaml.Unmarshal(document, &meta); err != nil {
		return meta, err
	}
	if meta.InstanceID == "" {
		return meta, errors.New("it has no instance-id")
	}
	return meta, nil
}

// readToken stands in for running the user data: that must be something that cloud-init would run,
// and hold a bootstrap token.
func readToken(vm vcdsim.VM) (string, error) {
	userData, err := guestinfo(vm, userDataKey)
	if err != nil {
		return "", err
	}
	switch {
	case bytes.HasPrefix(userData, []byte("#!")):
	case bytes.HasPrefix(userData, []byte("#cloud-config")):
		if err := yaml.Unmarshal(userData, new(map[string]any)); err != nil {
			return "", fmt.Errorf("the cloud-config is broken: %w", err)
		}
	default:
		return "", errors.New("it begins with neither #! nor #cloud-config")
	}
	if unfilled := placeholder.Find(userData); unfilled != nil {
		return "", fmt.Errorf("%s was not filled in", unfilled)
	}
	token := bootstrapToken.Find(userData)
	if token == nil {
		return "", errors.New("it holds no bootstrap token")
	}
	return string(token), nil
}

func guestinfo(vm vcdsim.VM, key string) ([]byte, error) {
	value := vm.ExtraConfig[key]
	if value == "" {
		return nil, errors.New("it is not set")
	}
	var reader io.Reader = strings.NewReader(value)
	switch encoding := vm.ExtraConfig[key+".encoding"]; encoding {
	case "":
	case "base64", "b64":
		reader = base64.NewDecoder(base64.StdEncoding, reader)
	case "gzip+base64", "gz+b64":
		var err error
		if reader, err = gzip.NewReader(base64.NewDecoder(base64.StdEncoding, reader)); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("unknown encoding %q", encoding)
	}
	return io.ReadAll(reader)
}
