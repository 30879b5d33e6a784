package helm

import (
	"context"
	"fmt"
	"io"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func (op *operation) install(ctx context.Context, next *draft) error {
	if err := op.createNamespace(ctx); err != nil {
		return err
	}
	install := action.NewInstall(op.helm)
	install.ReleaseName = op.name
	install.Namespace = op.namespace
	install.Labels = labelsFor(next.revision, next.digest)
	install.Timeout = op.client.hookTimeout
	install.SkipCRDs = true
	install.Replace = true // Helm then goes on from a failed or an uninstalled revision.
	// RunWithContext would return while its work goes on. Run stops, because its requests fail once ctx has ended.
	_, err := install.Run(next.chart, next.values)
	return err
}

func (op *operation) createNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: op.namespace}}
	_, err := op.client.kube.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: manager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create the namespace: %w", err)
	}
	return nil
}

func (op *operation) upgrade(next *draft) error {
	upgrade := action.NewUpgrade(op.helm)
	upgrade.Namespace = op.namespace
	upgrade.Labels = labelsFor(next.revision, next.digest)
	upgrade.Timeout = op.client.hookTimeout
	upgrade.MaxHistory = maxHistory
	upgrade.ResetValues = true // Otherwise Helm would take empty values to mean those of the previous revision.
	_, err := upgrade.Run(op.name, next.chart, next.values)
	return err
}

func (op *operation) uninstall(h *history) error {
	if err := op.loadUnsettled(h); err != nil {
		return err
	}
	uninstall := action.NewUninstall(op.helm)
	// The GPU operator has a pre-delete Job that no value switches off. When the last pool has gone
	// there may be no Node to run it, and the release would stay in "uninstalling" for good.
	uninstall.DisableHooks = true
	uninstall.DeletionPropagation = "background"
	_, err := uninstall.Run(op.name)
	if err != nil && op.objects.refusal != nil {
		return fmt.Errorf("%w: %w", err, op.objects.refusal)
	}
	return err
}

// finishInterrupted ends what an earlier operation left unfinished, and returns the next revision's number. The history
// may be nil.
func (op *operation) finishInterrupted(h *history) (int, error) {
	if h == nil {
		return 1, nil
	}
	latest := h.latest()
	switch {
	case !h.ours():
		// Somebody has uninstalled a release of this name and kept its history. Our revisions continue it.
		return latest.number + 1, nil
	case latest.status == release.StatusUninstalling, latest.status == release.StatusUninstalled:
		return 1, op.uninstall(h)
	case latest.status != release.StatusDeployed && latest.status != release.StatusFailed:
		if err := op.markFailed(latest); err != nil {
			return 0, err
		}
	}
	return latest.number + 1, op.loadUnsettled(h)
}

// markFailed marks an interrupted revision as failed. Helm refuses to upgrade a release whose latest revision is
// pending, but upgrades a failed one.
func (op *operation) markFailed(r revision) error {
	record, err := op.helm.Releases.Get(op.name, r.number)
	if err == nil {
		record.SetStatus(release.StatusFailed, "Interrupted while "+r.status.String())
		err = op.helm.Releases.Update(record)
	}
	if err != nil {
		return fmt.Errorf("mark revision %d as failed: %w", r.number, err)
	}
	return nil
}

// loadUnsettled reads the manifests of the revisions that may have left objects in the cluster. Helm compares with one
// revision only, and would leave the objects of the others there for good.
func (op *operation) loadUnsettled(h *history) error {
	for _, r := range h.unsettled() {
		record, err := op.helm.Releases.Get(op.name, r.number)
		if err != nil {
			return fmt.Errorf("read revision %d: %w", r.number, err)
		}
		op.objects.unsettled = append(op.objects.unsettled, record.Manifest)
	}
	return nil
}

// access gives Helm its clients for the cluster. Helm's own implementation would read kubeconfigs and the environment,
// and would cache discovery on disk.
type access struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

func newAccess(config *rest.Config, client discovery.DiscoveryInterface) *access {
	cached := memory.NewMemCacheClient(client)
	return &access{config: config, discovery: cached, mapper: restmapper.NewDeferredDiscoveryRESTMapper(cached)}
}

func (a *access) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(a.config), nil }

func (a *access) ToRESTMapper() (meta.RESTMapper, error) { return a.mapper, nil }

func (a *access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}

func (a *access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{})
}
