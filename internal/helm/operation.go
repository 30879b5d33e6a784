package helm

import (
	"context"
	"io"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxHistory is how many revisions are kept. Helm never drops the last deployed one.
const maxHistory = 5

// operation is the Helm SDK, set up for one change to one release.
type operation struct {
	client          *Client
	name, namespace string
	access          *access
	objects         *objects
	helm            *action.Configuration
}

// begin sets up an operation that can send nothing once ctx has ended.
func (c *Client) begin(ctx context.Context, name, namespace string) (*operation, error) {
	config := c.configUntil(ctx)
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	op := &operation{client: c, name: name, namespace: namespace, access: newAccess(config, clients.Discovery())}
	op.objects = &objects{Client: kube.New(op.access), ctx: ctx, release: name}
	op.objects.Namespace = namespace

	releases := storage.Init(driver.NewSecrets(clients.CoreV1().Secrets(namespace)))
	releases.MaxHistory = maxHistory
	op.helm = &action.Configuration{
		RESTClientGetter: op.access,
		KubeClient:       op.objects,
		Releases:         releases,
		// Helm's log lines quote the API server's refusals, and so values.
		Log:            func(string, ...any) {},
		HookOutputFunc: func(_, _, _ string) io.Writer { return io.Discard },
	}
	return op, nil
}

// access is Helm's way to the cluster. Helm's own would read kubeconfigs and the environment, and
// keep discovery on disk.
type access struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

func newAccess(config *rest.Config, client discovery.DiscoveryInterface) *access {
	cached := memory.NewMemCacheClient(client)
	return &access{config: config, discovery: cached, mapper: restmapper.NewDeferredDiscoveryRESTMapper(cached)}
}

func (a *access) ToRESTConfig() (*rest.Config, error)    { return rest.CopyConfig(a.config), nil }
func (a *access) ToRESTMapper() (meta.RESTMapper, error) { return a.mapper, nil }

func (a *access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}

func (a *access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{})
}
