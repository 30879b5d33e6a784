package cli_test

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cli"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestCLI(t *testing.T) {
	virtual.RunSpecs(t, "Commands")
}

type outcome struct {
	Status      int
	Out, Errors string
}

func run(ctx context.Context, stdin io.Reader, args ...string) outcome {
	out, errs := gbytes.NewBuffer(), gbytes.NewBuffer()
	status := cli.Run(ctx, args, genericiooptions.IOStreams{In: stdin, Out: out, ErrOut: errs})
	return outcome{status, string(out.Contents()), string(errs.Contents())}
}

// samples returns files of the folder kubernetes as one text, after replacing some of it.
func samples(names []string, replacements ...string) string {
	GinkgoHelper()
	var text string
	for _, name := range names {
		content, err := os.ReadFile("../../kubernetes/" + name + ".yaml")
		Expect(err).NotTo(HaveOccurred())
		text += string(content) + "\n---\n"
	}
	return strings.NewReplacer(replacements...).Replace(text)
}

var allSamples = []string{"machine-class", "secret", "machine-deployment", "machine"}

// checkEdited checks the samples without VCD, after replacing some of their text.
func checkEdited(ctx context.Context, replacements ...string) outcome {
	GinkgoHelper()
	return run(ctx, strings.NewReader(samples(allSamples, replacements...)), "check", "--offline", "-f", "-")
}
