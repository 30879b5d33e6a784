package cloudinit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/decode"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

// read fills value from one key of the merged cloud-config, and leaves it alone if the key is missing.
// Its error quotes nothing, since any value may hold a token.
func (r *run) read(key string, value any) error {
	if r.config[key] != nil && convert(r.config[key], value) != nil {
		return fmt.Errorf("the cloud-config is broken: %s has a value of the wrong type", key)
	}
	return nil
}

// command is a line for the shell, or a list of words.
type command string

func (c *command) UnmarshalYAML(unmarshal func(any) error) error {
	var words []string
	if unmarshal(&words) != nil {
		return unmarshal((*string)(c))
	}
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	*c = command(strings.Join(words, " "))
	return nil
}

// storeCommands makes a script of bootcmd or runcmd, if the cloud-config has that key.
func (r *run) storeCommands(key, name string) error {
	var commands []command
	if err := r.read(key, &commands); err != nil || len(commands) == 0 {
		return err
	}
	r.disk.Write(name, disk.File{Mode: 0o700, Content: "#!/bin/sh\n"})
	for _, c := range commands {
		r.disk.Append(name, 0o700, string(c)+"\n")
	}
	return nil
}

func (r *run) bootCommands(ctx context.Context) error {
	name := r.folder + "/bootcmd"
	r.disk.Remove(name)
	if err := r.storeCommands("bootcmd", name); err != nil {
		return err
	}
	if _, stored := r.disk.Lookup(name); !stored {
		return nil
	}
	return r.shell.Execute(ctx, name)
}

// permissions is a number, or text with octal digits.
type permissions fs.FileMode

func (p *permissions) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal((*uint32)(p)) == nil {
		return nil
	}
	var text string
	if err := unmarshal(&text); err != nil {
		return err
	}
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 32)
	*p = permissions(mode)
	return err
}

// writeFiles stops at the first file that it cannot decode, as cloud-init does.
func (r *run) writeFiles(deferred bool) error {
	var files []struct {
		Path, Content, Encoding string
		Permissions             permissions
		Append, Defer           bool
	}
	if err := r.read("write_files", &files); err != nil {
		return err
	}
	for _, file := range files {
		if file.Defer != deferred || file.Path == "" {
			continue
		}
		content, err := decode.Named(strings.TrimPrefix(strings.ToLower(file.Encoding), plainText), file.Content)
		if err != nil {
			return fmt.Errorf("write_files: %s: %w", file.Path, err)
		}
		if old, _ := r.disk.Lookup(file.Path); file.Append {
			content = old.Content + content
		}
		r.disk.Write(file.Path, disk.File{Mode: cmp.Or(fs.FileMode(file.Permissions).Perm(), 0o644), Content: content})
	}
	return nil
}

func (r *run) setHostname() error {
	var hostname, fqdn string
	var preserve, preferFQDN bool
	err := errors.Join(r.read("hostname", &hostname), r.read("fqdn", &fqdn),
		r.read("preserve_hostname", &preserve), r.read("prefer_fqdn_over_hostname", &preferFQDN))
	if err != nil || preserve {
		return err
	}
	name := shortName(cmp.Or(hostname, fqdn, r.instance.Hostname))
	if preferFQDN {
		name = cmp.Or(fqdn, hostname, r.instance.Hostname)
	}
	if name != "" {
		r.shell.SetHostname(name)
	}
	return nil
}

// user is a mapping, or only a name.
type user struct {
	Name string   `yaml:"name"`
	Keys []string `yaml:"ssh_authorized_keys"`
}

func (u *user) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&u.Name) == nil {
		return nil
	}
	type mapping user
	return unmarshal((*mapping)(u))
}

// addUsers makes the accounts and installs their SSH keys. The keys at the top level go to the default
// user, who exists only if the list of users is left alone or names "default".
func (r *run) addUsers(defaultUser string) error {
	users := []user{{Name: "default"}}
	var renamed user
	var keys []string
	disableRoot := true
	err := errors.Join(r.read("users", &users), r.read("user", &renamed),
		r.read("ssh_authorized_keys", &keys), r.read("disable_root", &disableRoot))
	if err != nil {
		return err
	}
	if r.config["user"] != nil {
		users = append(users, user{Name: "default", Keys: renamed.Keys})
	}

	for _, u := range users {
		if u.Name == "default" || u.Name == "" {
			u = user{Name: cmp.Or(renamed.Name, defaultUser), Keys: slices.Concat(u.Keys, keys)}
		}
		r.authorize(u.Name, "", u.Keys)
	}
	options := ""
	if disableRoot {
		options = `command="echo 'Log in as another user.';exit 142" `
	}
	r.authorize("root", options, keys)
	return nil
}

func (r *run) authorize(name, options string, keys []string) {
	home := "/home/" + name
	if name == "root" {
		home = "/root"
	}
	r.disk.MakeFolder(home)
	for _, key := range keys {
		r.disk.Append(home+"/.ssh/authorized_keys", 0o600, options+key+"\n")
	}
}
