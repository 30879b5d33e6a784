package spi

import (
	"context"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// VCD lists things that cannot be used. The checks here are for what is about to make
// a VM. Finding and deleting a VM must work without them.

// CheckVDC returns an ErrInvalid if the VDC takes no new VMs. It costs no request while it does.
func (c *Client) CheckVDC(ctx context.Context, vdcID string) error {
	return rest.RetryVoid(ctx, func() error {
		var vdc *VDC
		// The VDC is read again before it is refused, since it may just have been enabled.
		for _, maxAge := range []time.Duration{lookupTTL, readcache.Fresh} {
			var err error
			if vdc, err = c.vdc(ctx, vdcID, maxAge); err != nil || vdc.unusable == "" {
				return err
			}
		}
		return rest.Errorf(ErrInvalid, "VDC %q %s, so no VM can be made or started in it; ask its provider, or use another", vdc.Name, vdc.unusable)
	})
}

// unusable returns the state that keeps the VDC from taking VMs, or nothing.
func (r *vdcReply) unusable() string {
	switch {
	case r.Status != nil && *r.Status == statusFailedCreation:
		return "could not be created"
	case r.Status != nil && *r.Status == statusUnresolved:
		return "is still being created"
	case r.IsEnabled != nil && !*r.IsEnabled:
		return "is disabled"
	}
	return ""
}

// CheckStoragePolicy returns an ErrInvalid if the policy takes no new disks. It costs a request, which a clone does not need.
func (c *Client) CheckStoragePolicy(ctx context.Context, policy *StoragePolicy) error {
	reply, err := rest.Retry(ctx, func() (*types.VdcStorageProfile, error) { return c.storageProfile(ctx, policy.ID) })
	switch {
	case rest.IsWithheld(err):
		return nil
	case err == nil && reply.Enabled != nil && !*reply.Enabled:
		return rest.Errorf(ErrInvalid, "storage policy %q is disabled, so it takes no new disks; ask the provider to enable it, or use another", reply.Name)
	}
	return err
}

// unusableTemplate returns why a template cannot be cloned, or nil. status is that of a direct read, if VCD gave one.
func unusableTemplate(record *types.QueryResultVappTemplateType, status *int) error {
	is := func(state int) bool {
		return record.Status == types.VAppStatuses[state] || status != nil && *status == state
	}
	switch {
	case record.IsExpired:
		return rest.Errorf(ErrInvalid, "template %q has expired, since its storage lease has ended; renew the lease in VCD", record.Name)
	case is(statusFailedCreation):
		return rest.Errorf(ErrInvalid, "template %q is in state FAILED_CREATION; upload it again", record.Name)
	case is(statusUnresolved):
		return rest.Errorf(ErrInvalid, "template %q is in state UNRESOLVED, so its upload is unfinished or has failed; wait for it, or upload it again", record.Name)
	}
	return nil
}

// CheckNIC returns an ErrInvalid if the NIC's network cannot serve it. It costs no request.
func (c *Client) CheckNIC(nic NICRequest) error {
	var err error
	switch n := nic.Network; {
	case n.unfinished:
		err = rest.Errorf(ErrInvalid, "network %q is not completely created; wait for it, or have it made again", n.Name)
	case nic.DHCP:
	case len(n.Subnets) == 0:
		err = rest.Errorf(ErrInvalid, "VCD shows no subnet for network %q, so a guest cannot be given a static address; use ipMode DHCP", n.Name)
	case n.disabled:
		err = rest.Errorf(ErrInvalid, "every subnet of network %q is disabled, so VCD assigns no address on it; have one enabled, or use another network", n.Name)
	}
	if err != nil {
		// The next look-up should see a network that has been mended.
		c.networks.ForgetIf(nic.Network.ID, func(kept *Network) bool { return kept == nic.Network })
	}
	return err
}
