package clusterrecord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/definedentity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// entityType is the one that kubernetes/cluster-entity-type.json defines.
var entityType = definedentity.Type{Vendor: "mcmvcd", Name: "kubernetesCluster", Version: "1.0.0"}

// These are the parts of the entity's document.
const (
	partMark           = "mark"
	partCluster        = "cluster"
	partInfrastructure = "infrastructure"
)

func (r Record) entities() definedentity.Client { return definedentity.New(r.VCD, entityType) }

// CheckEntityType returns an error unless this user can see the type that AsEntity needs.
func (r Record) CheckEntityType(ctx context.Context) error { return r.entities().CheckType(ctx) }

// writeEntity makes the cluster have one entity, and makes that show the content.
func (r Record) writeEntity(ctx context.Context, vApp *spi.VApp, content Content) error {
	id, err := r.ensureEntity(ctx, vApp)
	if err != nil {
		return fmt.Errorf("keep the cluster's record as a defined entity: %w", err)
	}
	if err := r.entities().Update(ctx, id, content.applyTo); err != nil {
		return fmt.Errorf("write the cluster's record to the entity %s: %w", id, err)
	}
	return nil
}

func (r Record) ensureEntity(ctx context.Context, vApp *spi.VApp) (id string, _ error) {
	found, err := r.findEntities(ctx)
	if rest.IsMissing(err) || (err == nil && len(found) == 0) {
		if err := r.CheckEntityType(ctx); err != nil {
			return "", err
		}
	}
	if err != nil {
		return "", err
	}
	if err := r.setMetadata(ctx, vApp, map[string]string{keyEntityType: entityType.URN()}); err != nil {
		return "", err
	}
	if len(found) == 0 {
		document := definedentity.Document{}
		if _, err := setPart(document, partMark, r.Owner.Mark(purpose)); err != nil {
			return "", err
		}
		return r.entities().Create(ctx, r.name(), document)
	}
	// A second entity is made if the reply to a create is lost, and the next list does not show the first one yet.
	for _, spare := range found[1:] {
		if err := r.entities().Delete(ctx, spare); err != nil {
			return "", fmt.Errorf("delete the second entity %s: %w", spare.ID, err)
		}
	}
	return found[0].ID, nil
}

// findEntities returns the entities that carry the mark of this record. They are sorted, so that all writers agree on the first.
func (r Record) findEntities(ctx context.Context) ([]definedentity.Entity, error) {
	listed, err := r.entities().List(ctx)
	listed = slices.DeleteFunc(listed, func(e definedentity.Entity) bool {
		var mark string
		return json.Unmarshal(e.Document[partMark], &mark) != nil || !r.owns(mark)
	})
	slices.SortFunc(listed, func(a, b definedentity.Entity) int { return strings.Compare(a.ID, b.ID) })
	return listed, err
}

// findAll returns all that holds the record. Most users may not list entities, which is an error only if the record says that it has one.
func (r Record) findAll(ctx context.Context) ([]*spi.VApp, []definedentity.Entity, error) {
	vApps, err := r.findVApps(ctx)
	if err != nil {
		return nil, nil, err
	}
	entities, listErr := r.findEntities(ctx)
	if listErr == nil {
		return vApps, entities, nil
	}
	listErr = fmt.Errorf("look for the cluster's record among the entities of type %s: %w", entityType.URN(), listErr)
	if !rest.IsWithheld(listErr) {
		return nil, nil, listErr
	}
	for _, vApp := range vApps {
		metadata, err := r.VCD.VAppMetadata(ctx, vApp.ID)
		if err != nil {
			return nil, nil, fmt.Errorf("read the cluster's record in vApp %q: %w", vApp.Name, err)
		}
		if metadata[keyEntityType] != "" {
			return nil, nil, fmt.Errorf("%w; give the user the rights on that type again, or if it has been removed, delete the metadata %s of vApp %q", listErr, keyEntityType, vApp.Name)
		}
	}
	return vApps, nil, nil
}

// applyTo writes the content's parts into the document, and reports whether that has changed it.
func (c Content) applyTo(document definedentity.Document) (changed bool, _ error) {
	var clusterChanged, infrastructureChanged bool
	var clusterErr, infrastructureErr error
	if c.Cluster != nil {
		cluster := *c.Cluster
		var stored Cluster
		if cluster.LatestError == nil && json.Unmarshal(document[partCluster], &stored) == nil {
			cluster.LatestError = stored.LatestError
		}
		clusterChanged, clusterErr = setPart(document, partCluster, cluster)
	}
	if c.Infrastructure != nil {
		infrastructureChanged, infrastructureErr = setPart(document, partInfrastructure, c.Infrastructure)
	}
	return clusterChanged || infrastructureChanged, errors.Join(clusterErr, infrastructureErr)
}

// setPart reports whether the value differs from the stored one. VCD may store the keys in another order, so text is not compared.
func setPart[Value any](document definedentity.Document, part string, value Value) (changed bool, _ error) {
	text, err := json.Marshal(value)
	if err != nil {
		return false, err
	}
	changed = !jsonpatch.Equal(document[part], text)
	document[part] = text
	return changed, nil
}
