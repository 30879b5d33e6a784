// Package api reads what users write, and names what the provider stores. It decodes the
// providerSpec of a MachineClass and the keys of its Secret, and defines provider IDs, annotations,
// labels and finalizers. It forgives harmless slips, and reports all real mistakes at once.
//
// To write a providerSpec, use package v1alpha1.
package api
