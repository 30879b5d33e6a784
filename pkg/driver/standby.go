package driver

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// A standby is made, found and deleted as the VM of a made-up Machine is, and so
// under the same rules. Its placement stands in a ledger on its class. Its
// metadata is written last, and says that it is ready.
type standby struct {
	placement
	// Shape is what the class asked for when the clone began.
	Shape string `json:"shape"`
}

type standbyLedger struct {
	Version int       `json:"version"`
	VMs     []standby `json:"vms"`
}

func standbysOf(machineClass *v1alpha1.MachineClass) ([]standby, error) {
	text := machineClass.Annotations[api.AnnotationStandbys]
	var l standbyLedger
	if text != "" && (json.Unmarshal([]byte(text), &l) != nil || l.Version != placementVersion) {
		return nil, fmt.Errorf("annotation %s was edited, or written by a later release; restore it or remove it", api.AnnotationStandbys)
	}
	return l.VMs, nil
}

func encodeStandbys(entries []standby) string {
	if len(entries) == 0 {
		return ""
	}
	text, _ := json.Marshal(standbyLedger{Version: placementVersion, VMs: entries}) // text and times cannot fail
	return string(text)
}

func (d *Driver) allStandbys() (all []standby) {
	for _, machineClass := range d.cluster.CachedClasses() {
		entries, _ := standbysOf(machineClass) // the standby loop reports a bad ledger
		all = append(all, entries...)
	}
	return all
}

// standbyTimeout puts a standby's clone behind that of any Machine.
const standbyTimeout = 24 * time.Hour

func (c *class) standbySubject(at placement) *subject {
	machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: at.Machine, Namespace: c.object.Namespace, CreationTimestamp: metav1.Now()}}
	machine.Spec.MachineConfiguration = &v1alpha1.MachineConfiguration{MachineCreationTimeout: &metav1.Duration{Duration: standbyTimeout}}
	return &subject{class: c, machine: machine, placement: &at, standby: true}
}

const shapePrefix = "v1:"

// shapeOf sums up all that a standby has before it is claimed. It goes by IDs,
// so it also changes when a template is replaced under its name.
func (c *class) shapeOf(b blueprint) string {
	policyID := func(p *spi.ComputePolicy) string {
		if p == nil {
			return ""
		}
		return p.ID
	}
	storageID := func(p *spi.StoragePolicy) string {
		if p == nil {
			return ""
		}
		return p.ID
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q\n", c.owner(), strings.ToLower(c.vdcName()), strings.ToLower(c.spec.VAppName))
	fmt.Fprintf(sum, "%q %q %q %q\n", b.template.ID, storageID(b.storage), policyID(b.sizing), policyID(b.placement))
	fmt.Fprintln(sum, b.wish.CPUs, b.wish.CoresPerSocket, b.wish.MemoryMiB, b.wish.DiskMiB)
	for _, nic := range b.nics {
		fmt.Fprintln(sum, nic.Network.ID, nic.DHCP, nic.Adapter, nic.Primary)
	}
	for _, disk := range b.dataDisks {
		fmt.Fprintln(sum, disk.SizeMiB, storageID(disk.StoragePolicy))
	}
	// A class without the key keeps the shape that it had before the key existed.
	if c.spec.Firmware != "" {
		fmt.Fprintln(sum, c.spec.Firmware)
	}
	return fmt.Sprintf("%s%x", shapePrefix, sum.Sum(nil)[:8])
}

func isShape(value string) bool { return strings.HasPrefix(value, shapePrefix) }

// isStandby is true of one that is ready or retired.
func (o owner) isStandby(vmID string, metadata map[string]string) bool {
	return o.tagged(vmID, metadata) && (isShape(metadata[metadataStandby]) || metadata[metadataStandby] == retired)
}

func (c *class) ownStandby(vmID string, metadata map[string]string) bool {
	return c.owner().isStandby(vmID, metadata) && metadata[metadataClass] == c.object.Name
}

func (c *class) readyStandby(vmID string, metadata map[string]string, shape string) bool {
	return c.ownStandby(vmID, metadata) && metadata[metadataStandby] == shape
}

// keepsStandby is false once a standby's class is gone, which makes it an orphan.
func (d *Driver) keepsStandby(o owner, vmID string, metadata map[string]string) bool {
	itsClass := func(c *v1alpha1.MachineClass) bool { return c.Name == metadata[metadataClass] }
	return o.isStandby(vmID, metadata) && (slices.ContainsFunc(d.cluster.CachedClasses(), itsClass) || d.taken()[vmID] != "")
}

// standbyAround describes a listed standby, as its class's ledger should.
func standbyAround(vm spi.ListedVM, beside site) standby {
	at := placement{Version: placementVersion, Machine: vm.Metadata[metadataMachine], site: beside, Time: time.Now().UTC().Truncate(time.Second)}
	at.VApp = vm.VAppName
	at.Shared = !strings.HasPrefix(vm.VAppName, at.Machine+"-")
	return standby{placement: at, Shape: vm.Metadata[metadataStandby]}
}
