package vcdsim

import (
	"fmt"
	"strconv"
)

// The states in this file are those of the VCD 9.1 schema. No source has the words
// with which VCD refuses a thing in such a state, so those are made up.

// TemplateState is how far a template's upload has come.
type TemplateState int

// The states of a template.
const (
	TemplateReady TemplateState = iota
	// TemplateUploading is UNRESOLVED, and already shows its VM (vmware/terraform-provider-vcd#157).
	TemplateUploading
	// TemplateEmpty is UNRESOLVED, and shows no VM yet.
	TemplateEmpty
	// TemplateFailed is FAILED_CREATION.
	TemplateFailed
)

// SetTemplateState puts every template of that name in a state. Only a ready one can be cloned.
func (s *Simulator) SetTemplateState(name string, state TemplateState) error {
	return s.editTemplates(name, func(t *template) { t.state = state })
}

func (s *Simulator) editTemplates(name string, edit func(*template)) error {
	s.mu.Lock()
	defer s.unlock()
	err := fmt.Errorf("no template is named %q", name)
	for t := range s.templates() {
		if t.name == name {
			edit(t)
			s.tables[templateQuery].put(t.id, t.row())
			err = nil
		}
	}
	return err
}

// statuses returns the template's status in a direct read and in a query, which differ for a ready one.
func (t *template) statuses() (read, listed status) {
	switch t.state {
	case TemplateUploading, TemplateEmpty:
		return unresolved, unresolved
	case TemplateFailed:
		return failedCreation, failedCreation
	case TemplateReady:
	}
	return poweredOff, resolved
}

func (t *template) refuseClone() *refusal {
	return require(t.state == TemplateReady && !t.expired, badRequest(`The vApp template "%s" cannot be used in its current state.`, t.name))
}

// SetVDCEnabled enables or disables a VDC. A disabled one makes and starts nothing, but what runs in it goes on.
func (s *Simulator) SetVDCEnabled(name string, enabled bool) error {
	s.mu.Lock()
	defer s.unlock()
	v := find(s.vdcs, func(v *vdc) bool { return v.name == name })
	if v == nil {
		return fmt.Errorf("no VDC is named %q", name)
	}
	v.disabled = !enabled
	s.tables[vdcQuery].put(v.id, v.row())
	return nil
}

func (v *vdc) row() *row {
	return &row{ref: v.ref(), fields: map[string]string{
		"name": v.name, "orgName": Org, "isEnabled": strconv.FormatBool(!v.disabled), "isBusy": "false", "status": "READY",
	}}
}

func (v *vdc) refuseIfDisabled() *refusal {
	return require(!v.disabled, badRequest(`The VDC "%s" is disabled.`, v.name))
}

// SetStoragePolicyEnabled enables or disables a storage policy. A disabled one takes no clone.
func (s *Simulator) SetStoragePolicyEnabled(name string, enabled bool) error {
	return s.editStoragePolicy(name, func(p *storagePolicy) { p.disabled = !enabled })
}

func (p *storagePolicy) refuseIfDisabled() *refusal {
	return require(!p.disabled, badRequest(`The storage policy "%s" is disabled.`, p.name))
}

// FenceNetwork makes a network of a vApp "isolated" or "natRouted", as its owner can by hand. It keeps the org network's name.
func (s *Simulator) FenceNetwork(vAppName, networkName, mode string) error {
	s.mu.Lock()
	defer s.unlock()
	for _, app := range s.sortedVApps() {
		if n := find(app.networks, func(n *network) bool { return n.Name == networkName }); n != nil && app.name == vAppName {
			if app.fences == nil {
				app.fences = map[*network]string{}
			}
			app.fences[n] = mode
			return nil
		}
	}
	return fmt.Errorf("no vApp %q has a network %q", vAppName, networkName)
}
