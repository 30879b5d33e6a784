//go:build external

package vcdsim

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/openapi"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

// newerRoutes are how the routes begin that came after version 37.2 of VMware's OpenAPI description.
var newerRoutes = []string{
	"/cloudapi/2.0.0/edgeGateways/urn:vcloud:gateway:{id}/firewall/rules",
}

// newerFields are missing from that file, by the name of their definition.
var newerFields = map[string][]string{
	// Newer VCDs send this one.
	"Session": {"operatingOrg"},
	// These belong to the subtype VdcVmPolicy, and are in VdcComputePolicyV2 of go-vcloud-director v2.26.1.
	"VdcComputePolicy2": {"isVgpuPolicy", "cpuCount", "coresPerSocket", "memory"},
}

// If VCD_OPENAPI_FILE names the description, what departs from it is a violation. So the specs of any package check
// their real requests, and the simulator's replies to them.
func init() {
	file := os.Getenv("VCD_OPENAPI_FILE")
	if file == "" {
		return
	}
	text, err := os.ReadFile(file) //nolint:gosec // The person who runs the tests names the file.
	if err != nil {
		panic(fmt.Errorf("reading VCD_OPENAPI_FILE: %w", err))
	}
	description, err := openapi.Parse(text, newerFields)
	if err != nil {
		panic(fmt.Errorf("reading VCD_OPENAPI_FILE (%s): %w", file, err))
	}
	audit = func(e rest.Exchange) error {
		_, path, _ := strings.Cut(e.Route, " ")
		if !strings.HasPrefix(path, "/cloudapi/") || slices.ContainsFunc(newerRoutes, func(start string) bool { return strings.HasPrefix(path, start) }) {
			return nil
		}
		return description.Check(e)
	}
}
