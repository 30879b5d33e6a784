package programs_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/programs"
)

// fetcher stands in for a program that downloads. It notes its call, and fills a folder below the
// one that it was given with programs that hold its name. Like setup-envtest, it protects that folder.
const fetcher = `#!/bin/sh
PATH=/usr/bin:/bin
name=$(basename "$0")
echo "$name $*" >>"$HOME/calls"
while [ "$1" != --prefix ] && [ "$1" != --bin-dir ]; do shift; done
mkdir -p "$2/bin"
for program in etcd kube-apiserver kubectl; do
  printf %s "$name" >"$2/bin/$program"
  chmod 555 "$2/bin/$program"
  if [ -e "$HOME/broken" ]; then echo "the line dropped" >&2; exit 1; fi
done
chmod 555 "$2/bin"
echo "$2/bin"
`

var _ = Describe("Finding etcd, kube-apiserver and kubectl", func() {
	var home string
	BeforeEach(func() {
		home = GinkgoT().TempDir()
		GinkgoT().Setenv("HOME", home)
		GinkgoT().Setenv("XDG_CACHE_HOME", filepath.Join(home, "cache"))
		GinkgoT().Setenv("PATH", home)
		GinkgoT().Setenv("KUBEBUILDER_ASSETS", "")
	})
	install := func(names ...string) {
		for _, name := range names {
			Expect(os.WriteFile(filepath.Join(home, name), []byte(fetcher), 0o700)).To(Succeed())
		}
	}
	calls := func() []string {
		content, _ := os.ReadFile(filepath.Join(home, "calls"))
		return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	}

	DescribeTable("fetches with the first program that is at hand, and says so",
		func(ctx context.Context, atHand []string, call string) {
			install(atHand...)
			var progress strings.Builder

			found, err := programs.FindKubernetes(ctx, &progress)

			Expect(err).NotTo(HaveOccurred())
			Expect(calls()).To(ConsistOf(MatchRegexp(call)))
			for _, path := range []string{found.Etcd(), found.APIServer(), found.Kubectl()} {
				Expect(os.ReadFile(path)).To(BeEquivalentTo(atHand[0]))
			}
			Expect(progress.String()).To(And(HavePrefix("Fetching"), ContainSubstring(string(found))))
		},
		Entry("micromamba", []string{"micromamba", "setup-envtest", "go"}, `^micromamba create .* conda-forge kubernetes-server=1.34.3`),
		Entry("setup-envtest", []string{"setup-envtest", "go"}, `^setup-envtest use 1.34.x`),
		Entry("go", []string{"go"}, `^go run \S+/setup-envtest@v\S+ use 1.34.x`),
	)

	It("fetches once, however many ask at a time or later", func(ctx context.Context) {
		install("micromamba")
		find := func() error { _, err := programs.FindKubernetes(ctx, io.Discard); return err }
		var askers errgroup.Group
		for range 8 {
			askers.Go(find)
		}
		Expect(askers.Wait()).To(Succeed())
		Expect(find()).To(Succeed())
		Expect(calls()).To(HaveLen(1))
	})

	It("reports a download that broke off, and does not take it for a whole one", func(ctx context.Context) {
		install("micromamba", "broken")
		Expect(programs.FindKubernetes(ctx, io.Discard)).Error().To(MatchError(ContainSubstring("the line dropped")))

		Expect(os.Remove(filepath.Join(home, "broken"))).To(Succeed())
		Expect(programs.FindKubernetes(ctx, io.Discard)).Error().NotTo(HaveOccurred())
		Expect(calls()).To(HaveLen(2))
	})

	It("prefers KUBEBUILDER_ASSETS to the cache, and says what that lacks", func(ctx context.Context) {
		install("micromamba", "etcd", "kubectl")
		Expect(programs.FindKubernetes(ctx, io.Discard)).Error().NotTo(HaveOccurred())
		GinkgoT().Setenv("KUBEBUILDER_ASSETS", home)
		Expect(programs.FindKubernetes(ctx, io.Discard)).Error().To(MatchError(ContainSubstring(filepath.Join(home, "kube-apiserver"))))

		install("kube-apiserver")
		Expect(programs.FindKubernetes(ctx, io.Discard)).To(BeEquivalentTo(home))
	})
})
