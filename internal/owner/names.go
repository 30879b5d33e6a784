package owner

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
)

// maxPoolInRuleName is how much of the pool's name begins the name of its rule.
const maxPoolInRuleName = 60

// SingleVAppName names the single vApp of a Machine: the vApp that holds only its VM, if its class has no vAppName.
// The name has a suffix because vApp names are unique in a VDC, while two clusters may have Machines of one name.
func (o Owner) SingleVAppName(machine string) string { return machine + o.singleVAppSuffix() }

// MachineOfSingleVApp is the reverse of SingleVAppName. It reports whether the name is of that form.
func (o Owner) MachineOfSingleVApp(vAppName string) (machine string, derived bool) {
	return strings.CutSuffix(vAppName, o.singleVAppSuffix())
}

func (o Owner) singleVAppSuffix() string { return "-" + hashOf(o.String(), 4) }

// RuleName names the anti-affinity rule of a pool. A rule has no description, so its name is also its mark.
// A cluster that has inherited the first release's rules keeps their names.
func (o Owner) RuleName(pool string) string {
	if o.Self.ID == "" || o.Self.Owns(o.String(), "") {
		return ruleNameWithoutID(o.String(), pool)
	}
	// The oldest ID is used so that a rule keeps its name when another cluster takes it over.
	return fmt.Sprintf("%.*s-%s%s", maxPoolInRuleName, pool, hashOf(o.Self.IDs()[0], 4), hashOf(pool, 4))
}

// OwnsRuleName reports whether the name of a rule shows that this cluster has made it.
// A long pool's name is cut short in its rule's, so the caller gives the names of the pools that it knows.
func OwnsRuleName(self identity.Identity, name string, knownPools []string) bool {
	if self.Anonymous {
		return true
	}
	dash := strings.LastIndex(name, "-")
	if dash < 0 {
		return false
	}
	for _, owner := range self.Inherited {
		for _, pool := range append([]string{name[:dash]}, knownPools...) {
			if ruleNameWithoutID(owner, pool) == name {
				return true
			}
		}
	}
	return slices.ContainsFunc(self.IDs(), func(id string) bool { return strings.HasPrefix(name[dash+1:], hashOf(id, 4)) })
}

func ruleNameWithoutID(owner, pool string) string {
	return fmt.Sprintf("%.*s-%s", maxPoolInRuleName, pool, hashOf(owner+"\n"+pool, 8))
}

func hashOf(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:bytes])
}
