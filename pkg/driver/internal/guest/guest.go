// Package guest renders what a VM's guest reads at boot: the guestinfo keys of
// cloud-init's VMware datasource.
package guest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	metadataKey = "guestinfo.metadata"
	userDataKey = "guestinfo.userdata"

	// maxValueBytes is the most that VMware Tools hands over for one key.
	maxValueBytes = 64 << 10
)

// Config is what the guest of one VM must be told.
type Config struct {
	VM        *spi.VM
	Hostname  string
	PublicKey string
	UserData  UserData
	// Subnets are those of the networks on which VCD assigns addresses.
	Subnets []spi.Subnet
}

// UserData is user data, encoded for a guestinfo key.
type UserData struct {
	value    string
	encoding string
}

// EncodeUserData compresses user data only if it would not fit otherwise. Its
// errors never quote the data, which holds a bootstrap token.
func EncodeUserData(data []byte) (UserData, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return UserData{}, errors.New("is missing or empty, so no node could join; the key must be spelt exactly so")
	}
	if base64.StdEncoding.EncodedLen(len(data)) <= maxValueBytes {
		return UserData{base64.StdEncoding.EncodeToString(data), "base64"}, nil
	}

	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(data)
	if err := errors.Join(err, writer.Close()); err != nil {
		return UserData{}, err
	}
	value := base64.StdEncoding.EncodeToString(packed.Bytes())
	if len(value) > maxValueBytes {
		return UserData{}, fmt.Errorf("is too large: %d bytes once compressed and encoded, where a guest can read at most %d", len(value), maxValueBytes)
	}
	return UserData{value, "gzip+base64"}, nil
}

type metadata struct {
	// InstanceID never changes, so that a reboot does not run the user data again.
	InstanceID string   `json:"instance-id"`
	Hostname   string   `json:"local-hostname"`
	PublicKeys string   `json:"public-keys-data,omitempty"`
	Network    *netplan `json:"network,omitempty"`
}

// ExtraConfig returns the keys to set on the VM.
func (c Config) ExtraConfig() (map[string]string, error) {
	network, err := newNetplan(c.VM.NICs, c.Subnets)
	if err != nil {
		return nil, err
	}
	// JSON is also YAML, and has no way for a user's text to turn into structure.
	document, err := json.Marshal(metadata{InstanceID: c.VM.ID, Hostname: c.Hostname, PublicKeys: c.PublicKey, Network: network})
	if err != nil {
		return nil, err
	}
	keys := map[string]string{
		metadataKey:               base64.StdEncoding.EncodeToString(document),
		metadataKey + ".encoding": "base64",
		userDataKey:               c.UserData.value,
		userDataKey + ".encoding": c.UserData.encoding,
		// The CSI driver finds a named disk by its UUID, which the guest sees only with this.
		"disk.enableUUID": "TRUE",
	}
	for key := range c.VM.ExtraConfig {
		if isReportKey(key) {
			keys[key] = "" // removes a report that came with the template
		}
	}
	return keys, nil
}

// Configured reports whether the VM shows keys that were written for it, and
// did not merely come with its template.
func Configured(vm *spi.VM) bool {
	document, err := base64.StdEncoding.DecodeString(vm.ExtraConfig[metadataKey])
	var written metadata
	return err == nil && json.Unmarshal(document, &written) == nil && written.InstanceID == vm.ID
}
