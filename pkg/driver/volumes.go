package driver

import (
	"context"
	"regexp"

	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
)

const namedDiskCSIDriver = "named-disk.csi.cloud-director.vmware.com"

// GetVolumeIDs returns the names of the named disks among the volumes, so that
// a drain waits for them to be detached.
func (d *Driver) GetVolumeIDs(_ context.Context, req *mcm.GetVolumeIDsRequest) (*mcm.GetVolumeIDsResponse, error) {
	response := &mcm.GetVolumeIDsResponse{}
	for _, spec := range req.PVSpecs {
		if spec != nil && spec.CSI != nil && spec.CSI.Driver == namedDiskCSIDriver && spec.CSI.VolumeHandle != "" {
			// MCM uses the ID as a regular expression.
			response.VolumeIDs = append(response.VolumeIDs, regexp.QuoteMeta(spec.CSI.VolumeHandle))
		}
	}
	return response, nil
}
