package machineclass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/absence"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// CurrentVDC returns the VDC in which the class makes VMs now. It needs no more of the class than the VDC's name and the owner.
func (c *Class) CurrentVDC(ctx context.Context) (*spi.VDC, error) {
	if c.VDCName() == "" || c.Spec.Cluster == "" {
		return nil, c.ValidationErr
	}
	return c.FindVDC(ctx)
}

// FindVDC looks up the VDC that the class or its Secret names.
func (c *Class) FindVDC(ctx context.Context) (*spi.VDC, error) {
	key := "secret.vdc"
	if c.Spec.VDC != "" {
		key = "providerSpec.vdc"
	}
	vdc, err := c.VCD.VDC(ctx, c.VDCName())
	if errors.Is(err, spi.ErrInvalid) {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return vdc, err
}

// NewPlacement returns where the class would put the Machine's VM now.
func (c *Class) NewPlacement(ctx context.Context, machine string) (*record.Placement, error) {
	vdc, err := c.CurrentVDC(ctx)
	if err != nil {
		return nil, err
	}
	user, err := c.VCD.Login(ctx)
	if err != nil {
		return nil, err
	}
	at := record.Site{
		Host:     c.Secret.URL,
		Org:      c.Secret.Org,
		VDC:      vdc.Name,
		VDCID:    vdc.ID,
		VApp:     cmp.Or(c.Spec.VAppName, c.Owner().SingleVAppName(machine)),
		Cluster:  c.Spec.Cluster,
		User:     user.Name,
		UserID:   user.ID,
		Identity: c.Self.ID,
	}
	return new(record.NewPlacement(machine, at, c.Spec.VAppName != "")), nil
}

// SiteOf returns the site of a Machine's placement or, if the Machine has lost that, where the class would
// put its VM. No user is then known to have seen the VM, which makes a proof of absence harder.
func (c *Class) SiteOf(ctx context.Context, machine string, p *record.Placement) (record.Site, error) {
	if p != nil {
		return p.Site, nil
	}
	p, err := c.NewPlacement(ctx, machine)
	if err != nil {
		return record.Site{}, err
	}
	p.User, p.UserID = "", ""
	return p.Site, nil
}

// Reaches reports whether the Secret still names the VCD and the org of the site.
func (c *Class) Reaches(at record.Site) bool { return absence.Reaches(c.Secret, at) }

// ProverAt returns what proves, as the class's user, that something is gone from the site.
func (c *Class) ProverAt(at record.Site) absence.Prover {
	return absence.Prover{VCD: c.VCD, Secret: c.Secret, Site: at, Owner: c.OwnerAt(at)}
}

// Sweeps reports whether the class looks for orphans at the site. It does not if the site was used under an earlier
// value of providerSpec.cluster, since that value may have been given up because another cluster has it too.
func (c *Class) Sweeps(at record.Site) bool {
	return at.Cluster == c.Spec.Cluster && c.Reaches(at)
}

// SweptSites returns where the class has put VMs and looks for orphans, even if it has since been edited.
func (c *Class) SweptSites(view *cluster.View) []record.Site {
	sites, _ := record.VAppsOf(c.Object) // The vapp loop reports a ledger that cannot be read.
	for _, p := range view.PlacementsOf(c.Object.Name) {
		sites = append(sites, p.Site)
	}
	return slices.DeleteFunc(sites, func(at record.Site) bool { return !c.Sweeps(at) })
}

// SweptVDCs returns the IDs of the class's current VDC and of those of its swept sites, in order.
func (c *Class) SweptVDCs(ctx context.Context, view *cluster.View) ([]string, error) {
	vdc, err := c.CurrentVDC(ctx)
	if err != nil {
		return nil, err
	}
	ids := sets.New(vdc.ID)
	for _, at := range c.SweptSites(view) {
		ids.Insert(at.VDCID)
	}
	return sets.List(ids), nil
}
