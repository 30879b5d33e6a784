// Command sandbox-guest boots a real guest of the sandbox from the inside, and stands in for
// systemctl and VMware Tools there. Only the sandbox runs it. See docs/development/sandbox.md.
package main

import (
	"os"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guestos"
)

func main() { os.Exit(guestos.Main(os.Args)) }
