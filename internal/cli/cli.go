// Package cli holds the operator's subcommands: check, vms, resources and capacity. They read classes from files or
// from a cluster, ask VCD through the same driver as the controller, and change nothing in either.
package cli

import (
	"context"
	"io"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/version"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

type command struct {
	name, summary string
	run           func(context.Context, *input) console.Report
}

var commands = []command{
	{"check", "Check classes, their Secrets, and all that they need of VCD.", check},
	{"vms", "List the cluster's VMs with their Machines, and mark orphans and standbys.", vms},
	{"resources", "List all that the cluster has in VCD, from VMs to load balancers and networks.", listResources},
	{"capacity", "Estimate how many more machines of each class fit, and which limit binds.", capacity},
}

// Summary lists the commands, for the program's help.
func Summary() string { return program().Summary() }

// Run runs the command that args begin with, and returns the exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	return program().Run(ctx, args, streams)
}

func program() console.Program {
	p := console.Program{Name: "machine-controller"}
	for _, c := range commands {
		p.Commands = append(p.Commands, console.Command{Name: c.name, Summary: c.summary, Define: c.define})
	}
	return p
}

func (c command) define(flags *pflag.FlagSet) (string, console.Load) {
	o, help := c.addFlags(flags)
	return help, func(ctx context.Context, args []string, stdin io.Reader, progress *console.Progress) (console.Work, error) {
		o.classes = args
		in, err := load(ctx, o, stdin, progress)
		if err != nil {
			return nil, err
		}
		in.vcd = spi.NewPool(ctx, spi.Options{UserAgent: version.UserAgent()})
		return func(ctx context.Context) console.Report { return c.run(ctx, in) }, nil
	}
}
