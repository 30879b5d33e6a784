// Package helm brings one Helm release to a wanted state. It reduces what the cluster shows to a State, and then takes
// the one action for that State. Releases of others are never touched.
//
// Its caller must be the only one that runs, as the holder of a leader Lease is: an operation that we began and that no
// Client is running counts as crashed.
package helm

import "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/source"

// Source says where a chart comes from.
type Source = source.Source

// Release is what is wanted.
type Release struct {
	// Chart is the chart's name, and the release's.
	Chart     string
	Namespace string
	Source    Source
	Values    Values
}

// State is how the cluster compares with a Release.
type State string

const (
	// Absent means that nobody has the chart installed.
	Absent State = "absent"
	// Current means that we deployed the latest revision, and from just what is wanted.
	Current State = "current"
	// Outdated means that something else is wanted now, or that a person changed our release.
	Outdated State = "outdated"
	// Pending means that an install, upgrade, rollback or uninstall is under way, or was cut short.
	Pending State = "pending"
	// Failed means that the latest revision of our release failed.
	Failed State = "failed"
	// Foreign means that somebody else has the chart installed, or holds the name of our release.
	// A release of ours that is serving stays in our care, whatever is installed beside it later.
	Foreign State = "foreign"
)

// Status is what the cluster shows. Its State is empty if the cluster could not be read.
type Status struct {
	State State
	// Name, Namespace and Version are those of the release found, ours or foreign. Version is
	// the chart's, in the latest revision.
	Name, Namespace, Version string
	// Serving means that some revision has been deployed, so that its objects are there.
	Serving bool
}
