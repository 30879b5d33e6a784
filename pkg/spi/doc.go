// Package spi is the provider's view of VMware Cloud Director (VCD), in types
// of its own. It is the only package that talks to VCD.
//
// Callers share one login, task poller and listing per credential, and one
// queue per vApp. Exported methods retry what is worth retrying, look before
// they resend a change, and return errors that match one of the Err values.
package spi
