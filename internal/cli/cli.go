// Package cli holds the operator's subcommands: check, vms and capacity. They read classes from files or
// from a cluster, ask VCD through the same driver as the controller, and change nothing in either.
package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/version"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// These are the exit statuses.
const (
	exitOK = iota
	// exitFailed means that a check has failed, or that VCD could not be read.
	exitFailed
	// exitBadInput means that the command line is wrong, or that the files or the cluster could not be read.
	exitBadInput
)

type command struct {
	name, summary string
	run           func(context.Context, *input) report
}

var commands = []command{
	{"check", "Check classes, their Secrets, and all that they need of VCD.", check},
	{"vms", "List the cluster's VMs with their Machines, and mark orphans and standbys.", vms},
	{"capacity", "Estimate how many more machines of each class fit, and which limit binds.", capacity},
}

// Summary lists the commands, for the program's help.
func Summary() string {
	var text strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&text, "  %-10s%s\n", c.name, c.summary)
	}
	return text.String()
}

// Run runs the command that args begin with, and returns the exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	status, err := runCommand(ctx, args, streams)
	if err != nil {
		fmt.Fprintf(streams.ErrOut, "machine-controller: %v\n", err)
	}
	return status
}

// runCommand returns no error for a failure that the command's report already shows.
func runCommand(ctx context.Context, args []string, streams genericiooptions.IOStreams) (status int, _ error) {
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		return exitBadInput, fmt.Errorf("there is no command %q; the commands are\n%s", args[0], strings.TrimRight(Summary(), "\n"))
	}
	cmd := commands[i]
	o, err := cmd.parse(args[1:], streams.Out)
	if errors.Is(err, pflag.ErrHelp) {
		return exitOK, nil
	}
	if err != nil {
		return exitBadInput, fmt.Errorf("%w (see %s --help)", err, cmd.name)
	}

	// The driver's log lines are meant for the controller's log, and would only clutter a report.
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer cancel()
	if o.timeout != 0 {
		ctx, cancel = context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("--timeout of %s has passed", o.timeout))
		defer cancel()
	}
	progress := &progress{out: streams.ErrOut, started: time.Now()}

	var (
		in      *input
		loadErr error
	)
	if _, err := progress.run(ctx, func() { in, loadErr = load(ctx, o, streams.In, progress) }); err != nil {
		return exitBadInput, err
	}
	if loadErr != nil {
		return exitBadInput, loadErr
	}
	in.vcd = spi.NewPool(ctx, spi.Options{UserAgent: version.UserAgent()})

	// A command that runs out of time may still return a partial report, which is printed before the error.
	var result report
	progress.waitFor(ctx, "the input to be checked")
	returned, timeoutErr := progress.run(ctx, func() { result = cmd.run(ctx, in) })
	if !returned {
		return exitFailed, timeoutErr
	}
	if err := write(result, o.output, streams.Out); err != nil {
		return exitBadInput, err
	}
	if timeoutErr != nil || result.failed() {
		return exitFailed, timeoutErr
	}
	return exitOK, nil
}
