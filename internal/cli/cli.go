// Package cli holds the operator's subcommands. They change nothing, in VCD or in a cluster.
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

// The exit statuses.
const (
	exitOK = iota
	// exitFailed means that a check has failed, or that VCD could not be read.
	exitFailed
	// exitUnusable means that the command line, the files or the cluster could not be.
	exitUnusable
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
	unusable := func(err error) int {
		fmt.Fprintf(streams.ErrOut, "machine-controller: %v\n", err)
		return exitUnusable
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		return unusable(fmt.Errorf("there is no command %q; the commands are\n%s", args[0], strings.TrimRight(Summary(), "\n")))
	}
	o, err := commands[i].parse(args[1:], streams.Out)
	if errors.Is(err, pflag.ErrHelp) {
		return exitOK
	} else if err != nil {
		return unusable(fmt.Errorf("%w (see %s --help)", err, args[0]))
	}

	ctx = klog.NewContext(ctx, logr.Discard())
	if o.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("--timeout of %s has passed", o.timeout))
		defer cancel()
	}
	return commands[i].execute(ctx, o, streams)
}

func (c command) execute(ctx context.Context, o *options, streams genericiooptions.IOStreams) int {
	fail := func(status int, err error) int {
		fmt.Fprintf(streams.ErrOut, "machine-controller: %v\n", err)
		return status
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	waits := &progress{out: streams.ErrOut, started: time.Now()}

	var (
		in      *input
		loadErr error
	)
	if _, err := waits.watch(ctx, func() { in, loadErr = load(ctx, o, streams.In, waits) }); err != nil {
		return fail(exitUnusable, err)
	} else if loadErr != nil {
		return fail(exitUnusable, loadErr)
	}
	in.vcd = spi.NewPool(ctx, spi.Options{UserAgent: version.UserAgent()})

	var result report
	waits.waitFor(ctx, "the input to be checked")
	returned, timedOut := waits.watch(ctx, func() { result = c.run(ctx, in) })
	if !returned {
		return fail(exitFailed, timedOut)
	}
	if err := write(result, o.output, streams.Out); err != nil {
		return fail(exitUnusable, err)
	}
	if timedOut != nil {
		return fail(exitFailed, timedOut)
	}
	if result.failed() {
		return exitFailed
	}
	return exitOK
}
