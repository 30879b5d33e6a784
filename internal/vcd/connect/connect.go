// Package connect turns a Secret into a client of VCD, in the same way for every program.
package connect

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Client returns the pool's client for the Secret's address and credentials. It sends no request.
func Client(pool *spi.Pool, secret *api.Secret) (*spi.Client, error) {
	return pool.Client(spi.Credentials{
		URL:      secret.URL,
		Org:      secret.Org,
		Username: secret.Username,
		Password: secret.Password,
		APIToken: secret.APIToken,
		CABundle: secret.CABundle,
		Insecure: secret.Insecure,
		ProxyURL: secret.ProxyURL,
	})
}
