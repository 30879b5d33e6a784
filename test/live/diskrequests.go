package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/nameddisk"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	vcloudNamespace = "http://www.vmware.com/vcloud/v1.5"
	// scsiController is the ResourceType of such a hardwareItem, whose Address is then its bus.
	scsiController = 6
	lastSCSIBus    = 3
)

type hardwareItem struct {
	ResourceType int    `xml:"ResourceType"`
	Address      string `xml:"Address"`
}

func (p *diskProbes) prefix() string { return p.id + "-probe-" }

// diskDocument is what the probes need of a disk beyond package nameddisk.
type diskDocument struct {
	HREF  string `xml:"href,attr"`
	Links []struct {
		Rel string `xml:"rel,attr"`
	} `xml:"Link"`
	Tasks []*task `xml:"Tasks>Task"`
}

func (d diskDocument) linkNames() (names []string) {
	for _, link := range d.Links {
		names = append(names, link.Rel)
	}
	return names
}

func (p *diskProbes) readDisk(ctx context.Context, id string) (disk diskDocument, _ error) {
	err := p.tap.send(ctx, http.MethodGet, "/api/disk/"+id, "", "", &disk)
	return disk, err
}

func (p *diskProbes) policyOfVM(ctx context.Context) (string, error) {
	var vm struct {
		Policy struct {
			Name string `xml:"name,attr"`
		} `xml:"StorageProfile"`
	}
	err := p.tap.send(ctx, http.MethodGet, "/api/vApp/vm-"+p.vmID, "", "", &vm)
	return vm.Policy.Name, err
}

// busWithoutController returns the last SCSI bus that neither the template, the class's data disks nor an earlier attach has given one.
func (p *diskProbes) busWithoutController(ctx context.Context) (int, error) {
	var vm struct {
		Items []hardwareItem `xml:"VirtualHardwareSection>Item"`
	}
	if err := p.tap.send(ctx, http.MethodGet, "/api/vApp/vm-"+p.vmID, "", "", &vm); err != nil {
		return 0, err
	} else if len(vm.Items) == 0 {
		return 0, skip("VCD does not show the VM's controllers")
	}
	for bus := lastSCSIBus; bus >= 0; bus-- {
		if !slices.Contains(vm.Items, hardwareItem{ResourceType: scsiController, Address: strconv.Itoa(bus)}) {
			return bus, nil
		}
	}
	return 0, skip("each SCSI bus of the VM has a controller already")
}

// addDisk takes the zero value for the VDC's default policy.
func (p *diskProbes) addDisk(ctx context.Context, suffix string, policy lookup.Reference) (id string, _ error) {
	made, err := p.disks.Create(ctx, p.vdcID, nameddisk.Spec{Name: p.prefix() + suffix, SizeMiB: diskStepMiB, StoragePolicy: policy})
	if err != nil {
		return "", err
	}
	return made.ID, p.disks.Await(ctx, made)
}

func (p *diskProbes) addAttachedDisk(ctx context.Context, suffix string, policy lookup.Reference) (id string, _ error) {
	id, err := p.addDisk(ctx, suffix, policy)
	if err != nil {
		return "", err
	}
	return id, p.onVM(ctx, "attach", id, "")
}

// addShareableDisk asks as VMware's CSI driver does. Ours always sends a sharingType too.
func (p *diskProbes) addShareableDisk(ctx context.Context) (id string, _ error) {
	body := fmt.Sprintf(`<DiskCreateParams xmlns=%q><Disk name=%q sizeMb="%d" busType="6" busSubType="VirtualSCSI" shareable="true"/></DiskCreateParams>`,
		vcloudNamespace, p.prefix()+"shareable", diskStepMiB)
	var made diskDocument
	if err := p.tap.send(ctx, http.MethodPost, "/api/vdc/"+p.vdcID+"/disk", "diskCreateParams", body, &made); err != nil {
		return "", err
	}
	return rest.UUIDOf(made.HREF), p.awaitAll(ctx, made.Tasks)
}

// startOnVM sends an attach or a detach once. The slot is XML, and empty to leave the choice to VCD.
func (p *diskProbes) startOnVM(ctx context.Context, action, diskID, slot string) (*task, error) {
	disk, err := p.readDisk(ctx, diskID)
	if err != nil {
		return nil, err
	}
	started := &task{}
	body := fmt.Sprintf(`<DiskAttachOrDetachParams xmlns=%q><Disk href="%s"/>%s</DiskAttachOrDetachParams>`, vcloudNamespace, html.EscapeString(disk.HREF), slot)
	return started, p.tap.send(ctx, http.MethodPost, "/api/vApp/vm-"+p.vmID+"/disk/action/"+action, "diskAttachOrDetachParams", body, started)
}

func (p *diskProbes) onVM(ctx context.Context, action, diskID, slot string) error {
	started, err := p.startOnVM(ctx, action, diskID, slot)
	if err != nil {
		return err
	}
	return p.await(ctx, started)
}

func (p *diskProbes) power(ctx context.Context, action string) error {
	started := &task{}
	if err := p.tap.send(ctx, http.MethodPost, "/api/vApp/vm-"+p.vmID+"/power/action/"+action, "", "", started); err != nil {
		return err
	}
	return p.await(ctx, started)
}

// tidy deletes the probes' disks. It goes by a read of the VDC, which does not lag.
func (p *diskProbes) tidy(ctx context.Context) error {
	vdc, err := rest.Retry(ctx, func() (*nameddisk.VDC, error) { return p.disks.VDC(ctx, p.vdcID, readcache.Fresh) })
	if err != nil {
		return err
	}
	for _, disk := range vdc.Disks {
		if strings.HasPrefix(disk.Name, p.prefix()) {
			err = errors.Join(err, p.removeDisk(ctx, rest.UUIDOf(disk.HREF)))
		}
	}
	return err
}

func (p *diskProbes) removeDisk(ctx context.Context, id string) error {
	holders, err := rest.Retry(ctx, func() ([]lookup.Reference, error) { return p.disks.Holders(ctx, id) })
	if err != nil {
		return err
	}
	if len(holders) > 0 {
		// A VCD may detach only from a running VM.
		if err = p.onVM(ctx, "detach", id, ""); err != nil && p.power(ctx, "powerOn") == nil {
			err = p.onVM(ctx, "detach", id, "")
		}
		if err != nil {
			return err
		}
	}

	// VCD may refuse for a while after a detach.
	patient, cancel := context.WithTimeout(ctx, lagPatience)
	defer cancel()
	_ = p.poll(patient, func() (bool, error) { // The last refusal says more than the timeout.
		err = rest.RetryVoid(ctx, func() error { return p.disks.Delete(ctx, id) })
		return !isRefusal(err), nil
	})
	return err
}
