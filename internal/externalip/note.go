package externalip

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Note is a short text that the caller keeps for one purpose, such as an annotation on a Service. Only IP Spaces need it.
//
// An allocation has no mark in three cases: between the task that makes it and the one that marks it, between the two tasks that
// release it, and perhaps while the gateway uses it. The note is then the only proof that it is ours and not a stranger's.
type Note interface {
	// Load returns what was last stored, or "".
	Load() string
	// Store returns once the text will survive a restart. An empty text removes the note.
	Store(ctx context.Context, text string) error
}

// entry is one allocation in a note. Its fields are stored, so they must not change.
type entry struct {
	// For stands for the cluster and the purpose, so that a copy of the note on another object counts for nothing.
	For   string `json:"for"`
	Space string `json:"space"`
	// ID is empty until it is known what the request has allocated. Address is zero until then, unless one was asked for.
	ID      string     `json:"id,omitempty"`
	Address netip.Addr `json:"address,omitzero"`
	// Since is when the request was made, and later when its result was learnt.
	Since time.Time `json:"since,omitzero"`

	// The fields below are those of a request whose outcome is not known yet.

	Task string `json:"task,omitempty"`
	// Others holds the addresses that were unused before the request, and so cannot be its result.
	Others []netip.Addr `json:"others,omitempty"`
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// ledger is the note of one purpose during one call.
type ledger struct {
	purpose owner.Purpose
	// subject is the For of new entries.
	subject string
	note    Note
	stored  string
	entries []*entry
}

func (a Addresses) openLedger(purpose owner.Purpose, note Note) *ledger {
	purpose.Part = ""
	l := &ledger{purpose: purpose, subject: subjectOf(a.owner, purpose), note: note}
	if note == nil {
		return l
	}
	l.stored = note.Load()
	// A note that cannot be read proves nothing, which is safe: no allocation is taken or released because of it.
	if json.Unmarshal([]byte(l.stored), &l.entries) != nil {
		l.entries = nil
	}
	subjects := []string{l.subject}
	if a.owner.UniqueName || a.owner.Self.Owns(a.owner.String(), "") {
		// The note may be from before the cluster had its ID.
		subjects = append(subjects, subjectOf(owner.Owner{Namespace: a.owner.Namespace, Cluster: a.owner.Cluster}, purpose))
	}
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool { return e == nil || !slices.Contains(subjects, e.For) })
	return l
}

func subjectOf(o owner.Owner, purpose owner.Purpose) string {
	return o.Suffix(string(purpose.Use), purpose.Key)
}

func (l *ledger) has(id string) bool {
	return slices.ContainsFunc(l.entries, func(e *entry) bool { return e.ID == id })
}

func (l *ledger) add(allocated allocation) {
	if !l.has(allocated.ID) {
		l.entries = append(l.entries, &entry{For: l.subject, Space: allocated.space.ID, ID: allocated.ID, Address: allocated.Address})
	}
}

func (l *ledger) drop(matches func(*entry) bool) { l.entries = slices.DeleteFunc(l.entries, matches) }

// save stores the note if it has changed.
func (l *ledger) save(ctx context.Context) error {
	text := ""
	if len(l.entries) > 0 {
		encoded, err := json.Marshal(l.entries)
		if err != nil {
			return err
		}
		text = string(encoded)
	}
	if l.note == nil || text == l.stored {
		return nil
	}
	if err := l.note.Store(ctx, text); err != nil {
		return rest.Wrap(err, "note which address is allocated")
	}
	l.stored = text
	return nil
}
