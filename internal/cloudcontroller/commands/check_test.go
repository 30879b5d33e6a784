package commands_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/commands"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func TestCommands(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cloud controller's commands")
}

type outcome struct {
	Status      int
	Out, Errors string
}

func run(ctx context.Context, args ...string) outcome {
	out, errs := gbytes.NewBuffer(), gbytes.NewBuffer()
	status := commands.Run(ctx, args, genericiooptions.IOStreams{Out: out, ErrOut: errs})
	return outcome{status, string(out.Contents()), string(errs.Contents())}
}

var _ = Describe("check", func() {
	var (
		sim    *vcdsim.Simulator
		folder string
	)
	write := func(name, content string) {
		Expect(os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600)).To(Succeed())
	}
	check := func(ctx context.Context, settings string, flags ...string) outcome {
		write(".config", "apiVersion: vcd.gardener.cloud/v1alpha1\nkind: CloudControllerConfig\nnamespace: nodes\ncluster: dev\n"+settings)
		return run(ctx, append([]string{"check", "--cloud-config", filepath.Join(folder, ".config"), "--vcd-credentials", folder}, flags...)...)
	}

	BeforeEach(func() {
		sim, folder = vcdsim.New(vcdsim.Config{Speed: math.Inf(1)}), GinkgoT().TempDir()
		server, err := sim.Serve()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() {
			sim.CutStalled()
			server.Close()
			sim.Close()
			Expect(sim.Violations()).To(BeEmpty())
		})
		for key, value := range map[string]string{"url": server.URL, "caBundle": string(server.CAPEM), "org": vcdsim.Org, "vdc": vcdsim.VDC, "username": vcdsim.User, "password": vcdsim.Password} {
			write(key, value)
		}
		Expect(sim.AddVM(vcdsim.VM{Name: "control-plane"})).Error().NotTo(HaveOccurred())
	})

	It("passes what the controller can work with", func(ctx context.Context) {
		o := check(ctx, "vApps: [control-plane]\nloadBalancers: {network: nodes}", "-o", "json")
		var report struct {
			Result   finding.Result
			Findings []finding.Finding
		}
		Expect(json.Unmarshal([]byte(o.Out), &report)).To(Succeed())
		Expect(o.Status).To(BeZero())
		Expect(report.Result).To(Equal(finding.Pass))
		var checks []string
		for _, f := range report.Findings {
			checks = append(checks, f.Check)
		}
		Expect(checks).To(HaveExactElements("config", "secret", "tls", "api version", "login", "vdc", "vapp",
			"gateway", "load balancer", "engine group", "public address", "firewall", "gateway rights"))
	})

	DescribeTable("names what is wrong, and what to do", func(ctx context.Context, settings, key, value string, status int, row string) {
		if key != "" {
			write(key, value)
		}
		Expect(check(ctx, settings)).To(And(HaveField("Status", status), HaveField("Out", MatchRegexp(row+`.*\n +To do: `))))
	},
		Entry("in the file", "regoin: a", "", "", 1, `FAIL +config .*line 5.*"region"`),
		Entry("in the Secret", "", "password", "", 1, `FAIL +secret .*password`),
		Entry("with a certificate that is not trusted", "", "caBundle", "", 1, `FAIL +tls .*certificate`),
		Entry("with the login", "", "password", "wrong", 1, `FAIL +login`),
		Entry("with a VDC", "vdcs: [{name: wrokers}]", "", "", 1, `FAIL +vdc .*the choices are "workers"`),
		Entry("with a VDC that shows no VM", "vdcs: [{name: workers-b}]", "", "", 0, `WARN +vdc`),
		Entry("with the gateway", "loadBalancers: {edgeGateway: gone}", "", "", 1, `FAIL +gateway .*"gone"`),
		Entry("with a setting of the load balancers", "loadBalancers: {network: nodes, serviceEngineGroup: gone}", "", "", 1, `FAIL +engine group .*"gone"`),
		Entry("with the type of the record's entity", "record: {definedEntity: true}", "", "", 0, `WARN +record .*provider must install it`),
		Entry("with a vApp", "vApps: [gone]", "", "", 0, `WARN +vapp .*"gone"`),
	)

	It("asks nothing of VCD offline", func(ctx context.Context) {
		Expect(check(ctx, "", "--offline")).To(And(HaveField("Status", 0), HaveField("Out", ContainSubstring("nodes/dev, without load balancers"))))
		Expect(sim.Stats().Requests).To(BeZero())
	})

	It("says what it waits for, and shows what it has found by --timeout", func(ctx context.Context) {
		Expect(sim.AddFault(vcdsim.Fault{Path: "type=vm", Effect: vcdsim.Stall})).To(Succeed())
		o := check(ctx, "", "--timeout=2500ms")
		Expect(o.Status).To(Equal(1))
		Expect(o.Errors).To(And(HavePrefix("cloud-controller: waiting for VCD at https://"), ContainSubstring("--timeout of 2.5s has passed while waiting for VCD at")))
		Expect(o.Out).To(MatchRegexp(`PASS +login`))
	})

	It("has a sibling, remove-record, which deletes the record of this cluster and not that of a twin", func(ctx context.Context) {
		Expect(check(ctx, "").Status).To(BeZero())
		apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if !strings.HasSuffix(r.URL.Path, "/vcd-cluster-identity") {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Secret", "metadata": {"uid": "aaaa"}}`)
		}))
		DeferCleanup(apiServer.Close)
		write(".kubeconfig", `{clusters: [{name: c, cluster: {server: "`+apiServer.URL+`"}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`)

		vcd, err := spi.NewPool(ctx, spi.Options{Transport: sim.Transport()}).Client(spi.Credentials{URL: "https://vcd.example.com", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password})
		Expect(err).NotTo(HaveOccurred())
		vdc, err := vcd.VDC(ctx, vcdsim.VDC)
		Expect(err).NotTo(HaveOccurred())
		for _, id := range []string{"aaaa", "bbbb"} {
			record := clusterrecord.Record{VCD: vcd, VDCID: vdc.ID, Owner: owner.Owner{Namespace: "nodes", Cluster: "dev", Self: identity.Identity{ID: id}}}
			Expect(record.Write(ctx, clusterrecord.Content{})).To(Succeed())
		}

		remove := func() outcome {
			return run(ctx, "remove-record", "--cloud-config", filepath.Join(folder, ".config"), "--vcd-credentials", folder, "--kubeconfig", filepath.Join(folder, ".kubeconfig"))
		}
		Expect(remove()).To(And(HaveField("Status", 0), HaveField("Out", HavePrefix(`Deleted vApp "dev-record-`))))
		Expect(remove()).To(And(HaveField("Status", 0), HaveField("Out", HavePrefix("This cluster has no record"))))
		Expect(sim.VApps()).To(ConsistOf(HaveField("Name", "control-plane"), HaveField("Description", ContainSubstring("id=bbbb"))))

		apiServer.Close()
		Expect(remove()).To(And(HaveField("Status", 1), HaveField("Out", ContainSubstring("read the cluster's identity"))))
	})

	It("refuses a command line that it cannot use", func(ctx context.Context) {
		for _, args := range [][]string{{"check"}, {"check", "config.yaml"}, {"chekc"}, {"remove-record"}, {"check", "--cloud-config=a", "-o", "yaml"}} {
			Expect(run(ctx, args...)).To(And(HaveField("Status", 2), HaveField("Errors", HavePrefix("cloud-controller: "))), "%q", args)
		}
	})
})
