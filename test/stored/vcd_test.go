package stored_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// vcdFile is the content of vcd.yaml: what VCD held when the release was stopped.
type vcdFile struct {
	URL string `json:"url"`
	// Inventory holds the IDs of the things that the classes name. Placements contain some, and shapes are hashes of others.
	Inventory map[string]string `json:"inventory"`
	VApps     []storedVApp      `json:"vApps"`
	VMs       []storedVM        `json:"vms"`
	Rules     []storedRule      `json:"rules"`
}

type storedVApp struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

type storedVM struct {
	Name        string            `json:"name"`
	ID          string            `json:"id"`
	VApp        string            `json:"vApp"`
	Description string            `json:"description"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	ExtraConfig map[string]string `json:"extraConfig,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`

	Template        string      `json:"template"`
	PoweredOn       bool        `json:"poweredOn"`
	Host            string      `json:"host"`
	PlacementPolicy string      `json:"placementPolicy,omitempty"`
	GPUPolicy       string      `json:"gpuPolicy,omitempty"`
	NICs            []storedNIC `json:"nics"`
}

type storedNIC struct {
	Network string `json:"network"`
	DHCP    bool   `json:"dhcp"`
	Primary bool   `json:"primary"`
}

type storedRule struct {
	Name      string   `json:"name"`
	Mandatory bool     `json:"mandatory"`
	VMs       []string `json:"vms"`
}

// connect logs in to a simulator in memory.
func connect(sim *vcdsim.Simulator) *spi.Client {
	GinkgoHelper()
	lifetime, cancel := context.WithCancel(ctx)
	DeferCleanup(cancel)
	pool := spi.NewPool(lifetime, spi.Options{Transport: sim.Transport(), MaxPerSecond: 10000})
	return must(pool.Client(spi.Credentials{URL: "https://127.0.0.1", Org: vcdsim.Org, Username: vcdsim.User, Password: vcdsim.Password}))
}

// inventory looks up the IDs of all that the golden classes name.
func inventory(client *spi.Client) map[string]string {
	GinkgoHelper()
	vdc := must(client.VDC(ctx, vcdsim.VDC)).ID
	catalog := must(client.Catalog(ctx, "", vcdsim.Catalog))
	ids := map[string]string{
		"vdc":              vdc,
		"user":             must(client.Login(ctx)).ID,
		"template":         must(client.Template(ctx, catalog, vcdsim.Template)).ID,
		"network":          must(client.Network(ctx, vdc, vcdsim.Network)).ID,
		"other network":    must(client.Network(ctx, vdc, vcdsim.OtherNetwork)).ID,
		"storage":          must(client.StoragePolicy(ctx, vdc, vcdsim.StoragePolicy)).ID,
		"fast storage":     must(client.StoragePolicy(ctx, vdc, vcdsim.FastStoragePolicy)).ID,
		"sizing policy":    must(client.ComputePolicy(ctx, vdc, spi.SizingPolicy, vcdsim.SizingPolicy)).ID,
		"placement policy": must(client.ComputePolicy(ctx, vdc, spi.PlacementPolicy, vcdsim.PlacementPolicy)).ID,
		"vGPU policy":      must(client.ComputePolicy(ctx, vdc, spi.GPUPolicy, vcdsim.GPUPolicy)).ID,
	}
	Expect(ids).To(HaveEach(Not(BeEmpty())))
	return ids
}
