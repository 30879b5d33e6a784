package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const placementVersion = 1

// placement says where a Machine's VM is made, and as whom. It is written on the
// Machine before the first clone request, and from then on outranks the class.
type placement struct {
	Version int `json:"version"`
	// Machine exposes an annotation that was copied from another Machine.
	Machine string `json:"machine"`
	site
	Shared bool      `json:"shared"`
	Time   time.Time `json:"time"`
	// VMID is set if the Machine has claimed a VM that was there. Nothing is cloned under such a placement.
	VMID string `json:"vmID,omitempty"`
	// HandedOver says that an operator has made that VM.
	HandedOver bool `json:"handedOver,omitempty"`
}

// site is a vApp, its owner, and the user who was known to see it.
type site struct {
	Host    string `json:"host"`
	Org     string `json:"org"`
	VDC     string `json:"vdc"`
	VDCID   string `json:"vdcID"`
	VApp    string `json:"vApp"`
	Cluster string `json:"cluster"`
	User    string `json:"user"`
	UserID  string `json:"userID"`
	// Identity is the ID of the cluster that wrote this. The first release wrote none.
	Identity string `json:"identity,omitempty"`
}

func (s site) place() spi.Place { return spi.Place{VDCID: s.VDCID, VApp: s.VApp} }

func (s site) inVDC(nameOrID string) bool {
	return strings.EqualFold(strings.TrimSpace(s.VDC), nameOrID) || strings.Contains(strings.ToLower(nameOrID), s.VDCID)
}

func (s site) ownerName(namespace string) string {
	return owner{namespace: namespace, cluster: s.Cluster}.String()
}

func (s site) String() string {
	if s.wholeVDC() {
		return fmt.Sprintf("VDC %q of org %q at %s", s.VDC, s.Org, s.Host)
	}
	return fmt.Sprintf("vApp %q in VDC %q of org %q at %s", s.VApp, s.VDC, s.Org, s.Host)
}

// placementOf returns the Machine's placement, or nil if no clone was ever requested for it.
func placementOf(machine *v1alpha1.Machine) (*placement, error) {
	text, ok := machine.Annotations[api.AnnotationPlacement]
	if !ok {
		return nil, nil
	}
	var p placement
	if json.Unmarshal([]byte(text), &p) != nil || p.Version != placementVersion || p.VDCID == "" || p.VApp == "" {
		return nil, problemf(codes.InvalidArgument, "annotation %s was edited, or written by a later release; restore it, or remove it to look where the class says", api.AnnotationPlacement)
	}
	if p.Machine != machine.Name {
		return nil, nil
	}
	return &p, nil
}

// placements returns those of the cached Machines and standbys, of one class or, for "", of all. It leaves out those copied from another cluster.
func (d *Driver) placements(className string) (all []*placement) {
	for _, machine := range d.cluster.CachedMachines() {
		if className != "" && machine.Spec.Class.Name != className {
			continue
		}
		if p, _ := placementOf(machine); p != nil && d.mayOwn(p.site, machine.Namespace) {
			all = append(all, p)
		}
	}
	for _, machineClass := range d.cluster.CachedClasses() {
		standbys, _ := standbysOf(machineClass) // the standby loop reports a bad ledger
		for _, entry := range standbys {
			if (className == "" || machineClass.Name == className) && d.mayOwn(entry.site, machineClass.Namespace) {
				all = append(all, &entry.placement)
			}
		}
	}
	return all
}

// newPlacement returns where the class would put the Machine's VM now.
func (c *class) newPlacement(ctx context.Context, machine string) (*placement, error) {
	vdc, err := c.home(ctx)
	if err != nil {
		return nil, err
	}
	user, err := c.vcd.Login(ctx)
	if err != nil {
		return nil, err
	}
	p := &placement{
		Version: placementVersion,
		Machine: machine,
		site: site{
			Host:     c.secret.URL,
			Org:      c.secret.Org,
			VDC:      vdc.Name,
			VDCID:    vdc.ID,
			VApp:     c.spec.VAppName,
			Cluster:  c.spec.Cluster,
			User:     user.Name,
			UserID:   user.ID,
			Identity: c.self.ID,
		},
		Shared: c.spec.VAppName != "",
		Time:   time.Now().UTC().Truncate(time.Second),
	}
	if !p.Shared {
		p.VApp = c.owner().ownVApp(machine)
	}
	return p, nil
}

func (d *Driver) record(ctx context.Context, machine *v1alpha1.Machine, p *placement) error {
	text, err := json.Marshal(p)
	if err == nil {
		err = d.cluster.Annotate(ctx, machine, api.AnnotationPlacement, string(text))
	}
	if err != nil {
		return fmt.Errorf("record the VM's place on the Machine: %w", err)
	}
	return nil
}
