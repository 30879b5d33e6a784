package services

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/events"
)

// othersTurn is how long another controller, such as MetalLB, gets to give a Service its address.
const othersTurn = 30 * time.Second

// ReportUnserved returns the loop for a configuration without loadBalancers. It changes no Service, since
// another controller may serve them. But if none does, it says why a Service gets no address, or is not deleted.
func ReportUnserved(e *env.Env) func(context.Context) {
	lister, warnings := e.Informers.Core().V1().Services().Lister(), events.NewDeduper(e.Events, events.KeepVisible)
	report := func(context.Context) {
		services, _ := lister.List(labels.Everything()) // A cache cannot fail.
		for _, service := range services {
			var message string
			switch {
			case servicespec.Wanted(service) && len(service.Status.LoadBalancer.Ingress) == 0 && time.Since(service.CreationTimestamp.Time) >= othersTurn:
				message = "The Service gets no load balancer in VCD"
			case servicespec.Managed(service) && service.DeletionTimestamp != nil && time.Since(service.DeletionTimestamp.Time) >= othersTurn:
				message = "The Service waits for its load balancer to be deleted, which cannot be done in VCD"
			default:
				continue
			}
			warnings.Event(service, topic(service, "unserved"), corev1.EventTypeWarning, "NoEdgeGateway",
				message+", since the cloud controller's configuration names no edge gateway; set loadBalancers.network or loadBalancers.edgeGateway there")
		}
	}
	return func(ctx context.Context) { wait.UntilWithContext(ctx, report, othersTurn/3) }
}
