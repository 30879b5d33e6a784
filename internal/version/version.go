// Package version says which build of the provider is running.
package version

import "runtime/debug"

// stamped is set by the linker in builds made with make.
var stamped string

// Get returns the stamped version or, after go install, the module's.
func Get() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// UserAgent names the provider to VCD and to API servers.
func UserAgent() string { return "machine-controller-manager-provider-vcd/" + Get() }
