package vcdsim

// Right is something that all users may do until it is revoked. Its value names
// it in the 403, which reads like the one for a deleted object.
type Right string

// The rights that can be revoked.
const (
	// RightExtraConfig is the one whose lack gives no error: the keys are dropped.
	RightExtraConfig Right = "VAPP_ALLOW_ALL_EXTRA_CONFIG"
	// RightCreate covers compose and recompose.
	RightCreate Right = "VAPP_CREATE"
	// RightEdit covers reconfiguring, metadata, leases and vApp networks.
	RightEdit Right = "VAPP_EDIT"
	// RightPower covers power actions and undeploying.
	RightPower Right = "VAPP_POWER_OPERATIONS"
	// RightDelete covers deleting VMs and vApps.
	RightDelete Right = "VAPP_DELETE"
	// RightDisks covers attaching and detaching named disks.
	RightDisks Right = "VAPP_VM_EDIT_DISK"
	// RightAffinity covers making, changing and deleting affinity rules.
	RightAffinity Right = "VDC_VM_VM_AFFINITY_EDIT"
	// RightConsolidate covers consolidating a fast-provisioned VM.
	RightConsolidate Right = "VAPP_VM_CONSOLIDATE"
)

// Revoke takes a right from all users.
func (s *Simulator) Revoke(right Right) {
	s.mu.Lock()
	defer s.unlock()
	s.revoked[right] = true
}

// Grant gives a right back.
func (s *Simulator) Grant(right Right) {
	s.mu.Lock()
	defer s.unlock()
	delete(s.revoked, right)
}
