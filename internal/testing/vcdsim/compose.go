package vcdsim

import (
	"cmp"
	"net/http"
	"strings"
)

// composeParams is the body of both composeVApp and recomposeVApp.
type composeParams struct {
	Name        string        `xml:"name,attr"`
	Deploy      *bool         `xml:"deploy,attr"`
	PowerOn     *bool         `xml:"powerOn,attr"`
	Description *string       `xml:"Description"`
	Sections    sections      `xml:"InstantiationParams"`
	Items       []sourcedItem `xml:"SourcedItem"`
	DeleteItems []reference   `xml:"DeleteItem"`
}

// sections are InstantiationParams: two for a vApp and two for a VM.
type sections struct {
	Lease         *leaseSection         `xml:"LeaseSettingsSection"`
	Networks      *networkConfigSection `xml:"NetworkConfigSection"`
	Customization *customizationSection `xml:"GuestCustomizationSection"`
	Connections   *connectionSection    `xml:"NetworkConnectionSection"`
}

type sourcedItem struct {
	Source      reference        `xml:"Source"`
	Name        string           `xml:"VmGeneralParams>Name"`
	Description string           `xml:"VmGeneralParams>Description"`
	Sections    sections         `xml:"InstantiationParams"`
	Policy      *reference       `xml:"StorageProfile"`
	Compute     *computePolicies `xml:"ComputePolicy"`
}

func (i sourcedItem) vmName() string { return cmp.Or(i.Name, i.Source.Name, templateComputerName) }

// composition is an accepted compose or recompose.
type composition struct {
	task        *task
	name        string
	description string
	networks    []*network
	lease       lease
	clones      []*clone
	removals    []*vm
	// These apply to every VM of the vApp, and default to true (VCD 9.1 schema,
	// VAppCreationParamsType).
	deploy, powerOn bool
}

// compose answers with the new vApp and its task inside (recordings of
// astratto/vcloud-rest).
func (s *Simulator) compose(c *call) (reply, *refusal) {
	in, no := s.targetVDC(c)
	if no != nil {
		return reply{}, no
	}
	params, no := decode[composeParams](c)
	switch {
	case no != nil:
		return reply{}, no
	case params.Name == "":
		return reply{}, invalid("The vApp needs a name.")
	case s.vAppNamed(params.Name, in) != nil:
		return reply{}, duplicateName(params.Name)
	}
	app := s.newVApp(params.Name, in, c.session.user)
	app.lease, _ = s.grant(leaseSection{}, defaultLease)
	plan, no := s.plan(app, params)
	if no != nil {
		return reply{}, no
	}
	plan.applySettings(app)
	s.vApps[app.id] = app
	s.begin(c, opCompose, app, plan)
	answer := c.xmlReply(http.StatusCreated, "vApp", s.vAppElement(c, app))
	answer.header.Set("Location", c.base+app.ref().path)
	return answer, nil
}

func (s *Simulator) recompose(c *call, app *vApp) (reply, *refusal) {
	params, no := decode[composeParams](c)
	if no == nil {
		no = s.refuseRecompose(app, params.Name)
	}
	if no != nil {
		return reply{}, no
	}
	plan, no := s.plan(app, params)
	if no != nil {
		return reply{}, no
	}
	plan.applySettings(app)
	s.begin(c, opRecompose, app, plan)
	return c.accepted(plan.task), nil
}

func (s *Simulator) refuseRecompose(app *vApp, newName string) *refusal {
	switches := s.config.Switches
	conflicts := func(op operation) bool { return op != opRecompose || !switches.OverlappingRecomposes }
	if no := app.refuseIfBusy(conflicts); no != nil {
		return no
	}
	if app.broken {
		return badRequest(`The requested operation could not be executed since vApp "%s" is in state %s.`, app.name, failedCreation)
	}
	if newName != "" && newName != app.name && s.vAppNamed(newName, app.vdc) != nil {
		return duplicateName(newName)
	}
	if switches.BusyDuringRecompose {
		return refuseIfAnyBusy(app.vms, conflicts)
	}
	return nil
}

// plan checks a request and, if it is acceptable, adds its VMs to the vApp.
func (s *Simulator) plan(app *vApp, params composeParams) (*composition, *refusal) {
	if no := cmp.Or(app.vdc.refuseIfDisabled(), app.refuseIfExpired()); no != nil {
		return nil, no
	}
	plan := &composition{
		name: cmp.Or(params.Name, app.name), description: valueOr(params.Description, app.description),
		deploy: valueOr(params.Deploy, true), powerOn: valueOr(params.PowerOn, true),
	}
	if params.Description == nil && s.config.Switches.RecomposeClearsDescription {
		plan.description = ""
	}
	var no *refusal
	if plan.networks, plan.lease, no = s.planSections(app, params.Sections); no != nil {
		return nil, no
	}
	if plan.removals, no = s.planRemovals(app, params.DeleteItems); no != nil {
		return nil, no
	}
	for _, item := range params.Items {
		next, no := s.planClone(app, item, plan.networks)
		if no != nil {
			for _, earlier := range plan.clones {
				s.removeVM(earlier.vm)
			}
			return nil, no
		}
		plan.clones = append(plan.clones, next)
	}
	return plan, nil
}

func (p *composition) applySettings(app *vApp) {
	app.name, app.description, app.networks, app.lease = p.name, p.description, p.networks, p.lease
}

func (s *Simulator) planSections(app *vApp, wanted sections) (networks []*network, granted lease, no *refusal) {
	networks, granted = app.networks, app.lease
	if wanted.Customization != nil || wanted.Connections != nil {
		return nil, lease{}, invalid("The InstantiationParams of a vApp hold a section of a VM.")
	}
	if wanted.Lease != nil {
		granted, no = s.grant(*wanted.Lease, app.lease)
	}
	if no == nil && wanted.Networks != nil {
		if networks, no = s.bridged(app, wanted.Networks); no == nil {
			no = app.keepsNICsConnected(networks)
		}
	}
	return networks, granted, no
}

func (s *Simulator) planRemovals(app *vApp, items []reference) ([]*vm, *refusal) {
	var removals []*vm
	for _, item := range items {
		v := s.vms[item.id()]
		switch {
		case v == nil || v.vApp != app:
			return nil, forbidden("VAPP_VM_VIEW", item.id())
		case s.revoked[RightDelete]:
			return nil, forbidden(string(RightDelete), v.id)
		case v.deployed:
			return nil, stillDeployed("VM", v.name)
		}
		removals = append(removals, v)
	}
	return removals, refuseIfAnyBusy(removals, anyOperation)
}

// planClone adds the unfinished VM of one item, which from now on holds its
// name, its addresses and its share of the quota.
func (s *Simulator) planClone(app *vApp, item sourcedItem, networks []*network) (*clone, *refusal) {
	v, nics, no := s.describeClone(app, item, networks)
	if no == nil {
		no = s.refuseVMName(app, v.name)
	}
	if no != nil {
		return nil, no
	}
	if limit := s.config.Switches.MaxVMsPerVApp; len(app.vms) >= limit {
		return nil, badRequest(`The vApp "%s" would exceed the limit of %d virtual machines in a vApp.`, app.name, limit)
	}
	shortage := s.refuseToStore(v, v.settings)
	if shortage == nil {
		shortage = s.plug(v, nics)
	}
	if shortage != nil && !s.config.Switches.LateQuotaErrors {
		return nil, shortage
	}
	s.addVM(v)
	return &clone{vm: v, shortage: shortage}, nil
}

func (s *Simulator) describeClone(app *vApp, item sourcedItem, networks []*network) (v *vm, nics []nic, no *refusal) {
	if !strings.Contains(item.Source.HREF, "/api/vAppTemplate/vm-") {
		return nil, nil, invalid("The source %s is not the VM of a template.", item.Source.HREF)
	}
	if item.Sections.Lease != nil || item.Sections.Networks != nil {
		return nil, nil, invalid("The InstantiationParams of a VM hold a section of a vApp.")
	}
	source, no := s.templateOfVM(item.Source.id())
	if no != nil {
		return nil, nil, no
	}
	policy, no := s.policyAt(item.Policy, s.policies[0])
	if no == nil {
		no = cmp.Or(source.refuseClone(), policy.refuseIfDisabled())
	}
	if no != nil {
		return nil, nil, no
	}
	v = s.newVM(item.vmName(), app, templateSettings(source.name, policy))
	s.restartLease(source)
	v.disks[0].policy = source.rootPolicy
	v.template, v.linked, v.description = source.name, s.fastProvisioned, templateDescription
	if !s.config.Switches.DropCloneDescription {
		v.description = cmp.Or(item.Description, templateDescription)
	}
	no = cmp.Or(s.applyComputePolicies(&v.settings, item.Compute, app.vdc), v.inherit(source.final), v.customize(item.Sections.Customization))
	if v.sizing == nil {
		v.sizing = app.vdc.defaultSizing
		v.sizing.impose(&v.settings)
	}
	if no == nil && item.Sections.Connections != nil {
		nics, no = item.Sections.Connections.nics(networks)
	}
	return v, nics, no
}

func valueOr[T any](pointer *T, fallback T) T {
	if pointer == nil {
		return fallback
	}
	return *pointer
}
