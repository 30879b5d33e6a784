package rest_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

var _ = Describe("A login", func() {
	it("is shared by concurrent callers, and renewed when it has expired", func(ctx context.Context, w *world) {
		path := w.addVM("a")
		for logins := 1; logins <= 2; logins++ {
			var all sync.WaitGroup
			errs := make([]error, 10)
			for i := range errs {
				all.Go(func() { _, errs[i] = w.Send(ctx, rest.Get(path)) })
			}
			all.Wait()
			Expect(errors.Join(errs...)).To(Succeed())
			Expect(w.vcd.Stats().Logins).To(Equal(logins))
			w.vcd.ExpireSessions()
		}
	})

	It("that VCD refuses names a space at the end of the password", func() {
		credentials := passwordLogin()
		credentials.Password += " "
		inWorld(vcdsim.Config{}, credentials, func(ctx context.Context, w *world) {
			Expect(w.Login(ctx)).Error().To(failWith(rest.ErrUnauthenticated, "ends with a space"))
		})
	})

	it("that VCD refuses is tried again after ever longer delays", func(ctx context.Context, w *world) {
		w.vcd.SetPassword(vcdsim.User, "another password")
		for i, delay := range []time.Duration{time.Minute, 5 * time.Minute} {
			Expect(w.Login(ctx)).Error().To(failWith(rest.ErrUnauthenticated, "check the Secret's org, username and password"))
			time.Sleep(delay - time.Second)
			Expect(w.Login(ctx)).Error().To(failWith(rest.ErrUnauthenticated, "not tried again before"))
			Expect(w.vcd.Stats().FailedLogins).To(Equal(i + 1))
			time.Sleep(time.Second)
		}
		w.vcd.SetPassword(vcdsim.User, vcdsim.Password)
		Expect(w.Login(ctx)).To(HaveField("Name", vcdsim.User))
	})

	it("is not blamed on the credentials if VCD refuses it right after granting it", func(ctx context.Context, w *world) {
		w.fault(vcdsim.Fault{Path: "/api/vApp/", Effect: vcdsim.Refuse, Status: http.StatusUnauthorized})
		Expect(w.Send(ctx, rest.Get(w.addVM("a")))).Error().To(failWith(rest.ErrUnavailable, "had just granted"))
		Expect(w.vcd.Stats().Logins).To(Equal(2))
	})

	It("uses a user's API token instead of the password, and refuses a service account's", func() {
		credentials := passwordLogin()
		credentials.Password, credentials.APIToken = "not this one", vcdsim.APIToken
		inWorld(vcdsim.Config{}, credentials, func(ctx context.Context, w *world) {
			Expect(w.Login(ctx)).To(HaveField("Name", vcdsim.User))
		})
		credentials.APIToken = vcdsim.ServiceAccountToken
		inWorld(vcdsim.Config{}, credentials, func(ctx context.Context, w *world) {
			Expect(w.Login(ctx)).Error().To(failWith(rest.ErrUnauthenticated, "service account"))
		})
	})

	DescribeTable("chooses an API version",
		func(switches vcdsim.Switches, want string, features rest.Features) {
			inWorld(vcdsim.Config{Switches: switches}, passwordLogin(), func(ctx context.Context, w *world) {
				used, newest, err := w.APIVersions(ctx)
				Expect(err).NotTo(HaveOccurred())
				Expect([]string{used, newest}).To(Equal([]string{want, switches.APIVersion}))
				Expect(w.Features(ctx)).To(Equal(features))
			})
		},
		Entry("on VCD 10.4.0", vcdsim.Switches{APIVersion: "37.0"}, "37.0", rest.Features{HidesExtraConfig: true}),
		Entry("on a later one", vcdsim.Switches{APIVersion: "39.1"}, "37.1", rest.Features{SetsFirmware: true}),
		Entry("on one that has dropped old versions", vcdsim.Switches{APIVersion: "39.1", MinAPIVersion: "38.0"}, "38.0", rest.Features{SetsFirmware: true}),
	)

	It("fails on a VCD that is too old, which still counts as reached", func() {
		inWorld(vcdsim.Config{Switches: vcdsim.Switches{APIVersion: "36.0"}}, passwordLogin(), func(ctx context.Context, w *world) {
			Expect(w.Reach(ctx)).To(Succeed())
			Expect(w.Login(ctx)).Error().To(failWith(rest.ErrInvalid, "10.4 or later"))
		})
	})

	it("is pinged no more often than the caller asks", func(ctx context.Context, w *world) {
		Expect(w.Ping(ctx, time.Minute)).To(Succeed())
		w.fault(vcdsim.Fault{Effect: vcdsim.Drop})
		Expect(w.Ping(ctx, time.Minute)).To(Succeed())
		time.Sleep(time.Minute + time.Second)
		Expect(w.Ping(ctx, time.Minute)).To(MatchError(rest.ErrUnavailable))
	})

	It("needs a trusted certificate, unless the Secret says otherwise", func(ctx context.Context) {
		vcd := vcdsim.New(vcdsim.Config{Speed: math.Inf(1)})
		defer vcd.Close()
		server, err := vcd.Serve()
		Expect(err).NotTo(HaveOccurred())
		defer server.Close()

		login := func(caBundle []byte, insecure bool) error {
			credentials := passwordLogin()
			credentials.URL, credentials.CABundle, credentials.Insecure = server.URL, string(caBundle), insecure
			client, err := rest.NewFactory(ctx, rest.Options{}).NewClient(credentials)
			Expect(err).NotTo(HaveOccurred())
			_, err = client.Login(ctx)
			return err
		}
		Expect(login(nil, false)).To(failWith(rest.ErrInvalid, "is not trusted"))
		Expect(login(server.CAPEM, false)).To(Succeed())
		Expect(login(nil, true)).To(Succeed())
	})
})
