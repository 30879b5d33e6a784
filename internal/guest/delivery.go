package guest

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// maxValueBytes is the most that VMware Tools hands over for one key.
	maxValueBytes = 64 << 10
	// ovfOverhead is the room for all else in guestinfo.ovfEnv, which is the one key that holds every OVF property.
	ovfOverhead = 12 << 10
)

// delivery is a Config for one image: it also says by which channel, and to which program, the user data goes.
type delivery struct {
	Config
	links   []link
	channel api.Channel
	// ignition is false for a guest with cloud-init.
	ignition bool
	// reserve is how many bytes of the channel's limit are kept free. Only Check sets it.
	reserve int
}

// deliveryTo chooses the channel, and between cloud-init and Ignition, by the OVF properties that the image declares.
func (c Config) deliveryTo(declared map[string]string, links []link) delivery {
	c.UserData = normalize(c.UserData)
	d := delivery{Config: c, links: links, channel: c.Spec.Guest.Channel}

	_, declaresIgnition := declared[ignitionKey]
	d.ignition = formatOf(c.UserData) == ignition
	if join := c.Spec.Join; join != nil {
		// With join there may be no user data, so the operating system decides.
		looksLikeFlatcar := join.OS == "" && declaresIgnition
		if join.OS == api.OSFlatcar || looksLikeFlatcar {
			d.ignition = true
		}
	}

	// An image that declares the property user-data reads its OVF properties, and then ignores guestinfo.
	// Ubuntu's OVA and Garden Linux are such images.
	if _, declaresUserData := declared[userDataProperty]; declaresUserData && !d.ignition && !c.Spec.Guest.ChannelNamed {
		d.channel = api.ChannelOVF
	}
	return d
}

// Channel returns the channel for a template that declares these OVF properties.
func (c Config) Channel(declared map[string]string) api.Channel {
	return c.deliveryTo(declared, nil).channel
}

// keysNeedingAdditions returns the keys of the class that cannot be honoured without adding to the user data.
func (d delivery) keysNeedingAdditions() (keys []string) {
	for key, set := range map[string]bool{
		"publicKey":         d.Spec.PublicKey != "",
		"guest.network":     d.Spec.Guest.Network == api.NetworkNetworkd,
		"guest.proxy":       d.Spec.Guest.Proxy.HTTP != "",
		"guest.cloudConfig": d.Spec.Guest.CloudConfig != "",
		"join":              d.Spec.Join != nil,
	} {
		if set {
			keys = append(keys, "providerSpec."+key)
		}
	}
	slices.Sort(keys)
	return keys
}

// encoded is user data that is ready for a guestinfo key or an OVF property.
type encoded struct {
	value, encoding string
	// withoutAdditions is true if there was no room for the host name and network settings that every guest gets.
	withoutAdditions bool
}

// encode fills in the placeholders and makes the additions.
func (d delivery) encode() (encoded, error) {
	d.UserData = d.fillPlaceholders(d.UserData)
	whole, err := d.withAdditions()
	if err != nil {
		return encoded{}, err
	}
	data, err := d.pack(whole)
	if err != nil && len(d.keysNeedingAdditions()) == 0 {
		// The class asks for no additions, so user data that fits without them is sent as it is.
		data, err = d.pack(d.UserData)
		data.withoutAdditions = true
	}
	return data, err
}

func (d delivery) withAdditions() ([]byte, error) {
	switch {
	case d.ignition:
		return d.ignitionConfig()
	case formatOf(d.UserData) == unknownFormat:
		return d.UserData, nil
	}
	return d.cloudInitMessage(), nil
}

// pack encodes data for the channel. It compresses the data only if it would not fit otherwise.
func (d delivery) pack(data []byte) (encoded, error) {
	limit := maxValueBytes
	if d.channel == api.ChannelOVF {
		limit -= ovfOverhead
	}
	if base64.StdEncoding.EncodedLen(len(data))+d.reserve <= limit {
		return encoded{value: base64.StdEncoding.EncodeToString(data), encoding: "base64"}, nil
	}
	value := base64.StdEncoding.EncodeToString(gzipped(data))
	if size := len(value) + d.reserve; size > limit {
		advice := ""
		if d.channel == api.ChannelOVF && !d.Spec.Guest.ChannelNamed && size <= maxValueBytes {
			advice = "; the template takes it by OVF, so shorten it, or set guest.channel to extraConfig if the image reads guestinfo"
		}
		return encoded{}, fmt.Errorf("is too large: %d bytes once compressed and encoded, any additions included, where this class's guest can read at most %d%s", size, limit, advice)
	}
	return encoded{value: value, encoding: "gzip+base64"}, nil
}
