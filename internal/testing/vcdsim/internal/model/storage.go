package model

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// StoragePolicy is a storage policy, which both VDCs have under IDs of their own.
type StoragePolicy struct {
	Name string
	// IDs holds its ID in each VDC.
	IDs map[*VDC]string
	// IOPS is what a disk gets by default. Zero means that IOPS are not managed.
	IOPS     int
	Disabled bool
}

func (p *StoragePolicy) Ref(in *VDC) xmldoc.Ref {
	return xmldoc.Ref{
		Kind: "vdcStorageProfile", Path: "/api/vdcStorageProfile/" + p.IDs[in],
		Name: p.Name, URN: "urn:vcloud:vdcstorageProfile:" + p.IDs[in],
	}
}

// StoragePolicyOf returns the policy with that ID, and the VDC in which it has it.
func (w *World) StoragePolicyOf(id string) (*StoragePolicy, *VDC, *refusal.Refusal) {
	for _, p := range w.StoragePolicies {
		for in, known := range p.IDs {
			if known == id {
				return p, in, nil
			}
		}
	}
	return nil, nil, refusal.Forbidden("ORG_VDC_STORAGE_POLICY_VIEW", id)
}

// storagePolicyFor returns the policy that r refers to, or fallback if r is nil.
func (w *World) storagePolicyFor(r *request.Reference, fallback *StoragePolicy) (*StoragePolicy, *refusal.Refusal) {
	if r == nil {
		return fallback, nil
	}
	p, _, refused := w.StoragePolicyOf(r.ID())
	return p, refused
}

// refuseIfDisabled refuses a clone onto a disabled policy. No source has VCD's words for that.
func (p *StoragePolicy) refuseIfDisabled() *refusal.Refusal {
	return refusal.Unless(!p.Disabled, refusal.BadRequest(`The storage policy "%s" is disabled.`, p.Name))
}
