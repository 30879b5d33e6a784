package machineclass

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Owner returns the owner under which the class makes VMs now.
func (c *Class) Owner() owner.Owner {
	return owner.Owner{Namespace: c.Object.Namespace, Cluster: c.Spec.Cluster, Self: c.Self}
}

// OwnerAt returns the owner under which the site was used. The class may name another cluster by now.
func (c *Class) OwnerAt(at record.Site) owner.Owner {
	return owner.Owner{Namespace: c.Object.Namespace, Cluster: at.Cluster, Self: c.Self}
}

// ListVMs returns all VMs that the class's user sees in a VDC, with their marks.
func (c *Class) ListVMs(ctx context.Context, vdcID string, maxAge time.Duration) ([]spi.ListedVM, error) {
	return owner.ListVMs(ctx, c.VCD, vdcID, maxAge)
}

// OwnsStandby reports whether the VM is a standby of this class that is ready or retired.
func (c *Class) OwnsStandby(vmID string, metadata map[string]string) bool {
	return c.Owner().IsStandby(vmID, metadata) && metadata[owner.KeyClass] == c.Object.Name
}

// RefuseForeignVApp keeps a clone out of a vApp, which may be nil, that has another cluster's ID. A clone changes the
// vApp's networks and lease, and the other cluster deletes the vApp once it has seen it empty. A vApp of the
// first release has no ID and only gets a warning, so that clusters which have shared one go on working.
func (c *Class) RefuseForeignVApp(vApp *spi.VApp) error {
	if vApp == nil {
		return nil
	}
	maker, id := owner.ParseMark(vApp.Description)
	if id == "" || c.Self.Owns(maker, id) {
		return nil
	}
	return problem.New(codes.FailedPrecondition,
		"vApp %q was made by another cluster (%s), so no VM is put into it; give this cluster a vAppName and a providerSpec.cluster of its own. %s",
		vApp.Name, maker, c.Owner().HowToTakeOver(id))
}

// ForeignVAppWarnings warns if another cluster has made the shared vApp that the class names.
func (c *Class) ForeignVAppWarnings(ctx context.Context, vdcID string) []string {
	if c.Spec.VAppName == "" {
		return nil
	}
	vApp, err := c.VCD.VApp(ctx, spi.Place{VDCID: vdcID, VApp: c.Spec.VAppName})
	if err != nil || vApp == nil {
		return nil // A create reports a vApp that cannot be read.
	}
	maker, id := owner.ParseMark(vApp.Description)
	// Without both IDs, two clusters cannot be told apart. A mark from the same namespace is
	// then taken to be this cluster's own, made under an earlier value of providerSpec.cluster.
	idMissing := id == "" || c.Self.ID == ""
	earlierName := idMissing && strings.HasPrefix(maker, c.Object.Namespace+"/")
	if maker == "" || c.Self.Owns(maker, id) || earlierName {
		return nil
	}
	return []string{fmt.Sprintf("vApp %q was made by another cluster (%s), which deletes it when it leaves; give this class a vAppName of its own", vApp.Name, maker)}
}
