package vcdsim

import "time"

// Variant is a VCD that differs from the default one.
type Variant struct {
	Name     string
	Switches Switches
}

// GatewayVariants returns a VCD for each of the [GatewaySwitches], with that switch set the other way and those that it
// needs in order to matter, and one for each older version in which gateways differ. The default VCD is not among them.
func GatewayVariants() []Variant {
	variant := func(name string, switches GatewaySwitches) Variant { return Variant{name, Switches{Gateway: switches}} }
	return []Variant{
		variant("IP Spaces", GatewaySwitches{IPSpaces: true}),
		variant("a VDC group", GatewaySwitches{OwnedByGroup: true}),
		variant("busy as a failed task", GatewaySwitches{BusyFailsTask: true}),
		variant("separate locks", GatewaySwitches{SeparateLocks: true}),
		variant("one lock for the VDC group", GatewaySwitches{OwnedByGroup: true, GroupLock: true}),
		variant("late realization", GatewaySwitches{RealizeLag: 3 * time.Second}),
		variant("lagging lists", GatewaySwitches{ListLag: 3 * time.Second}),
		variant("lagging lists with IP Spaces", GatewaySwitches{IPSpaces: true, ListLag: 3 * time.Second}),
		variant("leftovers of a failed create", GatewaySwitches{FailedCreateLeavesObject: true}),
		variant("404 for a missing object", GatewaySwitches{MissingIs404: true}),
		variant("409 for a stale version", GatewaySwitches{StaleVersionIs409: true}),
		variant("stale versions ignored", GatewaySwitches{IgnoreStaleVersion: true}),
		variant("unique names of NAT rules", GatewaySwitches{UniqueRuleNames: true}),
		variant("repeated names of port profiles", GatewaySwitches{RepeatedProfileNames: true}),
		variant("NAT tasks that name the rule", GatewaySwitches{NATTaskNamesRule: true}),
		variant("in use as a failed task", GatewaySwitches{InUseFailsTask: true}),
		variant("no shared addresses", GatewaySwitches{NoSharedAddress: true}),
		variant("no sharing across engine groups", GatewaySwitches{NoSharingAcrossEngineGroups: true}),
		variant("no TCP and UDP on one port", GatewaySwitches{NoTCPAndUDPOnOnePort: true}),
		variant("no virtual service on an SNAT address", GatewaySwitches{NoVirtualServiceOnSNATAddress: true}),
		variant("no virtual service inside a network", GatewaySwitches{NoVirtualServiceInNetwork: true}),
		variant("fixed virtual addresses", GatewaySwitches{FixedVirtualAddress: true}),
		variant("use clears an allocation's mark", GatewaySwitches{IPSpaces: true, UseClearsManualMark: true}),
		variant("use allocates", GatewaySwitches{IPSpaces: true, UseAllocates: true}),
		variant("suggestions of unused addresses only", GatewaySwitches{IPSpaces: true, SuggestOnlyUnused: true}),
		variant("a firewall that allows by default", GatewaySwitches{FirewallAllowsByDefault: true}),
		variant("a firewall that skips virtual services", GatewaySwitches{FirewallSkipsVirtualServices: true}),
		variant("no hairpin", GatewaySwitches{NoHairpin: true}),
		variant("no UDP or TLS without PREMIUM", GatewaySwitches{StandardRefusesUDPAndTLS: true}),
		variant("a dedicated engine group", GatewaySwitches{DedicatedEngineGroup: true}),
		variant("pools that keep their members", GatewaySwitches{PoolKeepsMembers: true}),
		variant("names of 128 characters at most", GatewaySwitches{MaxNameLength: 128}),
		variant("a network that is busy after a compose", GatewaySwitches{NetworkLockAfterCompose: 15 * time.Second}),
		{"VCD 10.4.2, without single firewall rules", Switches{APIVersion: "37.2"}},
		{"VCD 10.4.1, which allocates no chosen address", Switches{APIVersion: "37.1", Gateway: GatewaySwitches{IPSpaces: true}}},
		{"VCD 10.4.0, without IP sets in pools", Switches{APIVersion: "37.0"}},
	}
}
