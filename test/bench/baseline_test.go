//go:build bench

package bench_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/govcd"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	baselineWorkers = 50
	busyRetry       = 5 * time.Second
)

// baseline is the usual way to write this driver: the SDK's high-level calls, one
// login, look-ups made once, a recompose for each VM, and one task for each step.
type baseline struct {
	workload
	sim     *vcdsim.Simulator
	workers chan struct{}

	// ready is closed once the first caller has set the rest.
	first, ready chan struct{}
	sdk          *govcd.VCDClient
	vdc          *govcd.Vdc
	template     *govcd.VAppTemplate
	network      *types.OrgVDCNetwork
}

func (w workload) runBaseline() (o outcome) {
	w.onVCD(func(_ context.Context, sim *vcdsim.Simulator) {
		b := &baseline{workload: w, sim: sim, workers: make(chan struct{}, baselineWorkers), first: make(chan struct{}, 1), ready: make(chan struct{})}
		o = w.race(sim, b.create)
	})
	return o
}

func baselineLogin(sim *vcdsim.Simulator) *govcd.VCDClient {
	sdk := govcd.NewVCDClient(*must(url.Parse("https://vcd.example.com/api")), false)
	sdk.Client.Http.Transport, sdk.Client.Http.Timeout = sim.Transport(), 0
	Expect(sdk.Authenticate(vcdsim.User, vcdsim.Password, vcdsim.Org)).To(Succeed())
	return sdk
}

// connect waits on channels, since waiting for a sync.Once would stop the virtual clock.
func (b *baseline) connect() {
	select {
	case <-b.ready:
		return
	case b.first <- struct{}{}:
	}
	defer close(b.ready)
	b.sdk = baselineLogin(b.sim)
	org := must(b.sdk.GetOrgByName(vcdsim.Org))
	b.vdc = must(org.GetVDCByName(vcdsim.VDC, false))
	b.template = must(must(org.GetCatalogByName(vcdsim.Catalog, false)).GetVAppTemplateByName(vcdsim.DebianTemplate))
	b.network = must(b.vdc.GetOrgVdcNetworkByName(vcdsim.Network, false)).OrgVDCNetwork
}

func (b *baseline) create(number int) {
	b.workers <- struct{}{}
	defer func() { <-b.workers }()
	b.connect()

	name := fmt.Sprint("worker-", number)
	vApp := b.vAppFor(number, name)
	vm := unlessBusy(func() (*govcd.VM, error) { return vApp.AddRawVM(b.cloneParams(name)) })

	unlessBusy(func() (struct{}, error) {
		return struct{}{}, vm.MergeMetadataWithMetadataValues(map[string]types.MetadataValue{"cluster": {
			TypedValue: &types.MetadataTypedValue{XsiType: types.MetadataStringValue, Value: "bench"},
			Domain:     &types.MetadataDomainTag{Domain: "GENERAL", Visibility: types.MetadataReadWriteVisibility},
		}})
	})
	spec := vm.VM.VmSpecSection
	spec.NumCpus, spec.MemoryResourceMb.Configured, spec.DiskSection.DiskSettings[0].SizeMb = new(cpus), memoryMiB, diskMiB
	unlessBusy(func() (*govcd.VM, error) { return vm.UpdateVmSpecSection(spec, "bench") })
	unlessBusy(func() ([]*types.ExtraConfigMarshal, error) {
		return vm.UpdateExtraConfig([]*types.ExtraConfigMarshal{
			{Key: "guestinfo.userdata", Value: base64.StdEncoding.EncodeToString([]byte(userData))},
			{Key: "guestinfo.userdata.encoding", Value: "base64"},
			{Key: "disk.enableUUID", Value: "TRUE"},
		})
	})
	task := unlessBusy(vm.PowerOn)
	Expect(task.WaitTaskCompletion()).To(Succeed())
}

// vAppFor works on a copy of the VDC, since the SDK's calls overwrite their receiver.
func (b *baseline) vAppFor(number int, name string) *govcd.VApp {
	vdc := govcd.NewVdc(&b.sdk.Client)
	*vdc.Vdc = *b.vdc.Vdc
	if shared := b.vAppOf(number); shared != "" {
		return must(vdc.GetVAppByName(shared, false))
	}
	vApp := must(vdc.CreateRawVApp(name, "bench"))
	must(vApp.AddOrgNetwork(&govcd.VappNetworkSettings{}, b.network, false))
	return vApp
}

func (b *baseline) cloneParams(name string) *types.ReComposeVAppParams {
	return &types.ReComposeVAppParams{
		Xmlns: types.XMLNamespaceVCloud, Ovf: types.XMLNamespaceOVF, Xsi: types.XMLNamespaceXSI, AllEULAsAccepted: true,
		SourcedItem: &types.SourcedCompositionItemParam{
			Source: &types.Reference{HREF: b.template.VAppTemplate.Children.VM[0].HREF, Name: name},
			InstantiationParams: &types.InstantiationParams{
				GuestCustomizationSection: &types.GuestCustomizationSection{Enabled: new(false), ComputerName: name},
				NetworkConnectionSection: &types.NetworkConnectionSection{NetworkConnection: []*types.NetworkConnection{
					{Network: vcdsim.Network, IsConnected: true, IPAddressAllocationMode: types.IPAllocationModePool},
				}},
			},
		},
	}
}

func unlessBusy[T any](call func() (T, error)) T {
	for {
		result, err := call()
		if err == nil || !strings.Contains(err.Error(), "is busy") {
			return must(result, err)
		}
		time.Sleep(busyRetry)
	}
}
