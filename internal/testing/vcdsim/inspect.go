package vcdsim

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// VM is the truth about a VM, whatever the API would report.
type VM struct {
	Name string `json:"name"`
	// ID is urn:vcloud:vm:<uuid>.
	ID   string `json:"id"`
	VApp string `json:"vApp"`
	VDC  string `json:"vdc"`
	// Status is POWERED_ON, POWERED_OFF, SUSPENDED, UNRESOLVED (being cloned) or
	// FAILED_CREATION.
	Status   string `json:"status"`
	Deployed bool   `json:"deployed"`
	Hung     bool   `json:"hung"`
	// Boots grows by one at each power-on and reset.
	Boots int `json:"boots"`

	Description        string `json:"description"`
	Template           string `json:"template"`
	ComputerName       string `json:"computerName"`
	Firmware           string `json:"firmware"`
	StoragePolicy      string `json:"storagePolicy"`
	GuestCustomization bool   `json:"guestCustomization"`
	// These name its compute policies. The default one is left out.
	GPUPolicy       string `json:"gpuPolicy,omitempty"`
	SizingPolicy    string `json:"sizingPolicy,omitempty"`
	PlacementPolicy string `json:"placementPolicy,omitempty"`
	// MIGProfile is that of its vGPU policy.
	MIGProfile string `json:"migProfile,omitempty"`

	CPUs           int   `json:"cpus"`
	CoresPerSocket int   `json:"coresPerSocket"`
	MemoryMiB      int64 `json:"memoryMiB"`
	// DiskPolicy is the storage policy of the root disk, if that is not the VM's.
	DiskPolicy string `json:"diskPolicy,omitempty"`
	// DiskMiB is the size of the root disk.
	DiskMiB    int64      `json:"diskMiB"`
	DataDisks  []DataDisk `json:"dataDisks,omitempty"`
	NamedDisks []string   `json:"namedDisks,omitempty"`
	NICs       []NIC      `json:"nics,omitempty"`

	// ExtraConfig and the OVF Properties hold the user data, so /sim/vms leaves them out.
	ExtraConfig map[string]string `json:"-"`
	Properties  map[string]string `json:"-"`
	Metadata    map[string]string `json:"metadata"`
	Created     time.Time         `json:"created"`
}

// DataDisk is a further disk of a [VM]'s own.
type DataDisk struct {
	SizeMiB       int64  `json:"sizeMiB"`
	StoragePolicy string `json:"storagePolicy"`
}

// NIC is a network adapter of a [VM].
type NIC struct {
	Network string `json:"network"`
	Mode    string `json:"mode"`
	Adapter string `json:"adapter"`
	MAC     string `json:"mac"`
	// IP is the address that VCD reports; under DHCP, only while the VM runs.
	IP        string `json:"ip"`
	Primary   bool   `json:"primary"`
	Connected bool   `json:"connected"`
	// Gateway and PrefixLength are those of the network.
	Gateway      string `json:"gateway"`
	PrefixLength int    `json:"prefixLength"`
	// DHCPLease is the address that the guest would get if it asked for one,
	// whatever the mode. It is empty if nothing would answer.
	DHCPLease string `json:"dhcpLease"`
}

// VApp is the truth about a vApp.
type VApp struct {
	Name string `json:"name"`
	// ID is urn:vcloud:vapp:<uuid>.
	ID          string            `json:"id"`
	VDC         string            `json:"vdc"`
	Description string            `json:"description"`
	Networks    []string          `json:"networks"`
	Metadata    map[string]string `json:"metadata"`
	// RuntimeLease and StorageLease are zero if they never end.
	RuntimeLease time.Duration `json:"runtimeLease"`
	StorageLease time.Duration `json:"storageLease"`
	Deployed     bool          `json:"deployed"`
}

// Stats counts what clients have asked of VCD.
type Stats struct {
	Requests     int `json:"requests"`
	Logins       int `json:"logins"`
	FailedLogins int `json:"failedLogins"`
	// Clones is the number of VMs whose clone was begun.
	Clones int `json:"clones"`
	// RunningTasks is the number of tasks that have not ended.
	RunningTasks int `json:"runningTasks"`
	// ByRoute counts requests under names such as "GET /api/vApp/vm-{id}" and
	// "GET /api/query?type=vm".
	ByRoute map[string]int `json:"byRoute"`
	// Faults counts the requests and tasks that a fault has struck.
	Faults map[Effect]int `json:"faults"`
}

// VMs returns copies of all VMs, unfinished and broken ones too, by name.
func (s *Simulator) VMs() []VM {
	s.mu.Lock()
	defer s.unlock()
	vms := make([]VM, 0, len(s.vms))
	for _, v := range s.vms {
		vms = append(vms, v.snapshot())
	}
	slices.SortFunc(vms, func(a, b VM) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return vms
}

// VApps returns copies of all vApps, by name.
func (s *Simulator) VApps() []VApp {
	s.mu.Lock()
	defer s.unlock()
	apps := make([]VApp, 0, len(s.vApps))
	for _, app := range s.sortedVApps() {
		apps = append(apps, app.snapshot())
	}
	return apps
}

// Stats returns the counts so far.
func (s *Simulator) Stats() Stats {
	s.mu.Lock()
	defer s.unlock()
	stats := s.stats
	stats.ByRoute, stats.Faults = maps.Clone(stats.ByRoute), maps.Clone(stats.Faults)
	return stats
}

// Violations describes each request so far that no correct client would send.
func (s *Simulator) Violations() []string {
	s.mu.Lock()
	defer s.unlock()
	return slices.Clone(s.violations)
}

func (v *vm) snapshot() VM {
	out := VM{
		Name: v.name, ID: v.self.urn, VApp: v.vApp.name, VDC: v.vApp.vdc.name,
		Status: v.status.String(), Deployed: v.deployed, Hung: v.hung, Boots: v.boots,
		Description: v.description, Template: v.template, StoragePolicy: v.policy.name,
		ComputerName: v.computerName, GuestCustomization: v.customization,
		CPUs: v.cpus, CoresPerSocket: v.coresPerSocket, MemoryMiB: v.memoryMiB, DiskMiB: v.disks[0].sizeMiB,
		ExtraConfig: maps.Clone(v.extraConfig), Properties: map[string]string{}, Metadata: v.metadata.snapshot(), Created: v.created,
	}
	if v.sizing != nil && v.sizing.Name != DefaultComputePolicy {
		out.SizingPolicy = v.sizing.Name
	}
	if p := v.placement; p != nil && p.kind == gpuKind {
		out.GPUPolicy, out.MIGProfile = p.Name, p.MIGProfile
	} else if p != nil {
		out.PlacementPolicy = p.Name
	}
	if pinned := v.disks[0].policy; pinned != nil && pinned != v.policy {
		out.DiskPolicy = pinned.name
	}
	out.Firmware = v.firmware
	for _, p := range v.properties {
		out.Properties[p.Key] = p.effective()
	}
	for _, d := range v.disks[1:] {
		if d.named != nil {
			out.NamedDisks = append(out.NamedDisks, d.named.name)
		} else {
			out.DataDisks = append(out.DataDisks, DataDisk{d.sizeMiB, cmp.Or(d.policy, v.policy).name})
		}
	}
	for _, n := range v.nics {
		out.NICs = append(out.NICs, n.snapshot(v.status))
	}
	return out
}

func (n nic) snapshot(status status) NIC {
	out := NIC{
		Network: n.network.Name, Mode: n.mode, Adapter: n.adapter, MAC: n.mac, IP: n.reportedIP(status),
		Primary: n.primary, Connected: n.connected, Gateway: n.network.gateway().String(), PrefixLength: prefixLength,
	}
	if n.connected {
		out.DHCPLease = addressText(n.lease)
	}
	return out
}

func (a *vApp) snapshot() VApp {
	out := VApp{
		Name: a.name, ID: a.self.urn, VDC: a.vdc.name, Description: a.description, Metadata: a.metadata.snapshot(),
		RuntimeLease: a.lease.runtime, StorageLease: a.lease.storage, Deployed: a.deployed,
	}
	for _, n := range a.networks {
		out.Networks = append(out.Networks, n.Name)
	}
	return out
}

func (m metadata) snapshot() map[string]string {
	out := make(map[string]string, len(m))
	for key, typed := range m {
		out[key] = typed.Value
	}
	return out
}
