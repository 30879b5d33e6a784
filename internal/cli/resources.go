package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/resources"
)

type resourcesReport struct {
	Resources []resourceRow `json:"resources"`
	// Unread names the parts of VCD that could not be read, and that may hold more.
	Unread []unreadPart `json:"unread,omitempty"`
	// Warnings say what the list cannot show.
	Warnings []string `json:"warnings,omitempty"`
}

type resourceRow struct {
	Namespace string `json:"namespace"`
	resources.Item
}

type unreadPart struct {
	Namespace string `json:"namespace"`
	resources.Unread
}

// listResources is the command that lists all that the cluster of the selected classes has in VCD.
func listResources(ctx context.Context, in *input) console.Report {
	r := resourcesReport{Resources: []resourceRow{}}
	if !in.fromCluster {
		r.Warnings = append(r.Warnings, "files alone cannot tell what is an orphan, nor this cluster from another of its name; add --kubeconfig for that")
	}
	for _, namespace := range in.namespaces() {
		classes := inNamespace(in.selected, namespace)
		listing := in.driverFor(classes[0]).Resources(ctx, resources.Request{
			Classes: classes, SecretOf: in.usableSecretOf, Complete: in.fromCluster,
			Reading: func(part string) { in.progress.WaitFor(ctx, "VCD, for %s", part) },
		})
		for _, item := range listing.Items {
			r.Resources = append(r.Resources, resourceRow{namespace, item})
		}
		for _, part := range listing.Unread {
			r.Unread = append(r.Unread, unreadPart{namespace, part})
		}
	}
	return r
}

func (r resourcesReport) Failed() bool { return len(r.Unread) > 0 }

func (r resourcesReport) WriteTable(table io.Writer) {
	console.WriteRow(table, "KIND", "NAME", "IN", "FOR", "ADDRESS", "STATE")
	for _, row := range r.Resources {
		console.WriteRow(table, string(row.Kind), row.Name, row.In, row.For, row.Address, row.State)
	}
	for _, warning := range r.Warnings {
		console.WriteRow(table, "Warning: "+warning)
	}
	for _, part := range r.Unread {
		console.WriteRow(table, fmt.Sprintf("Error: this list lacks %s: %s", part.Part, part.Error))
	}
}
