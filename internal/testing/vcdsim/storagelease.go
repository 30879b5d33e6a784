package vcdsim

import "time"

// A storage lease runs for a stopped vApp, and for a template since its last use. At its end
// the thing is marked as expired, or deleted (VCD Tenant Guide, on an organization's policies).
// No source has the words with which VCD then refuses it.

// SetMaxStorageLease caps the storage leases of vApps that are granted from now on; zero lifts the cap.
func (s *Simulator) SetMaxStorageLease(length time.Duration) {
	s.mu.Lock()
	defer s.unlock()
	s.maxStorageLease = length
}

// runStorageLease starts the storage lease of a vApp that is stopped, and stops that of one which runs.
func (s *Simulator) runStorageLease(app *vApp) {
	if app.deployed || app.lease.storage == 0 {
		app.storageEnds = time.Time{}
		return
	}
	if !app.storageEnds.IsZero() {
		return
	}
	ends := time.Now().Add(app.lease.storage)
	app.storageEnds = ends
	s.after(app.lease.storage, func() {
		if app.gone || !app.storageEnds.Equal(ends) {
			return
		}
		if app.expired = true; s.config.Switches.DeleteExpired {
			s.removeVApp(app)
		}
		s.vAppAndVMsChanged(app)
	})
}

func (a *vApp) refuseIfExpired() *refusal {
	return require(!a.expired, badRequest(`The vApp "%s" has expired.`, a.name))
}

// SetTemplateLease gives every template of that name a storage lease, which starts now and again at each clone. Zero never ends.
func (s *Simulator) SetTemplateLease(name string, length time.Duration) error {
	return s.editTemplates(name, func(t *template) {
		t.lease = length
		s.restartLease(t)
	})
}

func (s *Simulator) restartLease(t *template) {
	t.expired, t.leaseEnds = false, time.Time{}
	if t.lease == 0 {
		return
	}
	ends := time.Now().Add(t.lease)
	t.leaseEnds = ends
	s.after(t.lease, func() {
		if !t.leaseEnds.Equal(ends) {
			return
		}
		t.expired = true
		s.tables[templateQuery].put(t.id, t.row())
		if s.config.Switches.DeleteExpired {
			s.removeTemplate(t)
		}
	})
}

func (c *call) templateLeaseSection(t *template) *element {
	return c.section("LeaseSettingsSection", t.ref().below("/leaseSettingsSection/", "leaseSettingsSection"), "Lease settings section").add(
		leaf("StorageLeaseInSeconds", seconds(t.lease)),
		leaf("StorageLeaseExpiration", timestamp(t.leaseEnds)),
	)
}
