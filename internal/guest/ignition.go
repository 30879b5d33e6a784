package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_0/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	emptyIgnitionConfig = `{"ignition":{"version":"3.3.0"}}`
	// ignitionUser is the default user of Flatcar and Fedora CoreOS.
	ignitionUser = "core"
	networkdDir  = "/etc/systemd/network/"
)

// ignitionOutline holds the parts of a user's Ignition config on which our additions depend.
// They are the same in versions 2 and 3 of the specification.
type ignitionOutline struct {
	Ignition struct {
		Version string
		Config  struct{ Replace struct{ Source string } }
	}
	Storage  struct{ Files, Links []struct{ Path string } }
	Networkd struct{ Units []json.RawMessage }
	Passwd   struct {
		Users []struct {
			Name              string
			SSHAuthorizedKeys []string
		}
	}
}

// setsConfigReplace reports whether an Ignition config has another take its place, which drops our additions.
func setsConfigReplace(config []byte) bool {
	var outline ignitionOutline
	return json.Unmarshal(config, &outline) == nil && outline.Ignition.Config.Replace.Source != ""
}

// writes reports whether the config makes a file or a link at the same path as the given file.
func (o ignitionOutline) writes(file File) bool {
	return slices.Contains(slices.Concat(o.Storage.Files, o.Storage.Links), struct{ Path string }{file.Path})
}

// ignitionConfig returns the user's config with our additions. It edits the JSON itself, since Ignition's Go
// types are those of one version of the specification, and would drop the keys of any other.
func (d delivery) ignitionConfig() ([]byte, error) {
	source := d.UserData
	if formatOf(source) == emptyFormat {
		source = []byte(emptyIgnitionConfig)
	}
	var (
		config  jsonObject
		outline ignitionOutline
	)
	if err := errors.Join(json.Unmarshal(source, &config), json.Unmarshal(source, &outline)); err != nil {
		return nil, fmt.Errorf("is not a valid Ignition config: %w", err)
	}
	version := outline.Ignition.Version
	if !strings.HasPrefix(version, "2.") && !strings.HasPrefix(version, "3.") {
		return nil, fmt.Errorf("is an Ignition config of version %.20q, where ignition.version must be 2.x or 3.x, such as 3.3.0", version)
	}

	files, err := d.ignitionFiles(outline)
	if err != nil {
		return nil, err
	}
	config.editList("storage", "files", func(list []json.RawMessage) []json.RawMessage {
		for _, file := range files {
			list = append(list, ignitionFile(file, version))
		}
		return list
	})
	if d.Installer != nil {
		unit := types.Unit{Name: d.Installer.Name + ".service", Enabled: new(true), Contents: &d.Installer.Unit}
		config.editList("systemd", "units", func(list []json.RawMessage) []json.RawMessage { return append(list, toJSON(unit)) })
	}
	if d.Spec.PublicKey != "" {
		config.editList("passwd", "users", func(list []json.RawMessage) []json.RawMessage { return d.withPublicKeys(list, outline) })
	}
	return toJSON(config), nil
}

// ignitionFiles returns the files to add. It leaves out any that the user's config has too, since Ignition
// refuses two files with the same path.
func (d delivery) ignitionFiles(outline ignitionOutline) ([]File, error) {
	// Flatcar takes its host name only from this file. Without it, the node would join as localhost.
	files := []File{{"/etc/hostname", 0o644, d.Hostname + "\n"}}

	// The user's network files may also be in a config that this one merges, so all texts are searched.
	userSetsNetwork := len(outline.Networkd.Units) > 0 || slices.ContainsFunc(Texts(d.UserData), func(text string) bool { return strings.Contains(text, networkdDir) })
	networkdByDefault := !d.Spec.Guest.NetworkNamed && !userSetsNetwork
	if d.Spec.Guest.Network == api.NetworkNetworkd || networkdByDefault {
		files = append(files, networkdFiles(d.links)...)
	} else if d.channel == api.ChannelOVF && slices.ContainsFunc(d.links, func(l link) bool { return !l.dhcp }) {
		return nil, errors.New("is an Ignition config, whose guest reads no pool address from OVF properties; set guest.network to networkd, or use guest.channel extraConfig or ipMode DHCP")
	}

	// Ignition cannot write to /run, and systemd reads drop-ins from this folder too.
	files = append(files, d.proxyFiles("/etc/systemd/system.control")...)
	if d.Installer != nil {
		files = append(files, d.Installer.Files...)
	}
	return slices.DeleteFunc(files, outline.writes), nil
}

func ignitionFile(file File, version string) json.RawMessage {
	entry := struct {
		types.File
		// Filesystem is required by specification 2, and unknown to 3.
		Filesystem string `json:"filesystem,omitempty"`
	}{}
	entry.Path, entry.Mode, entry.Overwrite = file.Path, new(int(file.Mode)), new(true)
	entry.Contents.Source = new(dataURL([]byte(file.Content)))
	if strings.HasPrefix(version, "2.") {
		entry.Filesystem = "root"
	}
	return toJSON(entry)
}

// withPublicKeys adds the class's public keys to the default user. It lists no user and no key twice, which Ignition would refuse.
func (d delivery) withPublicKeys(users []json.RawMessage, outline ignitionOutline) []json.RawMessage {
	user := jsonObject{"name": toJSON(ignitionUser)}
	var keys []string
	for i, existing := range outline.Passwd.Users {
		if existing.Name == ignitionUser && i < len(users) {
			_ = json.Unmarshal(users[i], &user) // This cannot fail, since the same user has been read into the outline.
			users, keys = slices.Delete(users, i, i+1), existing.SSHAuthorizedKeys
			break
		}
	}
	for key := range strings.SplitSeq(d.Spec.PublicKey, "\n") {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	user["sshAuthorizedKeys"] = toJSON(keys)
	return append(users, toJSON(user))
}

// jsonObject is a JSON object whose members stay as they are unless they are edited.
type jsonObject map[string]json.RawMessage

// editList changes the list at section.name, and makes either if it is missing.
func (o jsonObject) editList(section, name string, edit func([]json.RawMessage) []json.RawMessage) {
	var (
		members jsonObject
		list    []json.RawMessage
	)
	if json.Unmarshal(o[section], &members) != nil || members == nil {
		members = jsonObject{}
	}
	_ = json.Unmarshal(members[name], &list) // If the list is missing, it stays empty.
	members[name] = toJSON(edit(list))
	o[section] = toJSON(members)
}

func toJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // Callers give only text, numbers and valid JSON, which cannot fail to marshal.
	return text
}
