// Package env holds what all parts of the cloud controller share.
package env

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/connect"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Env is given to each loop when it is built.
type Env struct {
	Config *config.Config
	Kube   kubernetes.Interface
	// Informers are started once the process leads, so a loop must ask for its own while it is built.
	Informers informers.SharedInformerFactory
	Events    record.EventRecorder
	// WatchEvents tells a function of every Event that goes through Events from then on.
	WatchEvents func(func(*corev1.Event)) watch.Interface
	Metrics     prometheus.Registerer
	Connect     Connect
	// Gateways holds the process's one queue for each edge gateway.
	Gateways *edge.Gateways
}

// Connect returns the Session of this moment. It sends nothing to VCD, and fails only while the cluster's identity has
// never been read. Call it for each piece of work, since the credentials and the identity can change.
type Connect func(context.Context) (Session, error)

// Session says how VCD is reached, and as which cluster.
type Session struct {
	// VCD stays the same pointer for as long as the credentials stay the same.
	VCD    *spi.Client
	Secret *api.Secret
	Owner  owner.Owner
}

// NewConnect returns the Connect that follows the folder and the cluster's identity.
func NewConnect(c *config.Config, folder *credentials.Folder, pool *spi.Pool, keeper *identity.Keeper) Connect {
	return func(ctx context.Context) (Session, error) {
		if _, err := keeper.Refresh(ctx); err != nil {
			return Session{}, err
		}
		secret, err := folder.Secret()
		if err != nil {
			return Session{}, err
		}
		client, err := connect.Client(pool, secret)
		return Session{VCD: client, Secret: secret, Owner: owner.Owner{Namespace: c.Namespace, Cluster: c.Cluster, Self: keeper.Known()}}, err
	}
}
