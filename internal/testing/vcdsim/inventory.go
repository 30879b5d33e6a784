package vcdsim

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/gateway"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
)

// These are the names in the default inventory.
const (
	Org      = model.OrgName
	VDC      = model.MainVDCName
	OtherVDC = "workers-b"

	// Catalog holds the templates below. Each has one VM with 2 CPUs on
	// one socket, 2048 MiB of memory, a disk of 10240 MiB and no NIC.
	Catalog      = "images"
	Template     = "ubuntu-24.04"
	NextTemplate = "ubuntu-24.04-v2"
	// The start of a template's name tells its operating system and its OVF properties.
	// The end of a name matters only to the sandbox's guests.
	DebianTemplate      = "debian-12"
	BareTemplate        = "debian-12-bare"
	NetworkdTemplate    = "debian-12-networkd"
	IfupdownTemplate    = "debian-12-ifupdown"
	GardenLinuxTemplate = "gardenlinux-1877"
	FlatcarTemplate     = "flatcar-stable"
	RockyTemplate       = "rocky-9"

	// Network is 10.20.0.0/16, with a large address pool and DHCP.
	Network = "nodes"
	// OtherNetwork is 10.21.0.0/16, with a pool and no DHCP.
	OtherNetwork = "storage"

	// Gateway is the edge gateway of VDC, to which the routed networks connect. Under the switch OwnedByGroup it
	// belongs to VDCGroup.
	Gateway  = "acme-edge"
	VDCGroup = model.GroupName
	// EngineGroup is the gateway's service engine group, with room for 200 virtual services.
	EngineGroup = gateway.EngineGroupName
	// IPSpace holds the external addresses under the switch IPSpaces. With or without it, 203.0.113.3 to 203.0.113.99 are free.
	IPSpace = gateway.IPSpaceName

	// StoragePolicy is the default of both VDCs.
	StoragePolicy     = "standard"
	FastStoragePolicy = "fast"

	// DefaultComputePolicy is that of both VDCs. It fixes nothing.
	DefaultComputePolicy = "System Default"
	// VDC also has these policies, and OtherVDC none. SizingPolicy fixes 4 CPUs on 2 sockets, and 8192 MiB.
	GPUPolicy       = "a100-40c"
	SizingPolicy    = "medium"
	PlacementPolicy = "Room A"
)

// These are the users of Org and their credentials.
const (
	// User sees the vApps that it made, and those of AddVM and CopyVM.
	User     = model.TokenUserName
	Password = "simulated-password"
	// APIToken logs in as User, any number of times.
	APIToken = model.APIToken
	// ServiceAccountToken logs in as User once; the reply holds its successor.
	ServiceAccountToken = model.ServiceAccountToken

	// OtherUser sees only the vApps that it made.
	OtherUser     = "intern"
	OtherPassword = "simulated-intern-password"

	// AdminUser sees every vApp.
	AdminUser     = "admin"
	AdminPassword = "simulated-admin-password"
)

func (s *Simulator) addDefaultInventory() {
	s.world.Org = &model.Org{ID: s.world.NewID(), Name: Org}
	s.world.Users[User] = &model.User{ID: s.world.NewID(), Name: User, Password: Password}
	s.world.Users[OtherUser] = &model.User{ID: s.world.NewID(), Name: OtherUser, Password: OtherPassword}
	s.world.Users[AdminUser] = &model.User{ID: s.world.NewID(), Name: AdminUser, Password: AdminPassword, Admin: true}
	s.addVDC(VDC)
	s.addVDC(OtherVDC)
	s.gateways.AddDefaults(Gateway)
	s.AddStoragePolicy(StoragePolicy)
	s.AddStoragePolicy(FastStoragePolicy)
	s.AddNetwork(NetworkConfig{Name: Network, PoolSize: maxPoolSize, DHCP: true})
	s.AddNetwork(NetworkConfig{Name: OtherNetwork, PoolSize: 1000})
	s.AddCatalog(Org, Catalog, Template, NextTemplate)
	s.AddSizingPolicy(PolicyConfig{Name: DefaultComputePolicy})
	s.AddGPUPolicy(PolicyConfig{Name: GPUPolicy})
	s.AddSizingPolicy(PolicyConfig{Name: SizingPolicy, CPUs: 4, CoresPerSocket: 2, MemoryMiB: 8192})
	s.AddPlacementPolicy(PlacementPolicy)
	s.AddCatalog(Org, Catalog, DebianTemplate, BareTemplate, NetworkdTemplate, IfupdownTemplate, GardenLinuxTemplate, FlatcarTemplate, RockyTemplate)
}

func (s *Simulator) addVDC(name string) {
	v := &model.VDC{ID: s.world.NewID(), Name: name}
	s.world.VDCs = append(s.world.VDCs, v)
	s.world.Tables[model.VDCQuery].Put(v.ID, v.Row())
}
