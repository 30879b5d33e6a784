// Package cloudinit does to a simulated guest what cloud-init 22.4 does with user data.
package cloudinit

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/shell"
)

// StateFolder is where cloud-init keeps its copy of the user data, and what it has run already.
const StateFolder = "/var/lib/cloud"

// Instance is what a datasource tells cloud-init.
type Instance struct {
	ID       string
	Hostname string
	UserData string
}

// run is one boot's pass through cloud-init's stages.
type run struct {
	instance Instance
	shell    *shell.Shell
	disk     *disk.Disk
	// folder belongs to this instance. A boot is its first if the folder did not exist before.
	folder string

	config   mapping
	problems []error
}

// Run boots an image whose default user has the given name. Like cloud-init, it carries on after
// most problems, and returns them all.
func Run(ctx context.Context, instance Instance, defaultUser string, sh *shell.Shell) error {
	r := &run{instance: instance, shell: sh, disk: sh.Disk, folder: path.Join(StateFolder, "instances", instance.ID), config: mapping{}}
	_, bootedBefore := r.disk.Lookup(r.folder)
	r.disk.MakeFolder(r.folder)
	if !bootedBefore && instance.Hostname != "" {
		sh.SetHostname(shortName(instance.Hostname))
	}
	if instance.UserData == "" {
		return errors.New("it is not set")
	}

	parts, err := split(instance.UserData)
	if err != nil {
		return err
	}
	for _, p := range parts {
		if err := r.handle(ctx, p); err != nil {
			r.note(fmt.Errorf("%s: %w", p.filename, err))
		}
	}
	merged, err := yaml.Marshal(r.config)
	r.note(err)
	r.disk.Write(r.folder+"/cloud-config.txt", disk.File{Mode: 0o600, Content: string(merged)})

	r.note(r.bootCommands(ctx))
	if !bootedBefore {
		r.note(r.writeFiles(false))
		r.note(r.setHostname())
		r.note(r.addUsers(defaultUser))
		r.note(r.storeCommands("runcmd", r.folder+"/scripts/runcmd"))
		r.note(r.writeFiles(true))
	}
	r.runScripts(ctx, StateFolder+"/scripts/per-boot")
	if !bootedBefore {
		r.runScripts(ctx, r.folder+"/scripts")
	}
	return errors.Join(r.problems...)
}

func (r *run) note(problem error) {
	if problem != nil {
		r.problems = append(r.problems, problem)
	}
}

// handle runs a boot hook at once, stores a script for later, and merges a cloud-config.
func (r *run) handle(ctx context.Context, p part) (err error) {
	if !utf8.ValidString(p.content) {
		return errors.New("it is not text in UTF-8; in a MIME message, only base64 keeps such text intact")
	}
	if p.contentType == jinja {
		if p.content, err = render(p.content, r.instance); err != nil {
			return err
		}
		if p.contentType = typeByFirstLine(p.content, ""); p.contentType != script && p.contentType != cloudConfig {
			return errors.New("the template gives neither a script nor a cloud-config")
		}
	}

	switch p.contentType {
	case cloudConfig:
		r.config, err = mergePart(r.config, p)
		return err
	case script:
		r.storeScript(r.folder+"/scripts", p)
	case perBootScript:
		r.storeScript(StateFolder+"/scripts/per-boot", p)
	case bootHook:
		p.content = strings.TrimLeft(strings.TrimPrefix(p.content, "#cloud-boothook"), " \t\r\n")
		return r.shell.Execute(ctx, r.storeScript(r.folder+"/boothooks", p))
	case plainText:
		return errors.New("it begins with neither #! nor #cloud-config")
	default:
		return fmt.Errorf("it is broken, or nothing handles its type %s", p.contentType)
	}
	return nil
}

var unsafeInFilename = regexp.MustCompile(`[^\w.()-]`)

// storeScript replaces an earlier script with the same file name, as cloud-init does.
func (r *run) storeScript(folder string, p part) (name string) {
	if firstLine, _, _ := strings.Cut(p.content, "\n"); strings.HasSuffix(firstLine, "\r") {
		p.content = strings.ReplaceAll(p.content, "\r\n", "\n")
	}
	name = path.Join(folder, unsafeInFilename.ReplaceAllString(strings.ReplaceAll(p.filename, "/", "_"), ""))
	r.disk.Write(name, disk.File{Mode: 0o700, Content: p.content})
	return name
}

// runScripts goes by the order of the file names, not by that of the parts.
func (r *run) runScripts(ctx context.Context, folder string) {
	for _, name := range r.disk.Paths(folder) {
		r.note(r.shell.Execute(ctx, name))
	}
}

func shortName(hostname string) string {
	name, _, _ := strings.Cut(hostname, ".")
	return name
}
