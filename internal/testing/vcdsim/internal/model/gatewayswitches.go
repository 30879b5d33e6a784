package model

import "time"

// GatewaySwitches holds the open questions about edge gateways, and the ways in which sites set them up. The zero value
// of each is the likelier answer. A correct client works with any, or says plainly what the site cannot do.
type GatewaySwitches struct {
	// IPSpaces takes external addresses from an IP Space, instead of from ranges of the gateway's own.
	IPSpaces bool
	// OwnedByGroup gives the gateways and their networks to a VDC group.
	OwnedByGroup bool

	// BusyFailsTask reports a busy object by a failed task, instead of by a 400 reply.
	BusyFailsTask bool
	// SeparateLocks lets a write to a pool, a virtual service or a network lock only that object.
	SeparateLocks bool
	// GroupLock makes all gateways of a VDC group share one lock.
	GroupLock bool
	// NetworkLockAfterCompose is how long the networks of a new vApp stay busy after its task has ended. Meanwhile they
	// take no change, and their vApps no recompose. It is not divided by Speed.
	NetworkLockAfterCompose time.Duration
	// RealizeLag is how long an object stays PENDING or CONFIGURING after its task has ended.
	RealizeLag time.Duration
	// ListLag is how long lists leave out a new object after its task has ended. Neither lag is divided by Speed.
	ListLag time.Duration
	// FailedCreateLeavesObject leaves an object in REALIZATION_FAILED, which holds its name and its address.
	FailedCreateLeavesObject bool
	// MissingIs404 answers 404 for an object that does not exist, instead of 403.
	MissingIs404 bool
	// StaleVersionIs409 refuses a rule with an old version by 409 instead of 400. IgnoreStaleVersion accepts it.
	StaleVersionIs409, IgnoreStaleVersion bool
	// UniqueRuleNames refuses a second NAT rule of one name.
	UniqueRuleNames bool
	// RepeatedProfileNames accepts a second port profile of one name.
	RepeatedProfileNames bool
	// NATTaskNamesRule makes a new NAT rule the owner of its task, instead of the gateway.
	NATTaskNamesRule bool
	// InUseFailsTask reports that something to be deleted is in use by a failed task, instead of by a 400 reply.
	InUseFailsTask bool

	// NoSharedAddress gives each virtual service an address of its own, as every VCD before API 37.0 does.
	NoSharedAddress bool
	// NoSharingAcrossEngineGroups lets only the virtual services of one engine group share an address.
	NoSharingAcrossEngineGroups bool
	// NoTCPAndUDPOnOnePort refuses a UDP virtual service on the address and port of a TCP one, and the reverse.
	NoTCPAndUDPOnOnePort bool
	// NoVirtualServiceOnSNATAddress refuses one on the gateway's primary address, or on that of an SNAT rule.
	NoVirtualServiceOnSNATAddress bool
	// NoVirtualServiceInNetwork refuses an internal address that lies inside an org VDC network.
	NoVirtualServiceInNetwork bool
	// FixedVirtualAddress refuses to change the address of a virtual service.
	FixedVirtualAddress bool

	// UseClearsManualMark turns an allocation that is USED_MANUAL into USED when something uses its address, and drops
	// its description.
	UseClearsManualMark bool
	// UseAllocates accepts an address of an IP Space that has not been allocated, and allocates it.
	UseAllocates bool
	// SuggestOnlyUnused leaves an IP Space out of the suggestions while it has no unused allocation.
	SuggestOnlyUnused bool

	// FirewallAllowsByDefault makes the firewall's default rule allow, instead of drop.
	FirewallAllowsByDefault bool
	// FirewallSkipsVirtualServices lets traffic that is sent straight to a virtual service's address pass unfiltered.
	FirewallSkipsVirtualServices bool
	// NoHairpin drops what the gateway's own networks send to its external addresses.
	NoHairpin bool

	// StandardRefusesUDPAndTLS refuses UDP and L4_TLS on a gateway with the feature set STANDARD.
	StandardRefusesUDPAndTLS bool
	// DedicatedEngineGroup makes the engine group dedicated, so that it has no maximum of virtual services.
	DedicatedEngineGroup bool
	// PoolKeepsMembers keeps the members of a pool whose PUT has none, instead of emptying it. An empty list still empties it.
	PoolKeepsMembers bool
	// MaxNameLength refuses longer names. Zero accepts any.
	MaxNameLength int
}
