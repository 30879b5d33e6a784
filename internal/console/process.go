package console

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"
)

const helpWidth = 110

// Process is a command that runs until it gets a signal.
type Process struct {
	// Program begins each error, and Usage the help.
	Program, Usage string
	Flags          cliflag.NamedFlagSets
	// Load is called once the flags are parsed. Its error is a mistake of the user's.
	Load func() error
	Run  func(context.Context) error
}

// Serve reads the command line, runs the process, and returns the exit status.
func (p Process) Serve(args []string) int {
	help := p.Flags.FlagSet("other").BoolP("help", "h", false, "Print this help and exit.")
	if err := ParseFlags(args, p.Flags); err != nil {
		return Refuse(p.Program, err)
	}
	if *help {
		PrintHelp(p.Usage, p.Flags)
		return ExitOK
	}
	if err := p.Load(); err != nil {
		return Refuse(p.Program, err)
	}
	return RunUntilSignal(p.Run)
}

// PrintHelp prints the text, and then the flags by their sections.
func PrintHelp(text string, groups ...cliflag.NamedFlagSets) {
	fmt.Print(text)
	for _, group := range groups {
		cliflag.PrintSections(os.Stdout, group, helpWidth)
	}
}

// Refuse reports a mistake in the command line or the configuration, and returns the exit status for that.
func Refuse(program string, err error) int {
	fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
	return ExitBadInput
}

// RunUntilSignal calls run with a context that ends at SIGTERM or Ctrl-C, and returns the exit status. A second signal ends the process at once.
func RunUntilSignal(run func(context.Context) error) int {
	defer klog.Flush()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	if err := run(ctx); err != nil {
		klog.ErrorS(err, "Stopping")
		return ExitFailed
	}
	klog.InfoS("Stopping on a signal")
	return ExitOK
}
