package sandbox

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/programs"
)

// AddOn is a program of the product that a sandbox runs only if it is asked to. Its output goes to
// NAME.log, and its process ID to NAME.pid.
type AddOn string

// CloudController initializes the Nodes and makes the load balancers of Services.
const CloudController AddOn = "cloud-controller"

// AddOns returns all that there are.
func AddOns() []AddOn { return []AddOn{CloudController} }

func (s *Sandbox) runs(addOn AddOn) bool { return slices.Contains(s.with, addOn) }

// find returns the path of the add-on's program.
func (a AddOn) find(ctx context.Context, progress io.Writer) (string, error) {
	if a != CloudController {
		return "", fmt.Errorf("the sandbox knows no add-on named %q", a)
	}
	return programs.CloudController(ctx, progress)
}
