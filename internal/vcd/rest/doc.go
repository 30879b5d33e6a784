// Package rest sends requests to VMware Cloud Director (VCD). It logs in, limits the load, turns
// failures into errors of a few kinds, and waits for tasks. It knows no VMs or vApps: those are in pkg/spi.
//
// A Factory makes one Client for each login, and ClientOf returns that of an spi.Client.
// A call to the XML API or to the OpenAPI is built from these parts:
//
//   - Get, WithXML and WithJSON make a Request.
//   - Client.Send sends it, and Read or ReadJSON also decodes the reply.
//   - Client.Run sends a change and waits for its task. For the OpenAPI, Start, AwaitID and Outcome do that in steps.
//   - Records reads all pages of a query, and Values or CursorPages all pages of a list in the OpenAPI.
//   - Each of these makes one attempt. Retry repeats an attempt while VCD is busy or unavailable.
//
// For example:
//
//	disk, err := rest.Retry(ctx, func() (*types.Disk, error) {
//		return rest.Read[types.Disk](ctx, client, rest.Get("/api/disk/"+id), "Disk")
//	})
//
// An error matches one of the Err values, or the error of the caller's context. Its text is one
// line without credentials, so that it can go into an Event.
package rest
