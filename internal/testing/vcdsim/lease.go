package vcdsim

import "time"

// lease holds a vApp's leases. Zero means that one never ends.
type lease struct{ runtime, storage time.Duration }

// defaultLease is what a vApp gets that asks for none (the vcd_org resource of
// vmware/terraform-provider-vcd).
var defaultLease = lease{runtime: 7 * 24 * time.Hour, storage: 30 * 24 * time.Hour}

type leaseSection struct {
	Runtime *int32 `xml:"DeploymentLeaseInSeconds"`
	Storage *int32 `xml:"StorageLeaseInSeconds"`
}

// SetMaxLease caps the runtime leases that are granted from now on; zero lifts
// the cap. Leases are not divided by the speed.
func (s *Simulator) SetMaxLease(runtime time.Duration) {
	s.mu.Lock()
	defer s.unlock()
	s.maxLease = runtime
}

// grant applies a request to the current leases. By default VCD lowers a lease
// to the org's maximum without a word (the vcd_vapp resource of
// vmware/terraform-provider-vcd).
func (s *Simulator) grant(wanted leaseSection, current lease) (lease, *refusal) {
	if wanted.Runtime != nil {
		current.runtime = time.Duration(*wanted.Runtime) * time.Second
	}
	if wanted.Storage != nil {
		current.storage = time.Duration(*wanted.Storage) * time.Second
	}
	if min(current.runtime, current.storage) < 0 {
		return lease{}, invalid("A lease cannot be negative.")
	}
	if s.maxLease > 0 && (current.runtime == 0 || current.runtime > s.maxLease) {
		if wanted.Runtime != nil && s.config.Switches.RefuseLongLease {
			return lease{}, badRequest("The runtime lease cannot exceed the organization's maximum of %d seconds.", seconds(s.maxLease))
		}
		current.runtime = s.maxLease
	}
	if s.maxStorageLease > 0 && (current.storage == 0 || current.storage > s.maxStorageLease) {
		if wanted.Storage != nil && s.config.Switches.RefuseLongLease {
			return lease{}, badRequest("The storage lease cannot exceed the organization's maximum of %d seconds.", seconds(s.maxStorageLease))
		}
		current.storage = s.maxStorageLease
	}
	return current, nil
}

// runLease starts the runtime lease of a vApp that has been deployed, and stops
// that of one which no longer is.
func (s *Simulator) runLease(app *vApp) {
	if !app.deployed || app.lease.runtime == 0 {
		app.expires = time.Time{}
		return
	}
	if !app.expires.IsZero() {
		return
	}
	expires := time.Now().Add(app.lease.runtime)
	app.expires = expires
	s.after(app.lease.runtime, func() {
		if app.expires.Equal(expires) {
			s.stopVApp(app)
		}
	})
}

func getLease(c *call, app *vApp) (reply, *refusal) {
	return c.ok("leaseSettingsSection", c.leaseSection(app))
}

// putLease also renews a running lease (RenewLease in go-vcloud-director).
func (s *Simulator) putLease(c *call, app *vApp) (reply, *refusal) {
	wanted, no := decode[leaseSection](c)
	if no != nil {
		return reply{}, no
	}
	granted, no := s.grant(wanted, app.lease)
	if no != nil {
		return reply{}, no
	}
	return s.startOnVApp(c, app, opUpdateLease, func() *refusal {
		app.lease, app.expires = granted, time.Time{}
		app.storageEnds, app.expired = time.Time{}, false
		return nil
	})
}

func (c *call) leaseSection(app *vApp) *element {
	self := app.ref().below("/leaseSettingsSection/", "leaseSettingsSection")
	return c.section("LeaseSettingsSection", self, "Lease settings section").add(
		c.link("edit", self),
		leaf("DeploymentLeaseInSeconds", seconds(app.lease.runtime)),
		leaf("StorageLeaseInSeconds", seconds(app.lease.storage)),
		leaf("DeploymentLeaseExpiration", timestamp(app.expires)),
		leaf("StorageLeaseExpiration", timestamp(app.storageEnds)),
	)
}

func seconds(d time.Duration) int64 { return int64(d / time.Second) }
