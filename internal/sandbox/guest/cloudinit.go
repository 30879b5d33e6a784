package guest

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
)

const (
	metadataKey = "guestinfo.metadata"
	userDataKey = "guestinfo.userdata"
	ignitionKey = "guestinfo.ignition.config.data"

	// gardenLinux begins the name of a template whose guest ignores cloud-init's network config.
	gardenLinux = "gardenlinux"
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

// configure reads a VM as cloud-init or Ignition does. joinedAs is the instance ID under
// which the guest has joined, if it has: user data runs once for each instance ID.
func configure(vm vcdsim.VM, joinedAs string) (host, error) {
	source, err := datasourceOf(vm)
	if err != nil {
		return host{}, err
	}
	meta := source.metadata
	parts, unreadable := source.parts()
	if strings.HasPrefix(vm.Template, gardenLinux) {
		meta.Network = networkdConfig(parts)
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
	if err = unreadable; err == nil {
		h.token, err = readToken(parts)
	}
	if err != nil {
		return host{}, fmt.Errorf("%s: %w", source.userDataKey, err)
	}
	return h, nil
}

// readToken stands in for running the user data, which must hold a bootstrap token.
func readToken(parts [][]byte) (string, error) {
	userData := bytes.Join(parts, []byte("\n"))
	if unfilled := placeholder.Find(userData); unfilled != nil {
		return "", fmt.Errorf("%s was not filled in", unfilled)
	}
	token := bootstrapToken.Find(userData)
	if token == nil {
		return "", errors.New("it holds no bootstrap token")
	}
	return string(token), nil
}
