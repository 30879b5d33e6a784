package ignition

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/shell"
)

// StartUnits runs the commands of the units that a config has enabled, in the order of their names.
func StartUnits(ctx context.Context, sh *shell.Shell) error {
	var problems []error
	for _, link := range sh.Disk.Paths(enabledFolder) {
		name := path.Base(link)
		file, _ := sh.Disk.Lookup(unitFolder + name) // A unit that comes with the image has no file here.
		if err := startUnit(ctx, file.Content, sh); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}

func startUnit(ctx context.Context, text string, sh *shell.Shell) error {
	options, err := unit.DeserializeOptions(strings.NewReader(text))
	if err != nil {
		return err
	}
	var commands []string
	wanted := false
	for _, option := range options {
		switch option.Section + "." + option.Name {
		case "Unit.ConditionPathExists":
			name, mustBeAbsent := strings.CutPrefix(option.Value, "!")
			if _, exists := sh.Disk.Lookup(name); exists == mustBeAbsent {
				return nil
			}
		case "Service.ExecStartPre", "Service.ExecStart", "Service.ExecStartPost":
			commands = append(commands, option.Value)
		case "Install.WantedBy", "Install.RequiredBy":
			wanted = true
		}
	}
	if len(commands) > 0 && !wanted {
		return errors.New("no target wants the unit, so enabling it does not start it")
	}
	for _, command := range commands {
		command, mayFail := strings.CutPrefix(command, "-")
		if err := sh.Run(ctx, command); err != nil && !mayFail {
			return err
		}
	}
	return nil
}
