package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// evidence is what shows, beside its name, that a VM is a Node's. A later value outranks an earlier one.
type evidence int

const (
	noEvidence evidence = iota
	sameAddress
	inClusterVApp
	clusterMarks
)

// findByName returns the ID of the VM of a Node that has no provider ID. The name only says which VMs to
// look at, since another cluster may have a VM of that name, and a wrong ID can never be taken back.
func (i *Instances) findByName(ctx context.Context, s subject) (string, error) {
	configured, incomplete := i.listings.configuredVDCs(ctx, s.VCD)
	// A listing from before the Node has registered might show only a namesake.
	maxAge := min(i.listings.maxAge(), max(time.Since(s.node.CreationTimestamp.Time), owner.RecentListing))
	host, _, _ := strings.Cut(s.node.Name, ".")

	found := map[evidence][]listedVM{}
	for _, in := range configured {
		listed := i.listings.of(ctx, s.VCD, in, maxAge)
		incomplete = cmp.Or(incomplete, listed.err)
		for _, vm := range listed.vms {
			if !strings.EqualFold(vm.Name, s.node.Name) && !strings.EqualFold(vm.Name, host) {
				continue
			}
			candidate := listedVM{vm, in}
			rank, err := i.evidenceFor(ctx, s, candidate)
			incomplete = cmp.Or(incomplete, err)
			found[rank] = append(found[rank], candidate)
		}
	}

	// Only the marks hold whatever else there is. The other evidence needs to be the only one of its kind.
	if len(found[clusterMarks]) == 0 && incomplete != nil {
		return "", fmt.Errorf("look for a VM named %q: %w", s.node.Name, incomplete)
	}
	for rank := clusterMarks; rank > noEvidence; rank-- {
		if vms := found[rank]; len(vms) == 1 {
			return vms[0].ID, nil
		} else if len(vms) > 1 {
			return "", fmt.Errorf("several VMs could be this Node's: %s; give the kubelet --provider-id, or rename the others", describeAll(vms))
		}
	}
	if namesakes := found[noEvidence]; len(namesakes) > 0 {
		return "", fmt.Errorf("nothing but the name says that this Node is %s, which may be another cluster's; give the kubelet --provider-id, "+
			"or for a VM without marks give it --node-ip or add the vApp to the configuration's vApps", describeAll(namesakes))
	}
	return "", fmt.Errorf("no VM named %q is listed yet in the VDCs that the configuration names; add the VM's VDC to vdcs, or give the kubelet --provider-id", s.node.Name)
}

func (i *Instances) evidenceFor(ctx context.Context, s subject, listed listedVM) (evidence, error) {
	// The cluster's ID decides, and not its name: with VMware's file, the configuration cannot know the name in the classes.
	if name := listed.Metadata[owner.KeyOwner]; name != "" {
		isOriginal := listed.Metadata[owner.KeyVMID] == listed.ID && strings.EqualFold(listed.Metadata[owner.KeyMachine], listed.Name)
		if isOriginal && s.Owner.Self.Owns(name, listed.Metadata[owner.KeyIdentity]) {
			return clusterMarks, nil
		}
		return noEvidence, nil
	}

	vm, err := s.VCD.VM(ctx, listed.ID)
	if err != nil {
		return noEvidence, fmt.Errorf("read %s: %w", describeAll([]listedVM{listed}), err)
	}
	// A listing can lack metadata that is new, but the description has had its mark since the clone.
	if name, _ := owner.ParseMark(vm.Description); name != "" || vm.VAppID != listed.VAppID {
		return noEvidence, nil
	}
	switch {
	case slices.ContainsFunc(i.env.Config.VApps, func(item string) bool { return config.NamesVApp(item, listed.VAppName, listed.vdc.id) }):
		return inClusterVApp, nil
	case vm.Power() == spi.PowerOn && hasAnyOf(vm, slices.Concat(kubeletIPs(s.node), internalIPs(s.node))):
		return sameAddress, nil
	}
	return noEvidence, nil
}

func describeAll(vms []listedVM) string {
	var texts []string
	for _, vm := range vms {
		texts = append(texts, fmt.Sprintf("VM %s in vApp %q of VDC %q", vm.ID, vm.VAppName, vm.vdc.name))
	}
	slices.Sort(texts)
	return strings.Join(texts, " or ")
}
