package vcdsim_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("Faults", func() {
	DescribeTable("on the connection",
		func(effect vcdsim.Effect, wantErr error, wantStatus string) {
			world(vcdsim.Config{}, func(t *tenant) {
				vm := t.vm("a")
				t.inject(vcdsim.Fault{Effect: effect, Method: http.MethodPost, Path: "powerOn$"})
				var cancel func()
				t.ctx, cancel = context.WithTimeout(t.ctx, time.Minute)
				defer cancel()

				_, err := t.try(http.MethodPost, vm+"/power/action/powerOn", "", "")
				Expect(err).To(MatchError(wantErr))
				time.Sleep(time.Minute)
				Expect(t.truth("a").Status).To(Equal(wantStatus))
			})
		},
		Entry("Drop", vcdsim.Drop, syscall.ECONNRESET, "POWERED_OFF"),
		Entry("Stall", vcdsim.Stall, context.DeadlineExceeded, "POWERED_OFF"),
		Entry("LoseReply", vcdsim.LoseReply, syscall.ECONNRESET, "POWERED_ON"),
		Entry("TruncateReply", vcdsim.TruncateReply, io.ErrUnexpectedEOF, "POWERED_ON"),
	)

	It("refuse as VCD or as a proxy would", in(func(t *tenant) {
		vm := t.vm("a")
		t.inject(vcdsim.Fault{Effect: vcdsim.Refuse, Count: 1, Status: 400, MinorCode: "OPERATION_LIMITS_EXCEEDED", Message: "slow down"})
		t.inject(vcdsim.Fault{
			Effect: vcdsim.Refuse, Count: 1, Status: 503, Body: "<h1>Maintenance</h1>", ContentType: "text/html",
			Header: map[string]string{"Retry-After": "7"},
		})
		Expect(t.delete(vm)).To(refused(400, `] slow down" minorErrorCode="OPERATION_LIMITS_EXCEEDED"`))
		Expect(t.delete(vm)).To(Equal(response{503, http.Header{"Content-Type": {"text/html"}, "Retry-After": {"7"}}, "<h1>Maintenance</h1>"}))
		t.done(t.delete(vm))
	}))

	It("skip and count only the requests that match", in(func(t *tenant) {
		a, b := t.vm("a"), t.vm("b")
		t.inject(vcdsim.Fault{Effect: vcdsim.Refuse, VM: "a", Skip: 1, Count: 2})
		var statuses []int
		for _, vm := range []string{b, a, b, a, a, a} {
			statuses = append(statuses, t.get(vm).Status)
		}
		Expect(statuses).To(Equal([]int{200, 200, 200, 500, 500, 200}))
	}))

	It("know the VMs of a recompose and of a task", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.inject(vcdsim.Fault{Effect: vcdsim.Refuse, VM: "b", Skip: 1})
		task := parse[types.Task](t.clone(vApp, "a", "b"))
		Expect(t.get(task.HREF).Status).To(Equal(500))
		Expect(t.get(vApp).Status).To(Equal(200))
	}))

	It("fail a task, which stays on its VM without blocking it", in(func(t *tenant) {
		vm := t.vm("a")
		t.inject(vcdsim.Fault{Effect: vcdsim.FailTask, Count: 1, Message: "no suitable resource"})
		Expect(t.get(vm).Status).To(Equal(http.StatusOK))
		Expect(t.await(t.power(vm, "powerOn"))).To(failed("no suitable resource"))
		t.done(t.power(vm, "powerOn"))
		Expect(parse[types.Vm](t.get(vm)).Tasks.Task).To(ConsistOf(failed("no suitable resource")))
	}))

	It("abort a task", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.inject(vcdsim.Fault{Effect: vcdsim.AbortTask})
		Expect(t.await(t.clone(vApp, "a"))).To(And(HaveField("Status", "aborted"), HaveField("Error", BeNil())))
		Expect(t.VMs()).To(BeEmpty())
	}))

	It("hold a task until they are cleared", in(func(t *tenant) {
		vApp := t.vApp("app")
		t.inject(vcdsim.Fault{Effect: vcdsim.HoldTask, Count: 1})
		t.clone(vApp, "a")
		time.Sleep(time.Hour)
		Expect(t.Stats().RunningTasks).To(Equal(1))
		t.ClearFaults()
		Expect(t.Stats().RunningTasks).To(BeZero())
		Expect(t.truth("a").Status).To(Equal("POWERED_OFF"))
	}))

	It("stall a request until it is cut, and are counted", in(func(t *tenant) {
		t.inject(vcdsim.Fault{Effect: vcdsim.Stall, Count: 1})
		time.AfterFunc(time.Hour, t.CutStalled)
		Expect(t.try(http.MethodGet, t.vdc, "", "")).Error().To(MatchError(syscall.ECONNRESET))
		Expect(t.Stats().Faults).To(Equal(map[vcdsim.Effect]int{vcdsim.Stall: 1}))
	}))

	It("end with Close, as tasks do", in(func(t *tenant) {
		vm := t.vm("a")
		t.power(vm, "powerOn")
		t.inject(vcdsim.Fault{Effect: vcdsim.Stall})
		time.AfterFunc(time.Second, t.Close)
		Expect(t.try(http.MethodGet, vm, "", "")).Error().To(HaveOccurred())
		time.Sleep(time.Minute)
		Expect(t.truth("a").Status).To(Equal("POWERED_OFF"))
	}))

	DescribeTable("cut a real connection",
		func(ctx context.Context, effect vcdsim.Effect, want error) {
			sim, server, transport := serve()
			Expect(sim.AddFault(vcdsim.Fault{Effect: effect})).To(Succeed())
			reply, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/api/versions", nil)))
			if err == nil {
				defer reply.Body.Close()
				_, err = io.ReadAll(reply.Body)
			}
			Expect(err).To(MatchError(want))
		},
		Entry("before the reply", vcdsim.LoseReply, io.EOF),
		Entry("in the body", vcdsim.TruncateReply, io.ErrUnexpectedEOF),
	)
})

var _ = Describe("The /sim routes", func() {
	post := func(t *tenant, path, body string) int {
		return t.with("Authorization", "").send(http.MethodPost, host+"/sim/"+path, "", body).Status
	}

	It("act on VMs and list them, uncounted and without user data", in(func(t *tenant) {
		vm := must(t.AddVM(vcdsim.VM{Name: "a", VApp: "app", Status: "POWERED_ON", ExtraConfig: map[string]string{"guestinfo.userdata": "secret"}}))
		before := t.Stats()
		Expect([]int{post(t, "vms/a/hang", ""), post(t, "vms/a/poweroff", ""), post(t, "vms/a/hang", ""), post(t, "vms/b/vanish", "")}).
			To(Equal([]int{204, 204, 409, 404}))

		listing := t.get(host + "/sim/vms").Body
		var vms []map[string]any
		Expect(json.Unmarshal([]byte(listing), &vms)).To(Succeed())
		Expect(vms).To(ConsistOf(And(
			HaveKeyWithValue("name", "a"), HaveKeyWithValue("id", vm.ID), HaveKeyWithValue("vApp", "app"), HaveKeyWithValue("status", "POWERED_OFF"),
		)))
		Expect(listing).NotTo(ContainSubstring("secret"))

		Expect(post(t, "vms/a/vanish", "")).To(Equal(204))
		Expect(t.get(host + "/sim/vms").Body).To(MatchJSON("[]"))
		Expect(t.get(host + "/sim/stats").Body).To(MatchJSON(must(json.Marshal(before))))
	}))

	It("take one fault or a list, all or nothing", in(func(t *tenant) {
		const good = `{"effect": "Refuse", "status": 502, "count": 1}`
		for _, bad := range []string{``, `{"effect": "Melt"}`, `{"effect": "Drop", "path": "("}`, `[` + good + `, {"effect": "Drop", "times": 1}]`} {
			Expect(post(t, "faults", bad)).To(Equal(400), bad)
		}
		Expect(t.get(t.vdc).Status).To(Equal(200))

		Expect([]int{post(t, "faults", good), post(t, "faults", "["+good+","+good+"]")}).To(HaveEach(204))
		Expect([]int{t.get(t.vdc).Status, t.get(t.vdc).Status}).To(HaveEach(502))
		t.delete(host + "/sim/faults")
		Expect(t.get(t.vdc).Status).To(Equal(200))
	}))
})

var _ = Describe("Observe", func() {
	It("sees each request under its route's name", func() {
		var last vcdsim.Exchange
		world(vcdsim.Config{Observe: func(e vcdsim.Exchange) { last = e }}, func(t *tenant) {
			vApp := t.vApp("app")
			reply := t.clone(vApp, "a")
			Expect(last).To(And(
				HaveField("Login", vcdsim.User), HaveField("Route", "POST /api/vApp/vapp-{id}/action/recomposeVApp"),
				HaveField("Path", strings.TrimPrefix(vApp, host)+"/action/recomposeVApp"), HaveField("Status", reply.Status),
				HaveField("RequestBody", ContainSubstring("SourcedItem")), HaveField("ReplyBody", BeEquivalentTo(reply.Body)),
			))
			Expect(t.Stats().ByRoute).To(HaveKeyWithValue(last.Route, 1))
		})
	})
})
