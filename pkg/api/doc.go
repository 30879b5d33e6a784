// Package api defines what users write and what the provider stores: the
// providerSpec of a MachineClass, the keys of its Secret, provider IDs and
// annotations. It reads input generously and reports every mistake at once.
package api
