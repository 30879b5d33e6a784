package cli_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cli"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

var _ = Describe("A command says what it waits for, and ends at --timeout", func() {
	It("on an open, empty standard input", func() {
		virtual.Run(func(ctx context.Context) {
			stdin, typist := io.Pipe()
			defer typist.Close()
			Expect(run(ctx, stdin, "check", "--offline", "-f", "-", "--timeout=20500ms")).To(Equal(outcome{Status: 2, Errors: "" +
				"machine-controller: waiting for the end of standard input (1s so far)\n" +
				"machine-controller: waiting for the end of standard input (16s so far)\n" +
				"machine-controller: --timeout of 20.5s has passed while waiting for the end of standard input\n"}))
		})
	})

	Context("on a server that never answers", func() {
		var address string
		BeforeEach(func() {
			released := make(chan struct{})
			server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-released }))
			DeferCleanup(server.Close)
			DeferCleanup(func() { close(released) })
			address = server.URL
		})

		DescribeTable("as VCD", func(ctx context.Context, command string) {
			files := samples(allSamples, "https://vcd.example.com", address, "# insecure:", "insecure:")
			o := run(ctx, strings.NewReader(files), command, "-f", "-", "--timeout=2s")
			Expect(o.Status).To(Equal(1))
			Expect(o.Errors).To(ContainSubstring("--timeout of 2s has passed while waiting for VCD at " + address))
		}, Entry(nil, "check"), Entry(nil, "vms"), Entry(nil, "capacity"))

		It("as the API server", func(ctx context.Context) {
			kubeconfig := filepath.Join(GinkgoT().TempDir(), "config")
			Expect(os.WriteFile(kubeconfig, nil, 0o600)).To(Succeed())
			o := run(ctx, nil, "vms", "--kubeconfig", kubeconfig, "--server", address, "--token=none", "--insecure-skip-tls-verify", "--timeout=2s")
			Expect(o.Status).To(Equal(2))
			Expect(o.Errors).To(ContainSubstring("--timeout of 2s has passed while waiting for the API server at " + address))
		})
	})

	It("but says nothing when it need not wait, and takes 0 for no limit", func() {
		virtual.Run(func(ctx context.Context) {
			o := run(ctx, strings.NewReader(samples(allSamples)), "check", "--offline", "-f", "-", "--timeout=0")
			Expect(o).To(And(HaveField("Status", 0), HaveField("Errors", "")))
		})
	})
})

// BenchmarkCheck shows how the time of check grows with its input.
func BenchmarkCheck(b *testing.B) {
	RegisterTestingT(b)
	for _, machines := range []int{1_000, 10_000, 100_000} {
		var text strings.Builder
		for i := range machines {
			if i%100 == 0 {
				text.WriteString(samples([]string{"machine-class", "machine-deployment"}, "vcd-small", fmt.Sprint("class-", i/100), "name: workers", fmt.Sprint("name: pool-", i/100)))
			}
			fmt.Fprintf(&text, "kind: Machine\nmetadata: {name: machine-%d, namespace: shoot--dev--vcd}\nspec: {class: {kind: MachineClass, name: class-%d}}\n---\n", i, i/100)
		}
		b.Run(fmt.Sprint(machines, "-machines"), func(b *testing.B) {
			for b.Loop() {
				streams := genericiooptions.IOStreams{In: strings.NewReader(text.String()), Out: io.Discard, ErrOut: io.Discard}
				Expect(cli.Run(b.Context(), []string{"check", "--offline", "-f", "-"}, streams)).To(BeZero())
			}
		})
	}
}
