package preflight

import (
	"context"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// CheckAccess adds the findings about TLS, the API's version and the login, which every program needs. It reports whether the user could log in.
func CheckAccess(ctx context.Context, findings *finding.List, vcd *spi.Client, secret *api.Secret) bool {
	reachErr := vcd.Reach(ctx)
	switch {
	case reachErr != nil && !rest.IsServerError(reachErr):
		findings.Fail("tls", reachErr.Error(), "check the Secret's url, caBundle and proxyURL, and that this machine may reach VCD")
		return false
	case secret.Insecure:
		findings.Warn("tls", "VCD answers, but its certificate is not verified", "put its CA into the Secret's caBundle, and remove insecure")
	default:
		findings.Pass("tls", "%s answers, with a trusted certificate", secret.URL)
	}
	if reachErr != nil {
		findings.Fail("availability", reachErr.Error(), "run the check again later; VCD is down or in maintenance, which its provider can confirm")
		return false
	}

	used, newest, err := vcd.APIVersions(ctx)
	if err != nil {
		findings.Fail("api version", err.Error(), "ask the provider for VCD 10.4 or later")
		return false
	}
	findings.Pass("api version", "using %s; VCD offers up to %s", used, newest)

	user, err := vcd.Login(ctx)
	if err != nil {
		findings.Fail("login", err.Error(), "correct the Secret's org and credentials before you try again, since failures can lock the account")
		return false
	}
	findings.Pass("login", "logged in as %q", user.Name)
	return true
}
