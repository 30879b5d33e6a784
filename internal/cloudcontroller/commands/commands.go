// Package commands holds the cloud controller's subcommands. Each has a file, and a line in program.
package commands

import (
	"context"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console"
)

// helpWidth is where the help of a flag is wrapped.
const helpWidth = 110

func program() console.Program {
	return console.Program{Name: "cloud-controller", Commands: []console.Command{
		{Name: "check", Summary: checkSummary, Define: defineCheck},
		{Name: "remove-record", Summary: removeRecordSummary, Define: defineRemoveRecord},
	}}
}

// Summary lists the commands, for the program's help.
func Summary() string { return program().Summary() }

// Run runs the command that args begin with, and returns the exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	return program().Run(ctx, args, streams)
}
