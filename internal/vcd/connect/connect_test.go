package connect_test

import (
	"context"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/connect"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

var _ = Describe("The client for a Secret", func() {
	var (
		sim    *vcdsim.Simulator
		server *vcdsim.Server
		pool   *spi.Pool
		secret api.Secret
	)
	// These specs use real HTTPS on loopback, since the Secret's trust in a certificate is part of what they check.
	BeforeEach(func() {
		sim = vcdsim.New(vcdsim.Config{Speed: math.Inf(1)})
		DeferCleanup(sim.Close)
		var err error
		server, err = sim.Serve()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)

		lifetime, stop := context.WithCancel(context.Background())
		DeferCleanup(stop)
		pool = spi.NewPool(lifetime, spi.Options{})
		secret = api.Secret{URL: server.URL, Org: vcdsim.Org, VDC: vcdsim.VDC, Username: vcdsim.User, Password: vcdsim.Password, CABundle: string(server.CAPEM)}
	})
	client := func() *spi.Client {
		GinkgoHelper()
		vcd, err := connect.Client(pool, &secret)
		Expect(err).NotTo(HaveOccurred())
		return vcd
	}

	It("sends nothing until it is used, and then logs in with the password", func(ctx context.Context) {
		vcd := client()
		Expect(sim.Stats().Requests).To(BeZero())
		Expect(vcd.Login(ctx)).To(HaveField("Name", vcdsim.User))
	})

	It("logs in with an API token", func(ctx context.Context) {
		secret.Username, secret.Password, secret.APIToken = "", "", vcdsim.APIToken
		Expect(client().Login(ctx)).To(HaveField("Name", vcdsim.User))
	})

	It("accepts an unknown certificate only if the Secret says insecure", func(ctx context.Context) {
		secret.CABundle = ""
		Expect(client().Login(ctx)).Error().To(MatchError(ContainSubstring("certificate")))
		secret.Insecure = true
		Expect(client().Login(ctx)).To(HaveField("Name", vcdsim.User))
	})

	It("is shared by Secrets that differ only in their VDC, but not in their proxy", func() {
		first := client()
		secret.VDC = vcdsim.OtherVDC
		Expect(client()).To(BeIdenticalTo(first))
		secret.ProxyURL = server.URL
		Expect(client()).NotTo(BeIdenticalTo(first))
	})
})
