package demo

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/workload"
)

// answersInARow is enough for the gateway to have tried each node, and kube-proxy each pod.
const answersInARow = 20

func outsideClient(st *stage) workload.Client {
	return workload.Client{Host: st.sandbox.Lab.Outside}
}

// exposeWorkload returns the address of the workload's new Service, once that answers.
func exposeWorkload(ctx context.Context, st *stage) (address netip.AddrPort, _ error) {
	if err := st.applyInShoot(ctx, "service.yaml", workload.ServiceManifest); err != nil {
		return address, err
	}
	err := wait.PollUntilContextTimeout(ctx, lookInterval, sceneTimeout, true, func(ctx context.Context) (bool, error) {
		service, err := st.sandbox.Target.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, workload.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		address = netip.AddrPortFrom(state.LoadBalancerAddress(service), workload.ServicePort)
		return address.IsValid(), nil
	})
	if err != nil {
		return address, st.sandbox.CloudController.Explain(fmt.Errorf("the Service has no address: %w", err))
	}
	table, tableErr := st.shootKubectl(ctx, "get", "service", workload.Name)
	fmt.Fprint(st.out, table)

	node, err := awaitAnswers(ctx, st, address)
	if err == nil {
		fmt.Fprintf(st.out, "GET http://%s/\n%s%s\n", address, workload.Greeting, node)
	}
	return address, errors.Join(tableErr, err)
}

// awaitAnswers waits until every node leads to the pods, which takes a moment after a start, and
// returns the node that answered last.
func awaitAnswers(ctx context.Context, st *stage, address netip.AddrPort) (node string, err error) {
	waitErr := wait.PollUntilContextTimeout(ctx, lookInterval, sceneTimeout, true, func(ctx context.Context) (bool, error) {
		for range answersInARow {
			if node, err = outsideClient(st).Get(ctx, address); err != nil {
				break
			}
		}
		return err == nil, nil //nolint:nilerr // A request that fails is tried again, and the last error is returned below.
	})
	return node, errors.Join(err, waitErr)
}
