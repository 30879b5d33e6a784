package endpoint

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// identify returns the cluster's identity. Where the target cluster cannot give it, a ledger does, if this
// controller has written that ledger on the very class that bears it. A copied ledger never counts.
func (m *Manager) identify(ctx context.Context, classes []*v1alpha1.MachineClass) (identity.Identity, error) {
	view := m.Opener.Cluster
	err := view.Identify(ctx)
	if err == nil && view.HasIdentity() {
		return view.Self(), nil
	}

	var written *record.Endpoint
	for _, class := range classes {
		entries, _ := record.EndpointsOf(class)
		for _, entry := range entries {
			// An entry with an ID is the later one, since a cluster gains its ID after it has run without a target.
			if entry.WrittenOn(class) && (written == nil || written.Identity == "") {
				written = &entry
			}
		}
	}
	if written == nil {
		return view.Self(), err
	}
	self := written.Self()
	// A controller that is taken back to --target-kubeconfig=none makes VMs without an ID again.
	self.Anonymous = self.Anonymous || !view.HasIdentity()
	return self, nil
}

// dropCopiedEntries makes the classes forget an endpoint that is another cluster's, so that this cluster makes its own.
func (s *syncer) dropCopiedEntries(ctx context.Context) error {
	for _, p := range those(s.parties, (*party).holds) {
		namespace := p.object.Namespace
		if s.self.Owns(p.entry.OwnerName(namespace), p.entry.Identity) {
			continue
		}
		// Machines that came with the class point to a restore, after which this cluster may yet take the endpoint over.
		cameWithIt := func(machine *v1alpha1.Machine) bool {
			at, _ := record.PlacementOf(machine)
			return at != nil && !s.self.Owns(at.OwnerName(namespace), at.Identity)
		}
		if slices.ContainsFunc(p.machines, cameWithIt) {
			s.allHaveLeft()
			us := owner.Owner{Namespace: namespace, Cluster: p.entry.Cluster, Self: s.self}
			return fmt.Errorf("the endpoint and some Machines of class %q were made by another cluster, and are left alone. To get a new endpoint, remove annotation %s from the class. %s",
				p.name(), api.AnnotationEndpoints, us.HowToTakeOver(p.entry.Identity))
		}
		if err := s.setEntry(ctx, p, nil); err != nil {
			return err
		}
	}
	return nil
}

// list stores the entry on each of the classes.
func (s *syncer) list(ctx context.Context, parties []*party) error {
	for _, p := range parties {
		entry := s.entry
		entry.Identity, entry.Former, entry.Inherited, entry.ClassUID = s.self.ID, s.self.Former, s.self.Inherited, p.object.UID
		if reflect.DeepEqual(p.entry, &entry) {
			continue
		}
		if err := s.setEntry(ctx, p, &entry); err != nil {
			return err
		}
	}
	return nil
}

// unlist takes the entry from each of the classes that has it, and so lets a deleted class go.
func (s *syncer) unlist(ctx context.Context, parties []*party) error {
	for _, p := range those(parties, (*party).holds) {
		if err := s.setEntry(ctx, p, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *syncer) setEntry(ctx context.Context, p *party, entry *record.Endpoint) error {
	err := s.EditLedger(ctx, p.name(), func(current *v1alpha1.MachineClass) (string, error) {
		entries, err := record.EndpointsOf(current)
		entries = slices.DeleteFunc(entries, func(e record.Endpoint) bool { return e.Name == s.Name })
		if entry != nil {
			entries = append(entries, *entry)
		}
		return record.EncodeEndpoints(entries), err
	})
	if err != nil {
		return fmt.Errorf("write annotation %s of class %q: %w", api.AnnotationEndpoints, p.name(), err)
	}
	p.entry = entry
	return nil
}

// note keeps the load balancer's note in the ledgers of the classes.
type note struct {
	syncer  *syncer
	parties []*party
}

func (n note) Load() string { return n.syncer.entry.Note }

func (n note) Store(ctx context.Context, text string) error {
	n.syncer.entry.Note = text
	return n.syncer.list(ctx, n.parties)
}
