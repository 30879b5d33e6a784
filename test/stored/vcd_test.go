package stored_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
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

func readVCDFile() (file vcdFile) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict(must(os.ReadFile(filepath.Join(goldenDir, "vcd.yaml"))), &file)).To(Succeed())
	return file
}

func (f vcdFile) vm(name string) (vm storedVM) {
	GinkgoHelper()
	Expect(f.VMs).To(ContainElement(HaveField("Name", name), &vm))
	return vm
}

func (f vcdFile) vApp(name string) (vApp storedVApp) {
	GinkgoHelper()
	Expect(f.VApps).To(ContainElement(HaveField("Name", name), &vApp))
	return vApp
}

// standbyOf returns the one standby of a class that has its metadata.
func (f vcdFile) standbyOf(class string) (vm storedVM) {
	GinkgoHelper()
	Expect(f.VMs).To(ContainElement(And(HaveField("Name", HavePrefix("standby-")), HaveField("Metadata", HaveKeyWithValue(prefix+"class", class))), &vm))
	return vm
}

// restore puts the file's content into an empty simulator, and returns how its IDs relate to the file's.
func (f vcdFile) restore(sim *vcdsim.Simulator) *idTable {
	GinkgoHelper()
	client, ids := connect(sim), newIDTable()
	for name, id := range inventory(client) {
		ids.add(f.Inventory[name], id)
	}
	vdc := must(client.VDC(ctx, vcdsim.VDC)).ID

	for _, stored := range f.VMs {
		vm := f.clone(client, vdc, stored)
		ids.add(stored.ID, vm.ID)
		for key, value := range stored.Metadata {
			Expect(sim.Tag(stored.Name, key, ids.toSimulator(value))).To(Succeed())
		}
		if len(stored.ExtraConfig) > 0 {
			vm = must(client.SetExtraConfig(ctx, vm, stored.ExtraConfig))
		}
		properties := map[string]string{}
		for key, value := range stored.Properties {
			properties[key] = ids.toSimulator(value)
		}
		must(client.SetProperties(ctx, vm, properties))
		Expect(sim.Migrate(stored.Name, stored.Host)).To(Succeed())
		if stored.PoweredOn {
			Expect(sim.PowerOn(stored.Name)).To(Succeed())
		}
	}

	// A vApp is made with its first VM, so an empty one needs a VM that then goes.
	for _, vApp := range f.VApps {
		if !slices.ContainsFunc(f.VMs, func(vm storedVM) bool { return vm.VApp == vApp.Name }) {
			f.clone(client, vdc, storedVM{Name: "placeholder", VApp: vApp.Name, Template: vcdsim.Template, NICs: f.VMs[0].NICs})
			Expect(sim.Vanish("placeholder")).To(Succeed())
		}
	}

	for _, stored := range f.Rules {
		rule := spi.AntiAffinityRule{VDCID: vdc, Name: stored.Name, Mandatory: stored.Mandatory}
		for _, name := range stored.VMs {
			rule.VMIDs = append(rule.VMIDs, ids.toSimulator(f.vm(name).ID))
		}
		must(client.SetAntiAffinity(ctx, rule, func() error { return nil }))
	}
	return ids
}

func (f vcdFile) clone(client *spi.Client, vdc string, stored storedVM) *spi.VM {
	GinkgoHelper()
	request := spi.CloneRequest{
		Place:           spi.Place{VDCID: vdc, VApp: stored.VApp},
		VAppDescription: f.vApp(stored.VApp).Description,
		Name:            stored.Name,
		Description:     stored.Description,
		// The VM that was made by hand has no template.
		Template: must(client.Template(ctx, must(client.Catalog(ctx, "", vcdsim.Catalog)), cmp.Or(stored.Template, vcdsim.Template))),
		Wanted:   time.Now(),
		Needed:   time.Now().Add(time.Hour),
	}
	if stored.PlacementPolicy != "" {
		request.Placement = must(client.ComputePolicy(ctx, vdc, spi.PlacementPolicy, stored.PlacementPolicy))
	} else if stored.GPUPolicy != "" {
		request.Placement = must(client.ComputePolicy(ctx, vdc, spi.GPUPolicy, stored.GPUPolicy))
	}
	for _, nic := range stored.NICs {
		network := must(client.Network(ctx, vdc, nic.Network))
		request.NICs = append(request.NICs, spi.NICRequest{Network: network, DHCP: nic.DHCP, Primary: nic.Primary, Adapter: "VMXNET3"})
	}
	return must(client.Clone(ctx, request))[0]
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
