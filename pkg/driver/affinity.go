package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// RuleID names the anti-affinity rule of one pool in one VDC. It is stored on classes.
type RuleID struct {
	VDCID string `json:"vdcID"`
	Name  string `json:"name"`
}

// Rule is what an anti-affinity rule should be. The zero value is no rule.
type Rule struct {
	// Classes names those of the members, in order.
	Classes []string

	vmIDs     []string
	preferred bool
}

// Rules returns the rules that the cached Machines call for. It asks nothing of VCD.
func (d *Driver) Rules() map[RuleID]Rule {
	specs := map[string]*api.ProviderSpec{}
	for _, machineClass := range d.cluster.CachedClasses() {
		if spec, _ := api.DecodeProviderSpecFromMachineClass(machineClass); api.Serves(machineClass) && spec.AntiAffinity != api.AntiAffinityNone {
			specs[machineClass.Name] = spec
		}
	}

	rules := map[RuleID]Rule{}
	for _, machine := range d.cluster.CachedMachines() {
		className := machine.Spec.Class.Name
		vmID, ourScheme := api.ParseProviderID(machine.Spec.ProviderID)
		// A VM that is to go leaves first, which frees its host for its successor.
		leaving := machine.DeletionTimestamp != nil || machine.Status.CurrentStatus.Phase == v1alpha1.MachineFailed
		if specs[className] == nil || !ourScheme || leaving {
			continue
		}
		at, _ := placementOf(machine)
		if at == nil || !d.ownsSite(at.site, machine.Namespace) {
			continue
		}
		id := RuleID{VDCID: at.VDCID, Name: d.ruleName(at.ownerName(machine.Namespace), cmp.Or(poolOf(specs[className], machine), className))}
		rule := rules[id]
		rule.vmIDs = withSorted(rule.vmIDs, vmID)
		// During a roll between the two, the rule that can keep no VM off holds.
		rule.preferred = rule.preferred || specs[className].AntiAffinity == api.AntiAffinityPreferred
		rule.Classes = withSorted(rule.Classes, className)
		rules[id] = rule
	}
	maps.DeleteFunc(rules, func(_ RuleID, rule Rule) bool { return len(rule.vmIDs) < 2 })
	return rules
}

// withSorted adds to a sorted set, so that equal rules compare as equal.
func withSorted(set []string, item string) []string {
	if i, present := slices.BinarySearch(set, item); !present {
		return slices.Insert(set, i, item)
	}
	return set
}

// maxPoolInRuleName is how much of the pool's name begins a rule's.
const maxPoolInRuleName = 60

// ruleName is also a rule's mark of ownership, since it has no description. A cluster
// that has inherited the first release's rules keeps their names.
func (d *Driver) ruleName(owner, pool string) string {
	if self := d.self(); !self.Owns(owner, "") && self.ID != "" {
		// The oldest ID lets a rule keep its name when another cluster takes it over.
		return fmt.Sprintf("%.*s-%s%s", maxPoolInRuleName, pool, hashOf(self.IDs()[0], 4), hashOf(pool, 4))
	}
	return ruleNameWithoutID(owner, pool)
}

func ruleNameWithoutID(owner, pool string) string {
	return fmt.Sprintf("%.*s-%s", maxPoolInRuleName, pool, hashOf(owner+"\n"+pool, 8))
}

func hashOf(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:bytes])
}

// ownsRule is false for a rule that a class lists only because it was copied from another cluster.
func (d *Driver) ownsRule(id RuleID) bool {
	self, dash := d.self(), strings.LastIndex(id.Name, "-")
	if self.Anonymous || dash < 0 {
		return self.Anonymous
	}
	// A long pool's name is cut short in its rule's, so the classes are asked for the whole of it.
	pools, hash := []string{id.Name[:dash]}, id.Name[dash+1:]
	for _, machineClass := range d.cluster.CachedClasses() {
		spec, _ := api.DecodeProviderSpecFromMachineClass(machineClass)
		pools = append(pools, cmp.Or(spec.WorkerPoolName, machineClass.Name))
	}
	_, wanted := d.Rules()[id]
	return wanted ||
		slices.ContainsFunc(self.IDs(), func(clusterID string) bool { return strings.HasPrefix(hash, hashOf(clusterID, 4)) }) ||
		slices.ContainsFunc(self.Inherited, func(owner string) bool {
			return slices.ContainsFunc(pools, func(pool string) bool { return ruleNameWithoutID(owner, pool) == id.Name })
		})
}

// SetRule makes, changes or removes a rule, as the class's user, and reports
// whether it had to. It calls intend before a rule comes to exist. It leaves another cluster's rule alone.
func (d *Driver) SetRule(ctx context.Context, machineClass *v1alpha1.MachineClass, secret *corev1.Secret, id RuleID, rule Rule, intend func() error) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	c, err := d.openAsOwner(ctx, machineClass, secret)
	if err != nil {
		return false, err
	}
	if !d.ownsRule(id) {
		return false, nil
	}
	changed, err := c.vcd.SetAntiAffinity(ctx, spi.AntiAffinityRule{VDCID: id.VDCID, Name: id.Name, Mandatory: !rule.preferred, VMIDs: rule.vmIDs}, intend)
	if errors.Is(err, spi.ErrForbidden) {
		err = fmt.Errorf(`%w; unless one of the VMs has vanished, the user lacks the right "Organization vDC: VM-VM Affinity Edit"`, err)
	}
	return changed, err
}
