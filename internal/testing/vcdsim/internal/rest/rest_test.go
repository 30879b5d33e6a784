package rest_test

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestRest(t *testing.T) { virtual.RunSpecs(t, "What all routes share") }

var _ = Describe("A server", func() {
	const id = "00000000-0000-4000-8000-000000000000"

	DescribeTable("checks a request before its handler sees it",
		func(change func(*http.Request, *model.World), status, violations int) {
			w := model.New(model.Config{Speed: math.Inf(1), SessionIdleTimeout: time.Hour, Switches: model.Switches{APIVersion: "39.1"}})
			echo := func(c *rest.Call) (rest.Reply, *refusal.Refusal) {
				return rest.NewReply(http.StatusOK, "", []byte(c.Target)), nil
			}
			server := rest.NewServer(w, []rest.Route{{Name: "GET /api/thing/{id}", Handle: echo, Right: model.RightEdit, AlsoNeeds: model.RightPower}}, nil)

			r := httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/api/thing/"+id+"/", nil)
			r.Header.Set("Accept", "application/*+xml;version=39.1")
			r.Header.Set("Authorization", "Bearer "+w.OpenSession(&model.User{}).Token)
			change(r, w)
			reply := server.Respond(r)
			Expect(reply.Status).To(Equal(status))
			if status == http.StatusOK {
				Expect(string(reply.Body)).To(Equal(id))
			}
			Expect(server.Violations()).To(HaveLen(violations))
		},
		Entry("and lets a good one pass", func(*http.Request, *model.World) {}, http.StatusOK, 0),
		Entry("for its route", func(r *http.Request, _ *model.World) { r.Method = http.MethodPut }, http.StatusNotFound, 1),
		Entry("for its version", func(r *http.Request, _ *model.World) { r.Header.Del("Accept") }, http.StatusNotAcceptable, 1),
		Entry("for its session", func(_ *http.Request, w *model.World) { clear(w.Sessions) }, http.StatusUnauthorized, 0),
		Entry("for a query string", func(r *http.Request, _ *model.World) { r.URL.RawQuery = "a=b" }, http.StatusBadRequest, 1),
		Entry("for its right", func(_ *http.Request, w *model.World) { w.Revoked[model.RightEdit] = true }, http.StatusForbidden, 0),
		Entry("for its second right", func(_ *http.Request, w *model.World) { w.Revoked[model.RightPower] = true }, http.StatusForbidden, 0),
	)
})
