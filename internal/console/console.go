// Package console runs the subcommands of every program in one way: with the same
// exit statuses, --output and --timeout, and with a word about what they are waiting for.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"
)

// These are the exit statuses.
const (
	ExitOK = iota
	// ExitFailed means that a check has failed, or that VCD could not be read.
	ExitFailed
	// ExitBadInput means that the command line is wrong, or that the files or the cluster could not be read.
	ExitBadInput
)

// Program is a program's set of subcommands.
type Program struct {
	Name     string
	Commands []Command
}

// Command is one subcommand.
type Command struct {
	Name, Summary string
	// Define adds the command's own flags, beside --output and --timeout. It returns its help, and what to do once they are parsed.
	Define func(flags *pflag.FlagSet) (help string, load Load)
}

// Load reads a command's input, given the arguments that are no flags, and returns the work to do with it.
type Load func(ctx context.Context, args []string, stdin io.Reader, progress *Progress) (Work, error)

// Work asks VCD. If it runs out of time, it returns what it has found so far.
type Work func(ctx context.Context) Report

// Summary lists the commands, for the program's help.
func (p Program) Summary() string {
	width := 0
	for _, c := range p.Commands {
		width = max(width, len(c.Name))
	}
	var text strings.Builder
	for _, c := range p.Commands {
		fmt.Fprintf(&text, "  %-*s  %s\n", width, c.Name, c.Summary)
	}
	return text.String()
}

// Run runs the command that args begin with, and returns the exit status.
func (p Program) Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	status, err := p.run(ctx, args, streams)
	if err != nil {
		fmt.Fprintf(streams.ErrOut, "%s: %v\n", p.Name, err)
	}
	return status
}

// run returns no error for a failure that the command's report already shows.
func (p Program) run(ctx context.Context, args []string, streams genericiooptions.IOStreams) (status int, _ error) {
	i := slices.IndexFunc(p.Commands, func(c Command) bool { return c.Name == args[0] })
	if i < 0 {
		return ExitBadInput, fmt.Errorf("there is no command %q; the commands are\n%s", args[0], strings.TrimRight(p.Summary(), "\n"))
	}
	call, err := p.Commands[i].parse(args[1:], streams.Out)
	if errors.Is(err, pflag.ErrHelp) {
		return ExitOK, nil
	}
	if err != nil {
		return ExitBadInput, fmt.Errorf("%w (see %s --help)", err, args[0])
	}

	// The log lines of the packages behind a command are meant for a controller's log, and would only clutter a report.
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer cancel()
	if call.timeout != 0 {
		ctx, cancel = context.WithTimeoutCause(ctx, call.timeout, fmt.Errorf("--timeout of %s has passed", call.timeout))
		defer cancel()
	}
	progress := &Progress{program: p.Name, out: streams.ErrOut, started: time.Now()}

	var (
		work    Work
		loadErr error
	)
	if _, err := progress.run(ctx, func() { work, loadErr = call.load(ctx, call.args, streams.In, progress) }); err != nil {
		return ExitBadInput, err
	}
	if loadErr != nil {
		return ExitBadInput, loadErr
	}

	// A command that runs out of time may still return a partial report, which is printed before the error.
	var result Report
	progress.WaitFor(ctx, "the input to be checked")
	returned, timeoutErr := progress.run(ctx, func() { result = work(ctx) })
	if !returned {
		return ExitFailed, timeoutErr
	}
	if err := write(result, call.output, streams.Out); err != nil {
		return ExitBadInput, err
	}
	if timeoutErr != nil || result.Failed() {
		return ExitFailed, timeoutErr
	}
	return ExitOK, nil
}

// invocation is a command with its parsed command line.
type invocation struct {
	load    Load
	args    []string
	output  string
	timeout time.Duration
}

// parse reads the command line. For --help it prints the usage, and returns pflag.ErrHelp.
func (c Command) parse(args []string, out io.Writer) (call invocation, _ error) {
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	flags.StringVarP(&call.output, "output", "o", "table", "table or json.")
	flags.DurationVar(&call.timeout, "timeout", 5*time.Minute, "How long the whole command may take. 0 is no limit.")
	help, load := c.Define(flags)
	flags.SetOutput(io.Discard)
	flags.Usage = func() { fmt.Fprint(out, help) }
	if err := flags.Parse(args); err != nil {
		return call, err
	}
	call.load, call.args, call.output = load, flags.Args(), strings.ToLower(call.output)
	if call.output != "table" && call.output != "json" {
		return call, fmt.Errorf("--output must be table or json, not %q", call.output)
	}
	return call, nil
}
