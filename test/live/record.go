package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// siteOwner owns the record, and all that is made on the gateway. It differs from the owner of
// the VMs, since a network is not deleted while a query still shows a VM of its cluster.
func (t *trial) siteOwner() owner.Owner {
	return owner.Owner{Namespace: t.id, Cluster: t.id + "-site", UniqueName: true}
}

// tryRecord takes the cluster's record through the calls that the cloud controller would make.
func (t *trial) tryRecord(ctx context.Context) {
	record := clusterrecord.Record{VCD: t.vcd, Owner: t.siteOwner(), VDCID: t.vdcID}
	t.onCleanUp(fmt.Sprintf("the vApp and the defined entity named %s... in VDC %q", record.Owner.Cluster, t.vdcName()), record.Delete)
	write := func(ctx context.Context, version string, wantObjects int) error {
		if err := record.Write(ctx, clusterrecord.Content{Cluster: &clusterrecord.Cluster{KubernetesVersion: version}}); err != nil {
			return err
		}
		return t.awaitRecord(ctx, record, wantObjects)
	}
	noEntity := skip("it needs the record's entity, which was not made; see the checks")

	if !t.check(ctx, "Write the cluster's record, and change it", whole(func(ctx context.Context) error {
		if err := write(ctx, "v1.0.0", 1); err != nil {
			return skipIfForbidden(err, "make a vApp with metadata")
		}
		return write(ctx, "v1.0.1", 1)
	})) {
		t.leaveOpen(noEntity, entityWithoutETag)
		return
	}
	hasEntity := t.check(ctx, "Keep it as a defined entity too", whole(func(ctx context.Context) error {
		if err := record.CheckEntityType(ctx); errors.Is(err, rest.ErrInvalid) || errors.Is(err, rest.ErrForbidden) {
			return skip("%v", err)
		} else if err != nil {
			return err
		}
		record.AsEntity = true
		return skipIfForbidden(write(ctx, "v1.0.2", 2), "make such an entity")
	}))
	if hasEntity {
		t.try(ctx, nothingToTidy, experiment{"Change the entity without If-Match", func(ctx context.Context) error { return t.omitETag(ctx, record) }, []question{entityWithoutETag}})
	} else {
		t.leaveOpen(noEntity, entityWithoutETag)
	}
	t.check(ctx, "Delete the record, and prove that it is gone", whole(func(ctx context.Context) error {
		if err := record.Delete(ctx); err != nil {
			return err
		}
		return t.awaitRecord(ctx, record, 0)
	}))
}

// awaitRecord allows for the lag of the list of entities.
func (t *trial) awaitRecord(ctx context.Context, record clusterrecord.Record, wantObjects int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lagPatience, fmt.Errorf("VCD does not show %d objects of the record after %s", wantObjects, lagPatience))
	defer cancel()
	return t.poll(ctx, func() (bool, error) {
		found, err := record.Find(ctx)
		return len(found) == wantObjects, err
	})
}
