package guest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// maxValueBytes is the most that VMware Tools hands over for one key.
	maxValueBytes = 64 << 10
	// ovfOverhead is for the rest of guestinfo.ovfEnv, the one key that holds all OVF properties.
	ovfOverhead = 12 << 10
	// networkdOverhead is for the files of one NIC, which are not known before the clone.
	networkdOverhead = 1 << 10
	maxInflatedBytes = 16 << 20
)

type format int

const (
	unknown format = iota
	// onePart is a script, cloud-config or anything else that cloud-init knows by its first line.
	onePart
	mimeMessage
	ignition
)

var (
	firstLines = regexp.MustCompile(`^\s*(#!|#cloud-config|#cloud-boothook|#include|#part-handler|## template: ?jinja)`)
	// mimeHeaders must reach the version before an empty line does.
	mimeHeaders = regexp.MustCompile(`(?i)^(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)*mime-version:`)
)

func formatOf(data []byte) format {
	var document struct {
		Ignition json.RawMessage `json:"ignition"`
	}
	switch data = inflated(data); {
	case firstLines.Match(data):
		return onePart
	case mimeHeaders.Match(data):
		return mimeMessage
	case json.Unmarshal(data, &document) == nil && document.Ignition != nil:
		return ignition
	}
	return unknown
}

// inflated returns data without its gzip compression, if it has one.
func inflated(data []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data
	}
	plain, err := io.ReadAll(io.LimitReader(reader, maxInflatedBytes))
	if err != nil || len(plain) == maxInflatedBytes {
		return data
	}
	return plain
}

// Check returns what keeps a class's user data from reaching a guest, so that
// nothing is cloned for it. It never quotes the data, which holds a bootstrap token.
func Check(spec *api.ProviderSpec, userData []byte) (warnings []string, err error) {
	if len(bytes.TrimSpace(userData)) == 0 {
		return nil, errors.New("is missing or empty, so no node could join; the key must be spelt exactly so")
	}
	asked := strings.Join(additionsAskedFor(spec), ", ")
	pool := slices.ContainsFunc(spec.NICs(), func(nic api.NIC) bool { return nic.IPMode == api.IPModePool })
	switch f := formatOf(userData); {
	case f == ignition && asked != "":
		return nil, fmt.Errorf("is an Ignition config, which cannot take additions; remove %s, and put that into the config itself", asked)
	case f == ignition && pool && spec.Guest.Channel == api.ChannelOVF:
		return nil, errors.New("is an Ignition config, whose guest reads no pool address from OVF properties; use guest.channel extraConfig, or ipMode DHCP")
	case f == unknown && asked != "":
		return nil, fmt.Errorf("is no script, cloud-config or MIME message, and so cannot take additions; remove %s", asked)
	case f == unknown:
		warnings = append(warnings, "secret.userData is no script, cloud-config, MIME message or Ignition config; it goes to cloud-init as it is")
	}

	reserve := 0
	if spec.Guest.Network == api.NetworkNetworkd {
		reserve = networkdOverhead * len(spec.NICs())
	}
	_, err = encode(spec, userData, nil, reserve)
	return warnings, err
}

// encoded is user data that is ready for a guestinfo key or an OVF property.
type encoded struct{ value, encoding string }

// encode makes the additions, and compresses the result only if it would not fit otherwise.
func encode(spec *api.ProviderSpec, userData []byte, links []link, reserve int) (encoded, error) {
	limit := maxValueBytes - reserve
	if spec.Guest.Channel == api.ChannelOVF {
		limit -= ovfOverhead
	}
	data := withAdditions(spec, userData, links)
	packed := !bytes.Equal(inflated(data), data)
	if !packed && base64.StdEncoding.EncodedLen(len(data)) <= limit {
		return encoded{base64.StdEncoding.EncodeToString(data), "base64"}, nil
	}
	if !packed {
		data = deflated(data)
	}
	value := base64.StdEncoding.EncodeToString(data)
	if len(value) > limit {
		return encoded{}, fmt.Errorf("is too large: %d bytes once compressed and encoded, any additions included, where this class's guest can read at most %d", len(value), limit)
	}
	return encoded{value, "gzip+base64"}, nil
}

func deflated(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // a buffer cannot fail
	_ = writer.Close()
	return packed.Bytes()
}
