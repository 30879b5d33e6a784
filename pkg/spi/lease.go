package spi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// leaseSection describes the two leases of a vApp. A lease of zero never ends.
func leaseSection(runtime, storage time.Duration) *types.UpdateLeaseSettingsSection {
	return &types.UpdateLeaseSettingsSection{
		Xmlns:                    types.XMLNamespaceVCloud,
		XmlnsOvf:                 types.XMLNamespaceOVF,
		OVFInfo:                  "Lease",
		DeploymentLeaseInSeconds: new(int(runtime.Seconds())),
		StorageLeaseInSeconds:    new(int(storage.Seconds())),
	}
}

// requestNoExpiry is for a vApp that somebody else has made, whose default lease would stop every node after a week.
// It asks once for each vApp. A refusal is only logged, since it is no reason not to clone.
func (c *Client) requestNoExpiry(ctx context.Context, vApp *VApp) error {
	_, requested := c.noExpiryRequested.Load(vApp.ID)
	neverExpires := vApp.RuntimeLease == 0 && vApp.StorageLease == 0
	if requested || neverExpires {
		return nil
	}
	err := c.setLease(ctx, vApp.ID, 0, 0)
	if errors.Is(err, ErrRejected) || errors.Is(err, ErrForbidden) {
		klog.FromContext(c.pool.lifetime).Error(err, "VCD refused a lease without expiry", "vApp", vApp.Name, "runtimeLease", vApp.RuntimeLease)
	} else if err != nil {
		return rest.Wrap(err, "ask for a lease without expiry on vApp %q", vApp.Name)
	}
	c.noExpiryRequested.Store(vApp.ID, true)
	return nil
}

// RenewLease starts the vApp's leases anew. It first asks for leases without expiry, in case
// the org has lifted its cap. If VCD refuses that, it asks for the lengths that the vApp has.
func (c *Client) RenewLease(ctx context.Context, vApp *VApp) error {
	return rest.RetryVoid(ctx, func() error {
		err := c.setLease(ctx, vApp.ID, 0, 0)
		if errors.Is(err, ErrRejected) {
			return c.setLease(ctx, vApp.ID, vApp.RuntimeLease, vApp.StorageLease)
		}
		return err
	})
}

func (c *Client) setLease(ctx context.Context, vAppID string, runtime, storage time.Duration) error {
	defer c.listings.ForgetAll()
	return c.rest.Run(ctx, rest.WithXML(http.MethodPut, vAppPath(vAppID)+"/leaseSettingsSection/", types.MimeLeaseSettingSection, leaseSection(runtime, storage)))
}
