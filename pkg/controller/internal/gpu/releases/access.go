package releases

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/charts"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/pools"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/gpu/settings"
)

// helmClient returns the client for the shoot, having made sure that it is not the seed's.
func (m *Manager) helmClient(ctx context.Context, pools pools.Summary) (*helm.Client, error) {
	if m.helm != nil {
		return m.helm, nil
	}
	config, err := m.ChartAccess()
	if err != nil {
		return nil, err
	}
	client, err := helm.New(config)
	if err != nil || len(pools.Classes) == 0 {
		// Without a pool, the client can only remove what a checked one has installed. It is not kept.
		return client, err
	}

	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if err := m.refuseSeed(ctx, cluster, m.Store.CachedClass(pools.Classes[0])); err != nil {
		return nil, plainest(ctx, client, err)
	}
	m.helm = client
	return client, nil
}

// plainest prefers the lack of rights to releases to the guard's own, so that
// the message does not change when the first Node joins.
func plainest(ctx context.Context, client *helm.Client, refusal error) error {
	if errors.Is(refusal, helm.ErrForbidden) {
		_, err := client.Inspect(ctx, helm.Release{Chart: charts.Operator.Name, Namespace: settings.Defaults().Charts.Operator.Namespace})
		if errors.Is(err, helm.ErrForbidden) {
			return err
		}
	}
	return refusal
}

// refuseSeed knows the seed by one of its classes. A shoot that is its own seed passes.
func (m *Manager) refuseSeed(ctx context.Context, cluster kubernetes.Interface, class *v1alpha1.MachineClass) error {
	if class == nil {
		return errors.New("the GPU class has just gone")
	}
	isSeed, err := holds(ctx, cluster, class)
	if apierrors.IsForbidden(err) {
		return m.demandShoot(ctx, cluster)
	}
	if !isSeed {
		return err
	}
	if selfHosted, err := holds(ctx, m.Store.Target, class); selfHosted || err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	return errors.New("--gpu-kubeconfig leads to the seed; it must lead to the shoot, as --target-kubeconfig does")
}

// demandShoot is for rights that do not reach a class, but may well reach a
// chart's objects. It knows the shoot by one of its Nodes.
func (m *Manager) demandShoot(ctx context.Context, cluster kubernetes.Interface) error {
	const unproven = "%w: to show that it does not lead to the seed, the charts' kubeconfig must be allowed to get machineclasses, %s"
	nodes, err := m.Store.Target.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("find a Node of the shoot: %w", err)
	}
	if len(nodes.Items) == 0 {
		return fmt.Errorf(unproven, helm.ErrForbidden, "as the shoot has no Node to be known by")
	}
	known := nodes.Items[0]
	found, err := cluster.CoreV1().Nodes().Get(ctx, known.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf(unproven, helm.ErrForbidden, "or nodes")
	case apierrors.IsNotFound(err), err == nil && found.UID != known.UID:
		return fmt.Errorf("--gpu-kubeconfig leads to a cluster without the shoot's Node %s; it must lead to the shoot, as --target-kubeconfig does", known.Name)
	case err != nil:
		return fmt.Errorf("make sure that the charts' kubeconfig leads to the shoot: %w", err)
	}
	return nil
}

func holds(ctx context.Context, cluster kubernetes.Interface, class *v1alpha1.MachineClass) (bool, error) {
	body, err := cluster.Discovery().RESTClient().Get().SetHeader("Accept", runtime.ContentTypeJSON).
		AbsPath("apis", v1alpha1.SchemeGroupVersion.String(), "namespaces", class.Namespace, "machineclasses", class.Name).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	var found metav1.PartialObjectMetadata
	if err == nil {
		err = json.Unmarshal(body, &found)
	}
	if err != nil {
		return false, fmt.Errorf("make sure that the charts' kubeconfig does not lead to the seed: %w", err)
	}
	return found.UID == class.UID, nil
}
