//go:build external

package spi

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/lookup"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// recording is one reply of a real VCD 5.1. As a transport it answers its own
// request, and leaves the login to the simulator.
type recording struct {
	request rest.Request
	status  int
	body    []byte
	others  http.RoundTripper
}

func (r recording) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != r.request.Method || req.URL.Path != r.request.Path {
		return r.others.RoundTrip(req)
	}
	return &http.Response{StatusCode: r.status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(r.body))}, nil
}

type reading func(ctx context.Context, c *Client, r rest.Request)

func refusal(kind error, words string) reading {
	return func(ctx context.Context, c *Client, r rest.Request) {
		Expect(c.rest.Send(ctx, r)).Error().To(And(MatchError(kind), MatchError(ContainSubstring(words))))
	}
}

func runningTask(id, operation string) reading {
	return func(ctx context.Context, c *Client, r rest.Request) {
		task, err := rest.Read[types.Task](ctx, c.rest, r, "Task")
		Expect(err).NotTo(HaveOccurred())
		Expect(rest.CheckIdle(rest.RunningTasks(&types.TasksInProgress{Task: []*types.Task{task}}))).
			To(MatchError("waiting for task " + id + " (" + operation + "), which is running"))
	}
}

var readings = map[string]reading{
	"create_vapp_from_template_existing.xml": func(ctx context.Context, c *Client, r rest.Request) {
		_, err := c.rest.Send(ctx, r)
		Expect(err).To(MatchError(ErrRejected))
		Expect(rest.IsDuplicateName(err)).To(BeTrue())
	},
	"create_vapp_from_template_space.xml": refusal(ErrExhausted, "will exceed the VDC's storage quota"),
	"delete_vapp_running.xml":             refusal(ErrRejected, "Stop the vApp and try again"),
	"reset_vapp_not_running.xml":          refusal(ErrRejected, "does not have any powered on VMs"),

	"delete_vapp.xml":         runningTask("129bd950-9151-49a1-97ff-aad35f687802", "vdcDeleteVapp"),
	"poweroff_vm.xml":         runningTask("5455d8c0-1368-4f8d-aa03-7260b8927ce4", "vappUndeployPowerOff"),
	"poweron_vm.xml":          runningTask("7815f98e-98dd-425e-a4d5-9d45bde0692e", "vappDeploy"),
	"reset_vm.xml":            runningTask("761ffeb0-cfdb-4628-94ff-fcd7f9350728", "vappReset"),
	"rename_vm.xml":           runningTask("1a5d5766-b3e0-4707-9658-89d7a26f9a84", "vappUpdateVm"),
	"attach_disk_to_vm.xml":   runningTask("accce753-1c48-431c-ad05-1dd4d221ac8a", "vappAttachDisk"),
	"detach_disk_from_vm.xml": runningTask("99c57e2c-6661-4504-98ef-3c857b92f16d", "vappDetachDisk"),

	"get_task.xml": func(ctx context.Context, c *Client, r rest.Request) {
		Expect(c.rest.Await(ctx, &types.Task{HREF: r.Path, Status: "running"})).To(Succeed())
	},
	"get_tasks_list.xml": func(ctx context.Context, c *Client, r rest.Request) {
		list, err := rest.Read[types.TasksInProgress](ctx, c.rest, r, "TasksList")
		Expect(err).NotTo(HaveOccurred())
		Expect(rest.RunningTasks(list)).To(BeEmpty())
		kinds := map[error]int{}
		for _, task := range list.Task {
			kinds[errors.Unwrap(c.rest.Await(ctx, task))]++
		}
		Expect(kinds).To(Equal(map[error]int{nil: 31, ErrUnavailable: 2, ErrRejected: 1}))
	},
	"create_vapp_from_template.xml": func(ctx context.Context, c *Client, r rest.Request) {
		reply, err := rest.Read[types.VApp](ctx, c.rest, r, "VApp")
		Expect(err).NotTo(HaveOccurred())
		vApp := newVApp(reply, rest.Features{})
		Expect(vApp).To(And(HaveField("ID", "a1e67d35-6275-42af-b81e-9dc3832cff74"), HaveField("VMs", BeEmpty())))
		Expect(rest.CheckIdle(vApp.tasks)).To(MatchError(ContainSubstring("8023ca3c-a31d-4834-b539-c369b3162830 (vdcInstantiateVapp)")))
	},
	"show_vapp_by_id.xml": func(ctx context.Context, c *Client, r rest.Request) {
		vApp, err := c.VAppByID(ctx, rest.UUIDOf(r.Path))
		Expect(err).NotTo(HaveOccurred())
		Expect(vApp).To(And(
			HaveField("Name", "Test_vapp1"), HaveField("Description", "VApp Description example"), HaveField("Deployed", true),
			HaveField("VDCID", "69aaefa5-b18b-40d3-ac0b-7a536707a2a1"), HaveField("RuntimeLease", time.Duration(0)),
			HaveField("VMs", ConsistOf(And(HaveField("ID", "9bb33684-8642-4279-8af2-24eed5f129a6"), HaveField("PoweredOn()", true)))),
		))
		Expect(vApp.networks).To(WithTransform(func(networks []vAppNetwork) (names []string) {
			for _, network := range networks {
				names = append(names, network.Name)
			}
			return names
		}, ConsistOf("Test_network1")))
	},
	"get_vm.xml": func(ctx context.Context, c *Client, r rest.Request) {
		vm, err := c.VM(ctx, rest.UUIDOf(r.Path))
		Expect(err).NotTo(HaveOccurred())
		Expect(vm).To(And(
			HaveField("Name", "Test_vm1"), HaveField("Description", "Example Description"),
			HaveField("VAppID", "65b4dbc9-b0b1-46e4-a420-8f8147369f8b"),
			HaveField("PoweredOn()", true), HaveField("Deployed", true), HaveField("Unfinished()", false),
			HaveField("Created", BeTemporally("==", time.Date(2014, 5, 19, 10, 31, 0, 670e6, time.UTC))),
			HaveField("Hardware", Hardware{CPUs: 1, MemoryMiB: 2048, DiskMiB: 16384}),
			HaveField("NICs", []NIC{{Network: "Test_network1", MAC: "00:50:56:02:04:ce", Address: netip.MustParseAddr("10.202.4.3")}}),
		))
		Expect(vm.tasks).To(BeEmpty(), "the failed task that lingers on it is not running")
		Expect(vm.namedDisks).To(BeEmpty())
	},
	"get_vdc_by_id.xml": func(ctx context.Context, c *Client, r rest.Request) {
		vdc, err := c.vdc(ctx, rest.UUIDOf(r.Path), readcache.Fresh)
		Expect(err).NotTo(HaveOccurred())
		Expect(vdc.Name).To(Equal("Test_vdc"))
		Expect(lookup.List(vdc.vApps)).To(Equal(`"Test_vapp1", "Test_vapp2"`))
		Expect(lookup.List(vdc.networks)).To(Equal(`"Test_network1", "Test_network2", "Test_network3"`))
		Expect(lookup.List(vdc.storagePolicies)).To(Equal(`"Silver"`))
		Expect(vdc.vApps[0].ID()).To(Equal("65b4dbc9-b0b1-46e4-a420-8f8147369f8b"))
	},
	"get_network.xml": func(ctx context.Context, c *Client, r rest.Request) {
		reply, err := rest.Read[networkReply](ctx, c.rest, r, "OrgVdcNetwork")
		Expect(err).NotTo(HaveOccurred())
		Expect(newNetwork(reply)).To(And(HaveField("Name", "Test_network1"), HaveField("Subnets", []Subnet{{
			Prefix:    netip.MustParsePrefix("10.202.4.0/23"),
			Gateway:   netip.MustParseAddr("10.202.4.1"),
			DNS:       []netip.Addr{netip.MustParseAddr("10.101.0.10"), netip.MustParseAddr("10.101.0.105")},
			DNSSuffix: "example.dns.local",
		}})))
	},
}

var _ = Describe("Recordings of a real VCD", Label("external"), func() {
	It("are each read to the right values", func(ctx context.Context) {
		folder := filepath.Join(os.Getenv("VCD_REFERENCE_DIR"), "recordings")
		index, err := os.ReadFile(filepath.Join(folder, "index.tsv"))
		Expect(err).NotTo(HaveOccurred(), "VCD_REFERENCE_DIR must name the folder with the recordings")
		reader := csv.NewReader(bytes.NewReader(index))
		reader.Comma = '\t'
		rows, err := reader.ReadAll()
		Expect(err).NotTo(HaveOccurred())
		Expect(rows[1:]).To(HaveLen(len(readings)))

		sim := vcdsim.New(vcdsim.Config{Speed: math.Inf(1)})
		defer sim.Close()
		for _, row := range rows[1:] {
			By(row[0])
			r := recording{request: rest.Request{Method: row[1], Path: row[2]}, others: sim.Transport()}
			r.status, err = strconv.Atoi(row[3])
			Expect(err).NotTo(HaveOccurred())
			r.body, err = os.ReadFile(filepath.Join(folder, row[0]))
			Expect(err).NotTo(HaveOccurred())

			c, err := NewPool(ctx, Options{Transport: r}).Client(Credentials{URL: "https://vcd.example.com", Org: vcdsim.Org, APIToken: vcdsim.APIToken})
			Expect(err).NotTo(HaveOccurred())
			Expect(readings).To(HaveKey(row[0]))
			readings[row[0]](ctx, c, r.request)
		}
	})
})
