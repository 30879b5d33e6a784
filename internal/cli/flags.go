package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// options holds the arguments and flags of a command.
type options struct {
	classes []string
	files   []string
	output  string
	offline bool
	timeout time.Duration
	kube    *genericclioptions.ConfigFlags
}

// parse reads the command line. For --help it prints the usage, and returns pflag.ErrHelp.
func (c command) parse(args []string, help io.Writer) (*options, error) {
	o := &options{kube: genericclioptions.NewConfigFlags(false)}
	own := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	own.StringArrayVarP(&o.files, "filename", "f", nil, "A file or folder of manifests, or - for standard input. May be repeated.")
	own.StringVarP(&o.output, "output", "o", "table", "table or json.")
	own.DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long the whole command may take. 0 is no limit.")
	if c.name == "check" {
		own.BoolVar(&o.offline, "offline", false, "Check only what can be without VCD. The Secret may then be left out.")
	}
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	o.kube.CacheDir = nil // This leaves out --cache-dir, since the commands cache nothing.
	o.kube.AddFlags(kubectl)

	all := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	all.AddFlagSet(own)
	all.AddFlagSet(kubectl)
	all.SetOutput(io.Discard)
	all.Usage = func() { fmt.Fprintf(help, usage, c.summary, c.name, own.FlagUsages(), kubectl.FlagUsages()) }
	if err := all.Parse(args); err != nil {
		return nil, err
	}
	o.classes, o.output = all.Args(), strings.ToLower(o.output)
	if o.output != "table" && o.output != "json" {
		return nil, fmt.Errorf("--output must be table or json, not %q", o.output)
	}
	return o, nil
}

const usage = `%s It changes nothing.

Usage:
  machine-controller %s [CLASS...] [-f FILE]... [flags]

Without -f it reads the namespace of the seed that kubectl would. With -f it reads only the files,
unless --kubeconfig or --context is given too; the cluster then supplies what they lack.
The exit status is 0 if all is well, 1 after a failure, and 2 for input that cannot be used.

Flags:
%s
kubectl's flags:
%s`
