package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/prompt"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/scaffold"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	initName    = "init"
	initSummary = "Write the Secret, class and MachineDeployment of a pool, from what the tenant has in VCD."
)

// runInit does not go through package console, whose timeout and notices would interrupt a person who is thinking.
func runInit(ctx context.Context, args []string, streams genericiooptions.IOStreams, vcd *spi.Pool) int {
	o, err := parseInit(args, streams.Out)
	if errors.Is(err, pflag.ErrHelp) {
		return console.ExitOK
	} else if err != nil {
		fmt.Fprintf(streams.ErrOut, "%s: %v (see init --help)\n", programName, err)
		return console.ExitBadInput
	}

	plan, err := interview(ctx, o, streams, vcd)
	if err != nil {
		fmt.Fprintf(streams.ErrOut, "%s: %v; nothing was written\n", programName, err)
		for _, ofVCD := range []error{spi.ErrUnavailable, spi.ErrUnauthenticated, spi.ErrForbidden, spi.ErrRejected, context.DeadlineExceeded} {
			if errors.Is(err, ofVCD) {
				return console.ExitFailed
			}
		}
		return console.ExitBadInput
	}

	// The check reads the very text that is written. It comes first, so that Ctrl-C leaves no file even now.
	streams.In = strings.NewReader(plan.Manifest())
	status := program(vcd).Run(ctx, []string{"check", "-f", "-", "--timeout", o.timeout.String()}, streams)
	if err := plan.Write(); err != nil {
		fmt.Fprintf(streams.ErrOut, "%s: %v\n", programName, err)
		return console.ExitBadInput
	}
	writeNextSteps(streams.Out, plan, status == console.ExitOK)
	return status
}

func interview(ctx context.Context, o *initOptions, streams genericiooptions.IOStreams, vcd *spi.Pool) (*scaffold.Plan, error) {
	var person scaffold.Person
	if terminal, isTerminal := prompt.Open(streams.In, streams.ErrOut); isTerminal && !o.noInput {
		person = terminal
	} else if o.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	return scaffold.Interview(ctx, vcd, o.Answers, person)
}

func writeNextSteps(out io.Writer, plan *scaffold.Plan, passed bool) {
	file := shellWord(plan.File)
	fmt.Fprintf(out, "\nWrote %s. It holds the credentials, so keep it out of version control.\n", file)
	if !passed {
		fmt.Fprintf(out, "It has not passed the check. Mend what has failed, and then run:\n  %s check -f %s\n", programName, file)
		return
	}
	fmt.Fprintf(out, nextSteps, plan.Namespace, file)
}

const nextSteps = `Next, install the controller in namespace %[1]s as docs/install.md says, and run:
  kubectl apply -f %[2]s
  kubectl get machines -n %[1]s --watch
If a Machine does not become Running, ask why:
  machine-controller explain MACHINE -n %[1]s
`

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes a path if a shell would need that, so that the next steps can be copied.
func shellWord(path string) string {
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
