// Package identity gives a cluster an ID that no other cluster can have. The ID goes into the ownership
// marks of the cluster's VMs, so that two clusters in one VDC never take each other's VMs for their own.
//
// The ID comes from the UID of a Secret in the cluster's kube-system. Two clusters can have the same
// class, the same namespace or a backup of the same Machines, but only the API server chooses a UID.
package identity

import "slices"

// Identity says which ownership marks in VCD are a cluster's. The zero value owns nothing.
type Identity struct {
	// ID goes into every mark that the cluster makes. It is empty without a target cluster.
	ID string
	// Former holds the IDs of the clusters that this one has taken over, oldest first.
	Former []string
	// Inherited holds the owners, as namespace/cluster, whose marks without an ID are this cluster's.
	// Such marks were made by the first release, or without a target cluster.
	Inherited []string
	// Anonymous is true if the controller has no target cluster. It then has no ID, and owns every mark
	// that has its owner's name and no ID.
	Anonymous bool

	// takenOver holds the marks that an operator has handed to this cluster, in the annotation's order.
	takenOver []string
}

// Owns reports whether a mark with this owner and this ID, which may be empty, is the cluster's.
func (i Identity) Owns(owner, id string) bool {
	if id == "" {
		return i.Anonymous || slices.Contains(i.Inherited, owner)
	}
	return id == i.ID || slices.Contains(i.Former, id)
}

// IDs returns the cluster's former IDs, oldest first, and then its own.
func (i Identity) IDs() []string {
	if i.ID == "" {
		return slices.Clone(i.Former)
	}
	return append(slices.Clone(i.Former), i.ID)
}
