package model

import (
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// lease holds a vApp's leases. Zero means that one never ends.
type lease struct{ Runtime, Storage time.Duration }

// defaultLease is what a vApp gets that asks for none (the vcd_org resource of
// vmware/terraform-provider-vcd).
var defaultLease = lease{Runtime: 7 * 24 * time.Hour, Storage: 30 * 24 * time.Hour}

// grant applies a request to the current leases. By default VCD lowers a lease
// to the org's maximum without a word (the vcd_vapp resource of
// vmware/terraform-provider-vcd).
func (w *World) grant(wanted request.LeaseSection, current lease) (lease, *refusal.Refusal) {
	if wanted.Runtime != nil {
		current.Runtime = time.Duration(*wanted.Runtime) * time.Second
	}
	if wanted.Storage != nil {
		current.Storage = time.Duration(*wanted.Storage) * time.Second
	}
	if min(current.Runtime, current.Storage) < 0 {
		return lease{}, refusal.Invalid("A lease cannot be negative.")
	}
	if w.MaxLease > 0 && (current.Runtime == 0 || current.Runtime > w.MaxLease) {
		if wanted.Runtime != nil && w.Switches.RefuseLongLease {
			return lease{}, refusal.BadRequest("The runtime lease cannot exceed the organization's maximum of %d seconds.", xmldoc.Seconds(w.MaxLease))
		}
		current.Runtime = w.MaxLease
	}
	if w.MaxStorageLease > 0 && (current.Storage == 0 || current.Storage > w.MaxStorageLease) {
		if wanted.Storage != nil && w.Switches.RefuseLongLease {
			return lease{}, refusal.BadRequest("The storage lease cannot exceed the organization's maximum of %d seconds.", xmldoc.Seconds(w.MaxStorageLease))
		}
		current.Storage = w.MaxStorageLease
	}
	return current, nil
}

// runLease starts the runtime lease of a vApp that has been deployed, and stops
// that of one which no longer is.
func (w *World) runLease(app *VApp) {
	if !app.Deployed || app.Lease.Runtime == 0 {
		app.Expires = time.Time{}
		return
	}
	if !app.Expires.IsZero() {
		return
	}
	expires := time.Now().Add(app.Lease.Runtime)
	app.Expires = expires
	w.Clock.After(app.Lease.Runtime, func() {
		if app.Expires.Equal(expires) {
			w.stopVApp(app)
		}
	})
}

// UpdateLease also renews a running lease (RenewLease in go-vcloud-director).
func (w *World) UpdateLease(by Caller, app *VApp, wanted request.LeaseSection) (*Task, *refusal.Refusal) {
	granted, no := w.grant(wanted, app.Lease)
	if no != nil {
		return nil, no
	}
	return w.startOnVApp(by, app, opUpdateLease, func() *refusal.Refusal {
		app.Lease, app.Expires = granted, time.Time{}
		app.StorageEnds, app.expired = time.Time{}, false
		return nil
	})
}

// runStorageLease starts the storage lease of a vApp that is stopped, and stops that of one which runs.
func (w *World) runStorageLease(app *VApp) {
	if app.Deployed || app.Lease.Storage == 0 {
		app.StorageEnds = time.Time{}
		return
	}
	if !app.StorageEnds.IsZero() {
		return
	}
	ends := time.Now().Add(app.Lease.Storage)
	app.StorageEnds = ends
	w.Clock.After(app.Lease.Storage, func() {
		if app.Gone || !app.StorageEnds.Equal(ends) {
			return
		}
		if app.expired = true; w.Switches.DeleteExpired {
			w.removeVApp(app)
		}
		w.vAppAndVMsChanged(app)
	})
}

func (a *VApp) refuseIfExpired() *refusal.Refusal {
	return refusal.Unless(!a.expired, refusal.BadRequest(`The vApp "%s" has expired.`, a.Name))
}
