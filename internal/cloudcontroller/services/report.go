package services

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cloud-provider/service/helpers"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/servicespec"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/loadbalancer"
)

// topic keeps the Events of Services apart that have one name in several namespaces.
func topic(service *corev1.Service, name string) string { return string(service.UID) + " " + name }

// uuids finds the IDs of requests and tasks, by which two reports of one refusal differ.
var uuids = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// warn records each problem, and again every half hour while it lasts.
func (l *LoadBalancers) warn(service *corev1.Service, problems ...loadbalancer.Problem) {
	for _, p := range problems {
		l.warnings.FirstEvent(service, topic(service, uuids.ReplaceAllString(p.Message, "")), corev1.EventTypeWarning, string(p.Reason), p.Message)
	}
}

func (l *LoadBalancers) reportWait(service *corev1.Service, message string) {
	l.warnings.Event(service, topic(service, "waiting"), corev1.EventTypeNormal, "LoadBalancerWaiting", message)
}

// reportFailure returns the error. Kubernetes records every error as SyncLoadBalancerFailed, so only
// one that somebody must mend gets an Event of ours too, with a reason of its own.
func (l *LoadBalancers) reportFailure(service *corev1.Service, t *tracked, err error) error {
	failed := outcome{failure: "other"}
	if problem, ok := errors.AsType[*loadbalancer.Problem](err); ok {
		failed.failure = string(problem.Reason)
		l.warn(service, *problem)
	}
	t.setOutcome(failed)
	return err
}

func (l *LoadBalancers) reportSuccess(service *corev1.Service, t *tracked, lb *loadbalancer.LoadBalancer) {
	l.warn(service, lb.Warnings...)
	if lb.TakenOver {
		l.env.Events.Eventf(service, corev1.EventTypeNormal, "LoadBalancerTakenOver", "Took over the load balancer at %s from VMware's cloud controller", lb.Address)
	}
	t.setOutcome(outcome{ready: true, portsDown: len(portsDown(lb))})
}

// reportHealth is for the resync alone. Right after a change, the monitors have not yet had the time to find the members.
func (l *LoadBalancers) reportHealth(service *corev1.Service, lb *loadbalancer.LoadBalancer) {
	if down := portsDown(lb); len(down) > 0 {
		l.warn(service, loadbalancer.Problem{Reason: "LoadBalancerDown", Message: fmt.Sprintf(
			"VCD finds no node that answers for %s; check that the Service has ready pods, and that nothing keeps the service engines from the node ports", strings.Join(down, ", "))})
	}
}

func portsDown(lb *loadbalancer.LoadBalancer) (ports []string) {
	for _, port := range lb.Ports {
		if port.Health == "DOWN" {
			ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		}
	}
	return ports
}

// publish writes the Service's status at the times when Kubernetes' controller does not.
func (l *LoadBalancers) publish(service *corev1.Service, status *corev1.LoadBalancerStatus) error {
	// The Service may have changed in the minutes that the work has taken.
	if service = l.latest(service); service == nil || !servicespec.Wanted(service) || helpers.LoadBalancerStatusEqual(&service.Status.LoadBalancer, status) {
		return nil
	}
	updated := service.DeepCopy()
	updated.Status.LoadBalancer = *status
	if _, err := helpers.PatchService(l.env.Kube.CoreV1(), service, updated); err != nil {
		return fmt.Errorf("write the Service's status: %w", err)
	}
	return nil
}
