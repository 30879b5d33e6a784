package vcdsim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

const hardwareVersion = "vmx-19"

// Resource types of CIM_ResourceAllocationSettingData.
const (
	resourceCPU        = 3
	resourceMemory     = 4
	resourceController = 6
	resourceNIC        = 10
	resourceDisk       = 17
)

// Instance IDs of the items that every VM has. NICs follow them.
const (
	controllerInstance = 1 + iota
	cpuInstance
	memoryInstance
	firstNICInstance
)

type hardwareSection struct {
	Items []struct {
		InstanceID     int   `xml:"InstanceID"`
		Type           int   `xml:"ResourceType"`
		Quantity       int64 `xml:"VirtualQuantity"`
		CoresPerSocket *int  `xml:"CoresPerSocket"`
		Host           struct {
			CapacityMiB int64 `xml:"capacity,attr"`
		} `xml:"HostResource"`
	} `xml:"Item"`
	ExtraConfig []extraConfigEntry `xml:"ExtraConfig"`
}

// applyHardware takes the sizes from the items too, so a client that sends back
// a stale section undoes a resize.
func (s *Simulator) applyHardware(next *settings, section *hardwareSection, nics int) *refusal {
	count := map[int]int{}
	for _, item := range section.Items {
		count[item.Type]++
		switch item.Type {
		case resourceCPU:
			next.cpus, next.coresPerSocket = int(item.Quantity), valueOr(item.CoresPerSocket, next.coresPerSocket)
		case resourceMemory:
			next.memoryMiB = item.Quantity
		case resourceDisk:
			if i := slices.IndexFunc(next.disks, func(d disk) bool { return d.id() == item.InstanceID }); i >= 0 {
				next.disks[i].sizeMiB = item.Host.CapacityMiB
			}
		}
	}
	if count[resourceCPU] != 1 || count[resourceMemory] != 1 || count[resourceDisk] != len(next.disks) || count[resourceNIC] != nics {
		return invalid("The VirtualHardwareSection must list the VM's CPU, memory, disks and NICs: VCD removes what it omits.")
	}
	if s.revoked[RightExtraConfig] {
		// The user data just fails to arrive (the VCD guide of deckhouse/deckhouse).
		return nil
	}
	return next.mergeExtraConfig(section.ExtraConfig)
}

// reportedExtraConfig is empty on VCD 10.4.0 (the vcd_vapp_vm resource of
// vmware/terraform-provider-vcd).
func (s *Simulator) reportedExtraConfig(v *vm) map[string]string {
	if s.config.Switches.APIVersion == "37.0" {
		return nil
	}
	return v.extraConfig
}

func (s *Simulator) getHardware(c *call, v *vm) (reply, *refusal) {
	return c.ok("virtualHardwareSection", c.hardwareSection(v, s.reportedExtraConfig(v)))
}

func (c *call) hardwareSection(v *vm, extraConfig map[string]string) *element {
	self := v.ref().below("/virtualHardwareSection/", "virtualHardwareSection")
	section := el("ovf:VirtualHardwareSection", "ns4:href", c.base+self.path, "ns4:type", mediaType(self.kind)).add(
		leaf("ovf:Info", "Virtual hardware requirements"),
		el("ovf:System").add(
			leaf("vssd:ElementName", "Virtual Hardware Family"),
			leaf("vssd:InstanceID", 0),
			leaf("vssd:VirtualSystemIdentifier", v.name),
			leaf("vssd:VirtualSystemType", hardwareVersion),
		),
	)
	for _, n := range v.nics {
		section.add(nicItem(n, v.status))
	}
	section.add(controllerItem())
	for i, d := range v.disks {
		section.add(c.diskItem(i, d))
	}
	section.add(cpuItem(v), memoryItem(v))
	for _, key := range slices.Sorted(maps.Keys(extraConfig)) {
		section.add(el("vmw:ExtraConfig", "ovf:required", "false", "vmw:key", key, "vmw:value", extraConfig[key]))
	}
	return section.add(c.link("edit", self))
}

func nicItem(n nic, status status) *element {
	return el("ovf:Item").add(
		leaf("rasd:Address", n.mac),
		leaf("rasd:AddressOnParent", n.index),
		leaf("rasd:AutomaticAllocation", n.connected),
		el("rasd:Connection", "ns4:ipAddressingMode", n.mode, "ns4:ipAddress", n.reportedIP(status),
			"ns4:primaryNetworkConnection", strconv.FormatBool(n.primary)).holding(n.network.Name),
		leaf("rasd:ElementName", fmt.Sprint("Network adapter ", n.index)),
		leaf("rasd:InstanceID", firstNICInstance+n.index),
		leaf("rasd:ResourceSubType", n.adapter),
		leaf("rasd:ResourceType", resourceNIC),
	)
}

func controllerItem() *element {
	return el("ovf:Item").add(
		leaf("rasd:Address", 0),
		leaf("rasd:ElementName", "SCSI Controller 0"),
		leaf("rasd:InstanceID", controllerInstance),
		leaf("rasd:ResourceSubType", "VirtualSCSI"),
		leaf("rasd:ResourceType", resourceController),
	)
}

func (c *call) diskItem(position int, d disk) *element {
	host := el("rasd:HostResource", "ns4:capacity", strconv.FormatInt(d.sizeMiB, 10), "ns4:busType", "6", "ns4:busSubType", "VirtualSCSI")
	if d.named != nil {
		host.with("ns4:disk", c.base+d.named.ref().path)
	}
	return el("ovf:Item").add(
		leaf("rasd:AddressOnParent", d.unit),
		leaf("rasd:ElementName", fmt.Sprint("Hard disk ", position+1)),
		host,
		leaf("rasd:InstanceID", d.id()),
		leaf("rasd:Parent", controllerInstance),
		leaf("rasd:ResourceType", resourceDisk),
	)
}

func cpuItem(v *vm) *element {
	return el("ovf:Item").add(
		leaf("rasd:AllocationUnits", "hertz * 10^6"),
		leaf("rasd:ElementName", fmt.Sprint(v.cpus, " virtual CPU(s)")),
		leaf("rasd:InstanceID", cpuInstance),
		leaf("rasd:ResourceType", resourceCPU),
		leaf("rasd:VirtualQuantity", v.cpus),
		el("vmw:CoresPerSocket", "ovf:required", "false").holding(v.coresPerSocket),
	)
}

func memoryItem(v *vm) *element {
	return el("ovf:Item").add(
		leaf("rasd:AllocationUnits", "byte * 2^20"),
		leaf("rasd:ElementName", fmt.Sprint(v.memoryMiB, " MB of memory")),
		leaf("rasd:InstanceID", memoryInstance),
		leaf("rasd:ResourceType", resourceMemory),
		leaf("rasd:VirtualQuantity", v.memoryMiB),
	)
}
