package main

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clusterrecord"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/definedentity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

func (t *trial) readVersions(ctx context.Context) error {
	var offered struct {
		Versions []string `xml:"VersionInfo>Version"`
	}
	if err := t.tap.send(ctx, http.MethodGet, "/api/versions", "", "", &offered); err != nil {
		return err
	}
	var oldest, newest *version.Version
	for _, text := range offered.Versions {
		v, err := version.ParseGeneric(text)
		// A preview, such as 39.0.0-alpha, loses its suffix in parsing. The programs never use one.
		if err != nil || v.String() != text {
			continue
		}
		if oldest == nil || v.LessThan(oldest) {
			oldest = v
		}
		if newest == nil || newest.LessThan(v) {
			newest = v
		}
	}
	if newest == nil {
		return errors.New("VCD lists no released version")
	}
	t.answer(newestVersion, newest.String(), "VCD lists %d versions", len(offered.Versions))
	t.answer(oldestVersion, oldest.String(), "that counts deprecated versions too")
	return nil
}

// omitETag sends the record's entity back as it is.
func (t *trial) omitETag(ctx context.Context, record clusterrecord.Record) error {
	objects, err := record.Find(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(objects, func(o clusterrecord.Object) bool { return o.Entity })
	if i < 0 {
		return errors.New("the record's entity is no longer listed")
	}
	client, path := rest.ClientOf(t.vcd), openAPI+"/entities/"+objects[i].ID
	entity, _, err := rest.ReadJSON[definedentity.Entity](ctx, client, rest.Get(path))
	if err != nil {
		return err
	}
	// These are the fields that the record's own update has just sent with If-Match, so a refusal is due to the header.
	request, err := rest.WithJSON(http.MethodPut, path, definedentity.Entity{Name: entity.Name, Type: entity.Type, ExternalID: entity.ExternalID, Document: entity.Document})
	if err != nil {
		return err
	}
	if err = client.Run(ctx, request); rest.IsStale(err) {
		t.answer(entityWithoutETag, no, "%v", err)
		return nil
	}
	return t.answerAccepted(entityWithoutETag, err, "the update passed")
}
