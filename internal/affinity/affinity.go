// Package affinity works out the anti-affinity rules that keep a pool's VMs on different hosts, and sets them in VCD.
package affinity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Rule is what an anti-affinity rule should be. The zero value is no rule.
type Rule struct {
	// Classes holds the sorted names of the MachineClasses whose VMs are in the rule.
	Classes []string

	vmIDs     []string
	preferred bool
}

// Wanted returns the rules that the cached Machines call for. It asks nothing of VCD.
func Wanted(view *cluster.View) map[record.RuleID]Rule {
	specs := map[string]*api.ProviderSpec{}
	for _, class := range view.CachedClasses() {
		if spec, _ := api.DecodeProviderSpecFromMachineClass(class); api.Serves(class) && spec.AntiAffinity != api.AntiAffinityNone {
			specs[class.Name] = spec
		}
	}

	rules := map[record.RuleID]Rule{}
	for _, machine := range view.CachedMachines() {
		className := machine.Spec.Class.Name
		vmID, ourScheme := api.ParseProviderID(machine.Spec.ProviderID)
		// A VM that is to go leaves its rule first, which frees its host for its successor.
		leaving := machine.DeletionTimestamp != nil || machine.Status.CurrentStatus.Phase == v1alpha1.MachineFailed
		if specs[className] == nil || !ourScheme || leaving {
			continue
		}
		at, _ := record.PlacementOf(machine)
		if at == nil || !view.OwnsSite(at.Site, machine.Namespace) {
			continue
		}
		maker := owner.Owner{Namespace: machine.Namespace, Cluster: at.Cluster, Self: view.Self()}
		id := record.RuleID{VDCID: at.VDCID, Name: maker.RuleName(cmp.Or(machineclass.PoolOf(specs[className], machine), className))}
		rule := rules[id]
		rule.vmIDs = withSorted(rule.vmIDs, vmID)
		rule.Classes = withSorted(rule.Classes, className)
		// If a pool has both preferred and required classes, preferred is used, since required can block a power-on.
		rule.preferred = rule.preferred || specs[className].AntiAffinity == api.AntiAffinityPreferred
		rules[id] = rule
	}
	maps.DeleteFunc(rules, func(_ record.RuleID, rule Rule) bool { return len(rule.vmIDs) < 2 })
	return rules
}

// withSorted adds to a sorted set, so that equal rules compare as equal.
func withSorted(set []string, item string) []string {
	if i, present := slices.BinarySearch(set, item); !present {
		return slices.Insert(set, i, item)
	}
	return set
}

// Set makes, changes or removes a rule, and reports whether it had to. It calls intend before it makes or changes
// a rule, so that the caller can first record the rule's name.
// It leaves alone a rule that a class lists only because the class was copied from another cluster.
func Set(ctx context.Context, view *cluster.View, vcd *spi.Client, id record.RuleID, rule Rule, intend func() error) (changed bool, err error) {
	var pools []string
	for _, class := range view.CachedClasses() {
		spec, _ := api.DecodeProviderSpecFromMachineClass(class)
		pools = append(pools, cmp.Or(spec.WorkerPoolName, class.Name))
	}
	if !owner.OwnsRuleName(view.Self(), id.Name, pools) {
		if _, wanted := Wanted(view)[id]; !wanted {
			return false, nil
		}
	}
	changed, err = vcd.SetAntiAffinity(ctx, spi.AntiAffinityRule{VDCID: id.VDCID, Name: id.Name, Mandatory: !rule.preferred, VMIDs: rule.vmIDs}, intend)
	if errors.Is(err, spi.ErrForbidden) {
		err = fmt.Errorf(`%w; unless one of the VMs has vanished, the user lacks the right "Organization vDC: VM-VM Affinity Edit"`, err)
	}
	return changed, err
}
