package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

type task struct {
	HREF   string    `xml:"href,attr"`
	Status string    `xml:"status,attr"`
	Start  time.Time `xml:"startTime,attr"`
	End    time.Time `xml:"endTime,attr"`
	Error  *refusal  `xml:"Error"`
}

func (t *task) ended() bool {
	return slices.Contains([]string{"success", "error", "canceled", "aborted"}, t.Status)
}

// failure returns why an ended task did not succeed.
func (t *task) failure() error {
	switch {
	case t.Error != nil:
		return t.Error
	case t.Status != "success":
		return fmt.Errorf("a task ended as %s", t.Status)
	}
	return nil
}

func (t *task) took() time.Duration { return t.End.Sub(t.Start) }

func (p *probes) name(suffix string) string { return p.id + "-" + suffix }

// startClones sends one recompose for all the VMs.
func (p *probes) startClones(ctx context.Context, suffixes ...string) (*task, error) {
	return p.startRecompose(ctx, p.clonesOf(suffixes...))
}

func (p *probes) clonesOf(suffixes ...string) (body string) {
	var names []string
	for _, suffix := range suffixes {
		names = append(names, p.name(suffix))
	}
	return p.tap.recomposeOf(p.name("shared"), names)
}

var descriptionElement = regexp.MustCompile(`(?s)<Description>.*?</Description>`)

// withoutVAppDescription leaves the descriptions of the VMs as they are.
func withoutVAppDescription(recompose string) string {
	head, items, _ := strings.Cut(recompose, "<SourcedItem")
	return descriptionElement.ReplaceAllString(head, "") + "<SourcedItem" + items
}

func (p *probes) startRecompose(ctx context.Context, body string) (*task, error) {
	started := &task{}
	return started, p.tap.send(ctx, http.MethodPost, "/api/vApp/vapp-"+p.vAppID+"/action/recomposeVApp", "recomposeVAppParams", body, started)
}

// startReconfigure names no more than a new description for the first VM.
func (p *probes) startReconfigure(ctx context.Context) (*task, error) {
	started := &task{}
	body := fmt.Sprintf(`<Vm xmlns="http://www.vmware.com/vcloud/v1.5" name=%q><Description>reconfigured</Description></Vm>`, p.first.Name)
	return started, p.tap.send(ctx, http.MethodPost, "/api/vApp/vm-"+p.first.ID+"/action/reconfigureVm", "vm", body, started)
}

// refresh takes only the task's ID from its link, so that the login goes nowhere else.
func (t *trial) refresh(ctx context.Context, started *task) (ended bool, err error) {
	err = t.tap.send(ctx, http.MethodGet, "/api/task/"+url.PathEscape(path.Base(started.HREF)), "", "", started)
	return started.ended(), err
}

// await returns the task's failure, if it has one.
func (t *trial) await(ctx context.Context, started *task) error {
	if err := t.poll(ctx, func() (bool, error) { return t.refresh(ctx, started) }); err != nil {
		return err
	}
	return started.failure()
}

// awaitAll is for the tasks in the reply to a create.
func (t *trial) awaitAll(ctx context.Context, tasks []*task) error {
	for _, started := range tasks {
		if err := t.await(ctx, started); err != nil {
			return err
		}
	}
	return nil
}

type vmRecord struct {
	Status string `xml:"status,attr"`
	Host   string `xml:"hostName,attr"`
}

// queryVM returns a VM's record in the query service, or the zero value if it is not listed.
func (t *trial) queryVM(ctx context.Context, name string) (vmRecord, error) {
	var found struct {
		Records []vmRecord `xml:"VMRecord"`
	}
	query := url.Values{"type": {"vm"}, "filter": {"name==" + name}}
	if err := t.tap.send(ctx, http.MethodGet, "/api/query?"+query.Encode(), "", "", &found); err != nil || len(found.Records) == 0 {
		return vmRecord{}, err
	}
	return found.Records[0], nil
}

// sighting is how one direct read of the vApp shows a clone.
type sighting struct{ asTask, asVM bool }

func (p *probes) lookFor(ctx context.Context, name string) (sighting, error) {
	type child struct {
		Name string `xml:"name,attr"`
	}
	var vApp struct {
		Tasks []*task `xml:"Tasks>Task"`
		VMs   []child `xml:"Children>Vm"`
	}
	err := p.tap.send(ctx, http.MethodGet, "/api/vApp/vapp-"+p.vAppID, "", "", &vApp)
	// Any running task will do, since the driver waits for all of them.
	return sighting{
		asTask: slices.ContainsFunc(vApp.Tasks, func(t *task) bool { return !t.ended() }),
		asVM:   slices.Contains(vApp.VMs, child{name}),
	}, err
}

// startEndlessLeases asks for the leases that the driver asks for, which never end.
func (p *probes) startEndlessLeases(ctx context.Context) (*task, error) {
	started := &task{}
	body := fmt.Sprintf(`<LeaseSettingsSection xmlns=%q xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1"><ovf:Info>Lease</ovf:Info>`+
		`<DeploymentLeaseInSeconds>0</DeploymentLeaseInSeconds><StorageLeaseInSeconds>0</StorageLeaseInSeconds></LeaseSettingsSection>`, vcloudNamespace)
	return started, p.tap.send(ctx, http.MethodPut, "/api/vApp/vapp-"+p.vAppID+"/leaseSettingsSection/", "leaseSettingsSection", body, started)
}
