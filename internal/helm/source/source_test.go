package source_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/chartfile"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/source"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestSource(t *testing.T) { virtual.RunSpecs(t, "Sources of charts") }

// The specs of package helm cover redirects, token services and limits, through a whole install.
var _ = DescribeTableSubtree("A source", func(addressOf func(*charts.Server) string) {
	var from source.Source

	BeforeEach(func() {
		server, err := charts.Serve(charts.Options{Username: "user", Password: "hush", TLS: true})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		from = source.Source{Repository: addressOf(server), Version: charts.Version, Username: "user", Password: "hush", CABundle: server.CAPEM}
	})

	It("delivers the wanted version", func(ctx context.Context) {
		from.Version = charts.NextVersion
		archive, err := from.Fetch(ctx, charts.Operator)
		Expect(err).NotTo(HaveOccurred())
		Expect(chartfile.Load(archive, charts.Operator, "")).To(HaveField("Metadata.Version", charts.NextVersion))
	})

	It("names itself in an error, but not its password", func(ctx context.Context) {
		address := from.Repository
		from.Repository, from.Username, from.Password = strings.Replace(address, "://", "://user:wrong-hush@", 1), "", ""
		Expect(from.Fetch(ctx, charts.Operator)).Error().To(MatchError(And(ContainSubstring(address), Not(ContainSubstring("hush")))))
	})
},
	Entry("that is a chart repository", func(s *charts.Server) string { return s.RepositoryURL }),
	Entry("that is an OCI registry", func(s *charts.Server) string { return s.RegistryURL }),
)

var _ = It("A local archive is used instead of the repository", func(ctx context.Context) {
	path := filepath.Join(GinkgoT().TempDir(), "chart.tgz")
	Expect(os.WriteFile(path, []byte("content"), 0o600)).To(Succeed())
	Expect(source.Source{Archive: path, Repository: "not an address"}.Fetch(ctx, "any")).To(BeEquivalentTo("content"))
})
