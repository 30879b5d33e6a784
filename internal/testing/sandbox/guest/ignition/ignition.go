// Package ignition does to a simulated guest what Ignition does with a config. Ignition's own library
// parses, checks and merges it.
package ignition

import (
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	v3 "github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/decode"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

const (
	unitFolder = "/etc/systemd/system/"
	// enabledFolder has an empty file for each enabled unit, where systemd would have a link.
	enabledFolder = unitFolder + "multi-user.target.wants/"
)

// Apply writes the files, units and SSH keys of a config. After an error, a real guest does not boot.
func Apply(document string, d *disk.Disk) error {
	config, err := load(document)
	if err != nil {
		return err
	}
	for _, folder := range config.Storage.Directories {
		d.MakeFolder(folder.Path)
	}
	for _, file := range config.Storage.Files {
		if err := writeFile(file, d); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	for _, unit := range config.Systemd.Units {
		writeUnit(unit, d)
	}
	for _, user := range config.Passwd.Users {
		for _, key := range user.SSHAuthorizedKeys {
			d.Append("/home/"+user.Name+"/.ssh/authorized_keys.d/ignition", 0o600, string(key)+"\n")
		}
	}
	return nil
}

// load parses a config, and follows its references to other configs.
func load(document string) (types.Config, error) {
	config, report, err := v3.ParseCompatibleVersion([]byte(document))
	if err != nil {
		return config, fmt.Errorf("%w %s", err, strings.TrimSpace(report.String()))
	}
	references := config.Ignition.Config
	if references.Replace.Source != nil {
		return loadReference(references.Replace)
	}
	for _, reference := range references.Merge {
		child, err := loadReference(reference)
		if err != nil {
			return config, err
		}
		config = v3.Merge(config, child)
	}
	return config, nil
}

func loadReference(reference types.Resource) (types.Config, error) {
	document, err := fetch(reference)
	if err != nil {
		return types.Config{}, fmt.Errorf("a config that it refers to: %w", err)
	}
	return load(document)
}

func fetch(resource types.Resource) (string, error) {
	source := ptr.Deref(resource.Source, "")
	if source == "" {
		return "", nil
	}
	if !strings.HasPrefix(source, "data:") {
		return "", errors.New("a simulated guest can fetch only data URLs")
	}
	url, err := dataurl.DecodeString(source)
	if err != nil {
		return "", err
	}
	content, err := decode.Named(ptr.Deref(resource.Compression, ""), string(url.Data))
	if err != nil || resource.Verification.Hash == nil {
		return content, err
	}
	switch *resource.Verification.Hash {
	case fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(content))), fmt.Sprintf("sha512-%x", sha512.Sum512([]byte(content))):
		return content, nil
	default:
		return "", errors.New("the content does not have the hash that the config states")
	}
}

func writeFile(file types.File, d *disk.Disk) error {
	if ptr.Deref(file.Overwrite, false) {
		d.Remove(file.Path)
	}
	if _, exists := d.Lookup(file.Path); exists && file.Contents.Source != nil {
		return errors.New("the file exists already, and overwrite is not set")
	}
	mode := fs.FileMode(ptr.Deref(file.Mode, 0o644) & 0o777)
	for _, resource := range append([]types.Resource{file.Contents}, file.Append...) {
		content, err := fetch(resource)
		if err != nil {
			return err
		}
		d.Append(file.Path, mode, content)
	}
	return nil
}

func writeUnit(unit types.Unit, d *disk.Disk) {
	if unit.Contents != nil {
		d.Write(unitFolder+unit.Name, disk.File{Mode: 0o644, Content: *unit.Contents})
	}
	for _, dropIn := range unit.Dropins {
		d.Write(unitFolder+unit.Name+".d/"+dropIn.Name, disk.File{Mode: 0o644, Content: ptr.Deref(dropIn.Contents, "")})
	}
	if ptr.Deref(unit.Enabled, false) && !ptr.Deref(unit.Mask, false) {
		d.Write(enabledFolder+unit.Name, disk.File{Mode: 0o644})
	}
}
