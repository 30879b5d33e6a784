// Package identity tells one cluster from another in a way that nobody can copy.
//
// A cluster's ID comes from the UID of a Secret in its kube-system, which the API server chooses. A
// class, a namespace's name or a backup of the Machines can be the same in two clusters; a UID cannot.
package identity

import "slices"

// Identity says which marks in VCD are a cluster's. The zero value owns nothing.
type Identity struct {
	// ID goes into every mark that the cluster makes. It is empty without a target cluster.
	ID string
	// Former holds the IDs of the clusters that this one has taken over, oldest first.
	Former []string
	// Inherited holds the owners, as namespace/cluster, whose marks without an ID are this cluster's.
	// Such marks were made by the first release, or without a target cluster.
	Inherited []string
	// Anonymous is true without a target cluster. The owner's name is then all that there is to go by.
	Anonymous bool

	// takenOver holds the marks that an operator has handed to this cluster, in the annotation's order.
	takenOver []string
}

// Owns reports whether a mark with this owner and this ID, which may be empty, is the cluster's.
func (i Identity) Owns(owner, id string) bool {
	if id == "" {
		return i.Anonymous || slices.Contains(i.Inherited, owner)
	}
	return slices.Contains(i.IDs(), id)
}

// IDs returns all that are the cluster's, oldest first.
func (i Identity) IDs() []string {
	if i.ID == "" {
		return slices.Clone(i.Former)
	}
	return append(slices.Clone(i.Former), i.ID)
}
