package clusterrecord_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/drivertest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/faultmatrix"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/kubernetes"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func TestClusterRecord(t *testing.T) { virtual.RunSpecs(t, "Cluster record") }

var (
	us   = owner.Owner{Namespace: "shoot", Cluster: "dev", Self: identity.Identity{ID: "aaaa"}}
	twin = owner.Owner{Namespace: "shoot", Cluster: "dev", Self: identity.Identity{ID: "bbbb"}}
)

func running() clusterrecord.Content {
	return clusterrecord.Content{Cluster: &clusterrecord.Cluster{
		KubernetesVersion: "v1.34.3",
		Pools:             []clusterrecord.Pool{{Name: "gpu", Nodes: 1}, {Name: "small", Nodes: 3}},
		Networks:          []string{"nodes"},
		LoadBalancers:     []clusterrecord.LoadBalancer{{For: "Service shop/web", Address: "203.0.113.3", Ports: []string{"80/TCP", "443/TCP"}}, {For: "Service shop/new"}},
		LatestError:       &clusterrecord.Error{Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Object: "Service shop/new", Message: "no address is free"},
	}}
}

var network = clusterrecord.Content{Infrastructure: &clusterrecord.Infrastructure{Network: "dev", CIDR: "10.40.0.0/22", EdgeGateway: "acme-edge", EgressAddress: "203.0.113.4"}}

type world struct {
	*vcdsim.Simulator
	ctx context.Context
}

func run(switches vcdsim.Switches, body func(world)) {
	GinkgoHelper()
	drivertest.WithVCD(vcdsim.Config{Switches: switches}, func(ctx context.Context, sim *vcdsim.Simulator) { body(world{sim, ctx}) })
}

func it(text string, body func(world)) bool {
	return It(text, Offset(1), func() { run(vcdsim.Switches{}, body) })
}

// record returns that of a program which has just started.
func (w world) record(o owner.Owner) clusterrecord.Record {
	return w.recordThrough(w.ctx, w.Transport(), o, drivertest.Must(w.client(w.ctx, w.Transport()).VDC(w.ctx, vcdsim.VDC)).ID)
}

func (w world) recordThrough(ctx context.Context, transport http.RoundTripper, o owner.Owner, vdcID string) clusterrecord.Record {
	return clusterrecord.Record{VCD: w.client(ctx, transport), Owner: o, VDCID: vdcID}
}

func (w world) client(ctx context.Context, transport http.RoundTripper) *spi.Client {
	credentials := spi.Credentials{URL: "https://vcd.example.com", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password}
	return drivertest.Must(spi.NewPool(ctx, spi.Options{Transport: transport}).Client(credentials))
}

// withEntity installs the type that the project ships, and returns a record that uses it.
func (w world) withEntity(o owner.Owner) clusterrecord.Record {
	Expect(w.InstallEntityType(drivertest.Must(kubernetes.Files.ReadFile("cluster-entity-type.json")))).To(Succeed())
	r := w.record(o)
	r.AsEntity = true
	return r
}

func (w world) metadata() map[string]string {
	GinkgoHelper()
	Expect(w.VApps()).To(HaveLen(1))
	return w.VApps()[0].Metadata
}

func (w world) changes() (count int) {
	for route, requests := range w.Stats().ByRoute {
		if !strings.HasPrefix(route, "GET") && !strings.Contains(route, "sessions") {
			count += requests
		}
	}
	return count
}

var _ = Describe("The record as metadata", func() {
	it("shows what both writers know, on one empty vApp", func(w world) {
		Expect(w.record(us).Write(w.ctx, network)).To(Succeed())
		Expect(w.record(us).Write(w.ctx, running())).To(Succeed())
		Expect(w.metadata()).To(Equal(map[string]string{
			"vcd.gardener.cloud/cluster":            "shoot/dev",
			"vcd.gardener.cloud/kubernetes-version": "v1.34.3",
			"vcd.gardener.cloud/pools":              "gpu: 1 node; small: 3 nodes",
			"vcd.gardener.cloud/networks":           "nodes",
			"vcd.gardener.cloud/load-balancers":     "Service shop/web: 203.0.113.3 80/TCP, 443/TCP; Service shop/new: no address yet",
			"vcd.gardener.cloud/latest-error":       "2026-01-02T03:04:05Z Service shop/new: no address is free",
			"vcd.gardener.cloud/infrastructure":     "network dev (10.40.0.0/22) on edge gateway acme-edge, egress from 203.0.113.4",
		}))
		Expect(w.VApps()[0].Description).To(Equal(`vcd.gardener.cloud/v1 owner="shoot/dev" id=aaaa use=record`))
		Expect(w.VApps()[0].Networks).To(BeEmpty())
	})

	it("says that a list has become empty, and keeps the latest error over a restart", func(w world) {
		Expect(w.record(us).Write(w.ctx, running())).To(Succeed())
		Expect(w.record(us).Write(w.ctx, clusterrecord.Content{Cluster: &clusterrecord.Cluster{KubernetesVersion: "v1.35.0"}})).To(Succeed())
		Expect(w.metadata()).To(HaveKeyWithValue("vcd.gardener.cloud/load-balancers", "none"))
		Expect(w.metadata()).To(HaveKeyWithValue("vcd.gardener.cloud/latest-error", ContainSubstring("no address is free")))
	})

	it("fits VCD's limit with thousands of load balancers", func(w world) {
		content := running()
		for i := range 5000 {
			content.Cluster.LoadBalancers = append(content.Cluster.LoadBalancers, clusterrecord.LoadBalancer{For: fmt.Sprint("Service shop/web-", i), Address: "203.0.113.3"})
		}
		Expect(w.record(us).Write(w.ctx, content)).To(Succeed())
		Expect(w.metadata()).To(HaveKeyWithValue("vcd.gardener.cloud/load-balancers", MatchRegexp(`; and \d{4} more$`)))
	})

	it("keeps apart from a twin's, and is found under another name of the cluster", func(w world) {
		Expect(w.record(us).Write(w.ctx, running())).To(Succeed())
		before := w.VApps()
		Expect(w.record(twin).Write(w.ctx, network)).To(Succeed())
		Expect(w.record(twin).Delete(w.ctx)).To(Succeed())
		Expect(w.VApps()).To(Equal(before))

		renamed := us
		renamed.Cluster = "prod"
		Expect(w.record(renamed).Write(w.ctx, running())).To(Succeed())
		Expect(w.metadata()).To(HaveKeyWithValue("vcd.gardener.cloud/cluster", "shoot/prod"))
	})

	it("is deleted by the owner of a unique name, who does not know the cluster's ID", func(w world) {
		Expect(w.record(us).Write(w.ctx, running())).To(Succeed())
		Expect(w.record(owner.Owner{Namespace: "shoot", Cluster: "dev", UniqueName: true}).Delete(w.ctx)).To(Succeed())
		Expect(w.VApps()).To(BeEmpty())
	})

	it("leaves alone somebody's vApp that has its name", func(w world) {
		Expect(w.AddVM(vcdsim.VM{Name: "theirs", VApp: "dev-record-" + us.Suffix()})).Error().NotTo(HaveOccurred())
		Expect(w.record(us).Write(w.ctx, running())).To(MatchError(ContainSubstring("a vApp without this cluster's mark has its name")))
		Expect(w.record(us).Delete(w.ctx)).To(Succeed())
		Expect(w.metadata()).To(BeEmpty())
	})

	it("is not deleted with a VM that somebody has put into its vApp", func(w world) {
		Expect(w.record(us).Write(w.ctx, running())).To(Succeed())
		Expect(w.AddVM(vcdsim.VM{Name: "theirs", VApp: w.VApps()[0].Name})).Error().NotTo(HaveOccurred())
		Expect(w.record(us).Delete(w.ctx)).To(MatchError(ContainSubstring(`somebody has put the VM "theirs" into it`)))
		Expect(w.VMs()).To(HaveLen(1))
	})

	DescribeTable("outlives a capped storage lease",
		func(switches vcdsim.Switches) {
			run(switches, func(w world) {
				w.SetMaxStorageLease(24 * time.Hour)
				r := w.record(us)
				Expect(r.Write(w.ctx, network)).To(Succeed())
				for range 12 {
					time.Sleep(6 * time.Hour)
					Expect(r.Write(w.ctx, running())).To(Succeed())
				}
				Expect(w.metadata()).To(HaveKey("vcd.gardener.cloud/infrastructure"))
			})
		},
		Entry("that runs for an empty vApp", vcdsim.Switches{DeleteExpired: true}),
		Entry("that VCD refuses to lift", vcdsim.Switches{DeleteExpired: true, RefuseLongLease: true}),
		Entry("that does not run for an empty vApp", vcdsim.Switches{DeleteExpired: true, EmptyVAppsDoNotExpire: true}),
	)
})

var _ = Describe("The record as a defined entity", func() {
	DescribeTable("fits the shipped type, holds both writers' parts, and is not written again at rest",
		func(switches vcdsim.Switches) {
			run(switches, func(w world) {
				r := w.withEntity(us)
				Expect(r.Write(w.ctx, network)).To(Succeed())
				Expect(r.Write(w.ctx, running())).To(Succeed())
				Expect(w.Entities()).To(ConsistOf(And(HaveField("State", "RESOLVED"), HaveField("Document", MatchJSON(`{
					"mark": "vcd.gardener.cloud/v1 owner=\"shoot/dev\" id=aaaa use=record",
					"infrastructure": {"network": "dev", "cidr": "10.40.0.0/22", "edgeGateway": "acme-edge", "egressAddress": "203.0.113.4"},
					"cluster": {
						"kubernetesVersion": "v1.34.3", "pools": [{"name": "gpu", "nodes": 1}, {"name": "small", "nodes": 3}], "networks": ["nodes"],
						"loadBalancers": [{"for": "Service shop/web", "address": "203.0.113.3", "ports": ["80/TCP", "443/TCP"]}, {"for": "Service shop/new"}],
						"latestError": {"time": "2026-01-02T03:04:05Z", "object": "Service shop/new", "message": "no address is free"}
					}}`)))))

				before, restarted := w.changes(), running()
				restarted.Cluster.LatestError = nil
				Expect(r.Write(w.ctx, restarted)).To(Succeed())
				Expect(w.changes()).To(Equal(before))

				Expect(r.Find(w.ctx)).To(HaveExactElements(HaveField("ID", w.VApps()[0].ID), HaveField("ID", w.Entities()[0].ID)))
				Expect(w.record(us).Delete(w.ctx)).To(Succeed())
				Expect(w.Entities()).To(BeEmpty())
				Expect(w.VApps()).To(BeEmpty())
			})
		},
		Entry("by default", vcdsim.Switches{}),
		Entry("where a change needs an ETag", vcdsim.Switches{EntityNeedsETag: true}),
		Entry("on VCD 10.4.0", vcdsim.Switches{APIVersion: "37.0"}),
	)

	it("keeps what somebody else saves between its read and its write", func(w world) {
		r := w.withEntity(us)
		Expect(r.Write(w.ctx, network)).To(Succeed())
		edited := false
		interfering := roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPut && !edited {
				edited = true
				w.EditEntities(func(old json.RawMessage) json.RawMessage { return append([]byte(`{"note":"mine",`), old[1:]...) })
			}
			return w.Transport().RoundTrip(req)
		})
		r.VCD = w.client(w.ctx, interfering)
		Expect(r.Write(w.ctx, running())).To(Succeed())
		Expect(string(w.Entities()[0].Document)).To(And(ContainSubstring(`"note":"mine"`), ContainSubstring("v1.34.3")))
	})

	It("becomes one again after a lagging list has made it two", func() {
		run(vcdsim.Switches{Gateway: vcdsim.GatewaySwitches{ListLag: time.Minute}}, func(w world) {
			r := w.withEntity(us)
			Expect(r.Write(w.ctx, running())).To(Succeed())
			Expect(r.Write(w.ctx, running())).To(Succeed())
			Expect(w.Entities()).To(HaveLen(2))
			time.Sleep(time.Minute)
			Expect(r.Write(w.ctx, running())).To(Succeed())
			Expect(w.Entities()).To(HaveLen(1))
		})
	})

	it("leaves a twin's entity alone", func(w world) {
		r := w.withEntity(us)
		Expect(r.Write(w.ctx, running())).To(Succeed())
		before := w.Entities()
		r.Owner = twin
		Expect(r.Write(w.ctx, network)).To(Succeed())
		Expect(r.Delete(w.ctx)).To(Succeed())
		Expect(w.Entities()).To(Equal(before))
	})

	DescribeTable("says that the type is missing, while the metadata is written and can be deleted",
		func(switches vcdsim.GatewaySwitches) {
			run(vcdsim.Switches{Gateway: switches}, func(w world) {
				r := w.record(us)
				r.AsEntity = true
				Expect(r.Write(w.ctx, running())).To(MatchError(ContainSubstring("the cloud's provider must install it")))
				Expect(w.metadata()).To(HaveKey("vcd.gardener.cloud/pools"))
				Expect(r.Delete(w.ctx)).To(Succeed())
				Expect(w.VApps()).To(BeEmpty())
			})
		},
		Entry("by a 403", vcdsim.GatewaySwitches{}),
		Entry("by a 404", vcdsim.GatewaySwitches{MissingIs404: true}),
	)

	DescribeTable("is not taken for deleted once the user has lost",
		func(right vcdsim.Right) {
			run(vcdsim.Switches{}, func(w world) {
				r := w.withEntity(us)
				Expect(r.Write(w.ctx, running())).To(Succeed())
				w.Revoke(right)
				Expect(r.Delete(w.ctx)).To(MatchError(spi.ErrForbidden))
				Expect(w.VApps()).To(HaveLen(1))
			})
		},
		Entry("the right to see it", vcdsim.RightViewEntities),
		Entry("the right to change it", vcdsim.RightEntities),
	)
})

var _ = It("There is exactly one record, and then none, whichever request of writing and deleting it goes wrong", Label("slow"), func() {
	faultmatrix.Play(faultmatrix.All(), func(strike faultmatrix.Strike) (seen []*http.Request) {
		run(vcdsim.Switches{}, func(w world) {
			sound := w.withEntity(us)
			ctx, kill := context.WithCancel(w.ctx)
			defer kill()
			saboteur := &faultmatrix.Saboteur{Strike: strike, Simulator: w.Simulator, VCD: w.Transport(), Kill: kill}
			struck := w.recordThrough(ctx, saboteur, us, sound.VDCID)
			struck.AsEntity = true

			if struck.Write(ctx, running()) != nil {
				time.Sleep(time.Minute)
				Expect(sound.Write(w.ctx, running())).To(Succeed())
			}
			Expect(w.metadata()).To(HaveKeyWithValue("vcd.gardener.cloud/kubernetes-version", "v1.34.3"))
			Expect(w.Entities()).To(ConsistOf(HaveField("Document", ContainSubstring("v1.34.3"))))

			if struck.Delete(ctx) != nil {
				time.Sleep(time.Minute)
				Expect(sound.Delete(w.ctx)).To(Succeed())
			}
			Expect(w.VApps()).To(BeEmpty())
			Expect(w.Entities()).To(BeEmpty())
			seen = saboteur.Seen()
		})
		return seen
	})
})

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }
