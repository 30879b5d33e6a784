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
	// ovfOverhead is for the rest of guestinfo.ovfEnv, the one key that holds all OVF properties.
	ovfOverhead = 12 << 10
)

// delivery is a Config with all that depends on the image decided.
type delivery struct {
	Config
	links   []link
	channel api.Channel
	// ignition is false for a guest with cloud-init.
	ignition bool
	// reserve is kept free of the channel's limit, in a trial with made-up values.
	reserve int
}

// deliveryTo decides by the OVF properties that the image declares.
func (c Config) deliveryTo(declared map[string]string, links []link) delivery {
	c.UserData = tidied(c.UserData)
	d := delivery{Config: c, links: links, channel: c.Spec.Guest.Channel}

	_, declaresIgnition := declared[ignitionKey]
	d.ignition = formatOf(c.UserData) == ignition
	if join := c.Spec.Join; join != nil && (join.OS == api.OSFlatcar || join.OS == "" && declaresIgnition) {
		d.ignition = true
	}

	// Such an image looks at its OVF properties first and then no further. Ubuntu's OVA and Garden Linux are two.
	if _, declaresUserData := declared[userDataProperty]; declaresUserData && !d.ignition && !c.Spec.Guest.ChannelNamed {
		d.channel = api.ChannelOVF
	}
	return d
}

// Channel returns the channel for a template that declares these OVF properties.
func (c Config) Channel(declared map[string]string) api.Channel {
	return c.deliveryTo(declared, nil).channel
}

// askedFor returns the keys of the class that cannot be honoured without adding to the user data.
func (d delivery) askedFor() (keys []string) {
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
	// bare is true if the additions that every guest gets had no room.
	bare bool
}

// encode fills in the placeholders and makes the additions.
func (d delivery) encode() (encoded, error) {
	d.UserData = d.fill(d.UserData)
	whole, err := d.withAdditions()
	if err != nil {
		return encoded{}, err
	}
	data, err := d.pack(whole)
	if err != nil && len(d.askedFor()) == 0 {
		// User data that fits by itself is not refused for additions that nobody asked for.
		data, err = d.pack(d.UserData)
		data.bare = true
	}
	return data, err
}

func (d delivery) withAdditions() ([]byte, error) {
	switch {
	case d.ignition:
		return d.ignitionConfig()
	case formatOf(d.UserData) == unknown:
		return d.UserData, nil
	}
	return d.cloudInitMessage(), nil
}

// pack compresses data only if it would not fit otherwise.
func (d delivery) pack(data []byte) (encoded, error) {
	limit := maxValueBytes
	if d.channel == api.ChannelOVF {
		limit -= ovfOverhead
	}
	if base64.StdEncoding.EncodedLen(len(data))+d.reserve <= limit {
		return encoded{value: base64.StdEncoding.EncodeToString(data), encoding: "base64"}, nil
	}
	value := base64.StdEncoding.EncodeToString(deflated(data))
	if size := len(value) + d.reserve; size > limit {
		advice := ""
		if d.channel == api.ChannelOVF && !d.Spec.Guest.ChannelNamed && size <= maxValueBytes {
			advice = "; the template takes it by OVF, so shorten it, or set guest.channel to extraConfig if the image reads guestinfo"
		}
		return encoded{}, fmt.Errorf("is too large: %d bytes once compressed and encoded, any additions included, where this class's guest can read at most %d%s", size, limit, advice)
	}
	return encoded{value: value, encoding: "gzip+base64"}, nil
}
