package rest_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var _ = Describe("A read", func() {
	DescribeTable("turns what goes wrong into an error of the right kind",
		func(fault vcdsim.Fault, kind error, words string) {
			inWorld(vcdsim.Config{}, passwordLogin(), func(ctx context.Context, w *world) {
				fault.Path, fault.Effect = "/api/vApp/", cmp.Or(fault.Effect, vcdsim.Refuse)
				w.fault(fault)
				Expect(rest.Read[types.Vm](ctx, w.Client, rest.Get(w.addVM("a")), "Vm")).Error().To(failWith(kind, words))
			})
		},
		Entry("VCD's 403", vcdsim.Fault{Status: 403, MinorCode: "ACCESS_TO_RESOURCE_IS_FORBIDDEN", Message: "No access."}, rest.ErrForbidden, "No access."),
		Entry("a firewall's 403", vcdsim.Fault{Status: 403, Body: "<h1>Blocked</h1>"}, rest.ErrUnavailable, `"Blocked"`),
		Entry("a maintenance page", vcdsim.Fault{Status: 200, Body: "<html>Back soon</html>"}, rest.ErrUnavailable, "Back soon"),
		Entry("a rate limit", vcdsim.Fault{Status: 429, Body: "slow down"}, rest.ErrBusy, "429"),
		Entry("a redirect", vcdsim.Fault{Status: 302, Body: "moved", Header: map[string]string{"Location": "https://sso.test/?token=1"}},
			rest.ErrUnavailable, "https://sso.test/, which is not followed"),
		Entry("an echo of the password", vcdsim.Fault{Status: 400, MinorCode: "BAD_REQUEST", Message: "Bad " + vcdsim.Password}, rest.ErrRejected, "Bad (redacted)"),
		Entry("a cut connection", vcdsim.Fault{Effect: vcdsim.Drop}, rest.ErrUnavailable, "connection to vcd.test failed"),
		Entry("no answer", vcdsim.Fault{Effect: vcdsim.Stall}, rest.ErrUnavailable, "got no answer from vcd.test within 1m"),
	)

	it("is metered without the ID of its entity", func(ctx context.Context, w *world) {
		path := w.addVM("a")
		Expect(rest.Read[types.Vm](ctx, w.Client, rest.Get(path), "Vm")).To(HaveField("Name", "a"))
		Expect(w.vcd.Vanish("a")).To(Succeed())
		Expect(w.Send(ctx, rest.Get(path))).Error().To(MatchError(rest.ErrForbidden))
		Expect(w.meterLines()).To(ContainElements("login: ok", "GET /api/vApp/vm-{id}: ok", "GET /api/vApp/vm-{id}: forbidden"))
	})
})

var _ = Describe("A query", func() {
	vms := func(ctx context.Context, w *world, pattern string) ([]*types.QueryResultVMRecordType, error) {
		return rest.Records(ctx, w.Client, rest.Query{Type: types.QtVm, Filter: "name==" + pattern},
			func(page *types.QueryResultRecordsType) []*types.QueryResultVMRecordType { return page.VMRecord })
	}
	addPages := func(w *world) {
		w.vcd.SetMaxPageSize(2)
		for _, name := range []string{"node (1)", "node (2)", "node (3)", "node (4)", "node (5)", "other"} {
			w.addVM(name)
		}
	}

	it("returns all pages, even if VCD makes them smaller than asked", func(ctx context.Context, w *world) {
		addPages(w)
		Expect(vms(ctx, w, rest.FilterValue("node (1)"))).To(And(HaveLen(5), HaveEach(HaveField("Name", HavePrefix("node")))))
	})

	it("can be retried if the list shrinks between two pages", func(ctx context.Context, w *world) {
		addPages(w)
		w.fault(vcdsim.Fault{Path: "page=3", Effect: vcdsim.Refuse, Status: 400, MinorCode: "BAD_REQUEST", Message: "Invalid page."})
		Expect(vms(ctx, w, "node*")).Error().To(MatchError(rest.ErrUnavailable))
	})
})

var _ = Describe("The OpenAPI", func() {
	const path = "/cloudapi/1.0.0/things"

	it("has lists, of which each page is read with the filter", func(ctx context.Context, w *world) {
		w.own.HandleFunc("GET "+path, func(reply http.ResponseWriter, req *http.Request) {
			fmt.Fprintf(reply, `{"pageCount": 2, "values": ["%s %s"]}`, req.FormValue("filter"), req.FormValue("page"))
		})
		request := rest.Request{Method: http.MethodGet, Path: path, Query: url.Values{"filter": {"name==a"}}}
		Expect(rest.Values[string](ctx, w.Client, request)).To(Equal([]string{"name==a 1", "name==a 2"}))
		Expect(request.Query).To(HaveLen(1))
	})

	it("has no list where the reply has no values", func(ctx context.Context, w *world) {
		w.own.HandleFunc(path, func(reply http.ResponseWriter, _ *http.Request) { fmt.Fprint(reply, "{}") })
		Expect(rest.Values[string](ctx, w.Client, rest.Get(path))).Error().To(MatchError(rest.ErrUnavailable))
	})

	it("has an empty list where it counts none", func(ctx context.Context, w *world) {
		w.own.HandleFunc(path, func(reply http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(reply, `{"resultTotal": 0, "values": null}`)
		})
		Expect(rest.Values[string](ctx, w.Client, rest.Get(path))).To(BeEmpty())
	})

	it("has lists whose next page is named in a header, among other links and with another host", func(ctx context.Context, w *world) {
		w.own.HandleFunc(path, func(reply http.ResponseWriter, req *http.Request) {
			reply.Header().Add("Link", `<https://cell.test/things?cursor=first>;rel="firstPage";type="application/json"`)
			if req.FormValue("cursor") == "" {
				reply.Header().Add("Link", `<https://cell.test/things?cursor=a%2Cb>;type="application/json";rel="lastPage nextPage"`)
			}
			fmt.Fprintf(reply, `{"Text": "%s %s"}`, req.FormValue("pageSize"), req.FormValue("cursor"))
		})
		request := rest.Request{Method: http.MethodGet, Path: path, PageSize: 32}
		Expect(rest.CursorPages[struct{ Text string }](ctx, w.Client, request)).To(HaveExactElements(HaveField("Text", "32 "), HaveField("Text", "32 a,b")))
	})

	it("has entities whose ETag guards a change", func(ctx context.Context, w *world) {
		w.own.HandleFunc(path, func(reply http.ResponseWriter, req *http.Request) {
			reply.Header().Set("ETag", "2")
			if req.Method == http.MethodPut && req.Header.Get("If-Match") != "2" {
				reply.WriteHeader(http.StatusPreconditionFailed)
			}
			fmt.Fprint(reply, "{}")
		})
		_, etag, err := rest.ReadJSON[struct{}](ctx, w.Client, rest.Get(path))
		Expect(err).NotTo(HaveOccurred())
		Expect(w.Run(ctx, rest.Request{Method: http.MethodPut, Path: path, IfMatch: etag})).To(Succeed())
		Expect(w.Run(ctx, rest.Request{Method: http.MethodPut, Path: path, IfMatch: "1"})).To(Satisfy(rest.IsStale))
	})

	it("has a 404 for what is missing, which a proxy's does not pass for", func(ctx context.Context, w *world) {
		w.own.HandleFunc(path+"/a", func(reply http.ResponseWriter, _ *http.Request) {
			http.Error(reply, `{"minorErrorCode": "NOT_FOUND", "message": "No."}`, http.StatusNotFound)
		})
		w.own.HandleFunc(path+"/b", http.NotFound)
		Expect(w.Send(ctx, rest.Get(path+"/a"))).Error().To(Satisfy(rest.IsMissing))
		Expect(w.Send(ctx, rest.Get(path+"/b"))).Error().To(And(HaveOccurred(), Not(Satisfy(rest.IsMissing))))
	})

	it("has changes whose task is named in a header", func(ctx context.Context, w *world) {
		task, err := rest.Read[types.Task](ctx, w.Client, powerOn(w.addVM("a")), "Task")
		Expect(err).NotTo(HaveOccurred())
		var received string
		w.own.HandleFunc("PUT "+path, func(reply http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			received = req.Header.Get("Content-Type") + " " + string(body)
			reply.Header().Set("Location", task.HREF)
			reply.WriteHeader(http.StatusAccepted)
		})

		request, err := rest.WithJSON(http.MethodPut, path, []string{"a"})
		Expect(err).NotTo(HaveOccurred())
		Expect(w.Run(ctx, request)).To(Succeed())
		Expect(received).To(Equal(`application/json ["a"]`))
		Expect(w.vcd.VMs()).To(HaveEach(HaveField("Status", "POWERED_ON")))
	})

	it("has changes without a task, which a maintenance page does not pass for", func(ctx context.Context, w *world) {
		w.own.HandleFunc("DELETE "+path, func(reply http.ResponseWriter, _ *http.Request) { reply.WriteHeader(http.StatusNoContent) })
		w.own.HandleFunc("POST "+path, func(reply http.ResponseWriter, _ *http.Request) { fmt.Fprint(reply, "<html>Back soon</html>") })
		Expect(w.Run(ctx, rest.Request{Method: http.MethodDelete, Path: path})).To(Succeed())
		Expect(w.Run(ctx, rest.Request{Method: http.MethodPost, Path: path})).To(failWith(rest.ErrUnavailable, "Back soon"))
	})
})
