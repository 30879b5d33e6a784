package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/endpoint"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// report shows the outcome of a sync in Events on the endpoint's classes, and in the metric.
func (l *Loop) report(name string, classes []*v1alpha1.MachineClass, result endpoint.Result, err error) {
	if result.Address.IsValid() && !result.Removing && err == nil {
		l.members.DeletePartialMatch(prometheus.Labels{"endpoint": name})
		l.members.WithLabelValues(name, result.Address.String()).Set(float64(result.Members))
	}
	for _, class := range classes {
		event := func(eventType, reason, format string, args ...any) {
			l.events.Event(class, name, eventType, reason, fmt.Sprintf(format, args...))
		}
		switch refusal := result.Refusals[class.Name]; {
		case result.Removed:
			event(corev1.EventTypeNormal, "EndpointRemoved", "Removed endpoint %q, since no class names it any more", name)
		case result.Removing:
			event(corev1.EventTypeWarning, "EndpointNotRemoved", "Endpoint %q cannot be removed: %v; to let the class go without that, remove annotation %s", name, err, ledger.Annotation)
		case refusal != nil:
			event(corev1.EventTypeWarning, "EndpointNotSet", "Endpoint %q cannot be set as this class asks: %v", name, refusal)
		case err != nil:
			event(corev1.EventTypeWarning, "EndpointNotSet", "Endpoint %q cannot be set: %v", name, err)
		case result.Conflict != "" && slices.Contains(result.Served, class.Name):
			event(corev1.EventTypeWarning, "EndpointConflict", "For endpoint %q, %s", name, result.Conflict)
		case result.Conflict != "":
			event(corev1.EventTypeWarning, "EndpointConflict", "For endpoint %q, %s. It does not lead to this class's machines meanwhile", name, result.Conflict)
		case result.Ready && slices.Contains(result.Served, class.Name):
			event(corev1.EventTypeNormal, "EndpointReady", "Endpoint %q has the address %s, on edge gateway %q", name, result.Address, result.Gateway)
			if len(result.Warnings) > 0 {
				l.events.Event(class, name+"/warnings", corev1.EventTypeWarning, "EndpointWarning", fmt.Sprintf("Endpoint %q: %s", name, strings.Join(result.Warnings, "; ")))
			}
		}
	}
}

func (l *Loop) reportWait(name string, classes []*v1alpha1.MachineClass, what string) {
	for _, class := range classes {
		l.events.Event(class, name+"/wait", corev1.EventTypeNormal, "Waiting", fmt.Sprintf("Endpoint %q: %s", name, what))
	}
}

// reportUnreadableLedger is for a class that names no endpoint. For one that does, the sync reports it.
func (l *Loop) reportUnreadableLedger(class *v1alpha1.MachineClass) {
	if _, err := record.EndpointsOf(class); err != nil && len(endpoint.NamesOf(class)) == 0 {
		l.events.Event(class, updateClasses, corev1.EventTypeWarning, "EndpointNotRemoved", err.Error())
	}
}

// showAddress sets api.AnnotationEndpointAddress, or removes it from a class that has no endpoint.
func (l *Loop) showAddress(ctx context.Context, class *v1alpha1.MachineClass) error {
	if _, err := record.EndpointsOf(class); err != nil {
		return nil //nolint:nilerr // The address is not known, so the one that is shown stays. The error is reported elsewhere.
	}
	var value *string
	if address := endpoint.AddressOf(class); address.IsValid() {
		value = new(address.String())
	}
	shown, present := class.Annotations[api.AnnotationEndpointAddress]
	if (value == nil && !present) || (value != nil && *value == shown) {
		return nil
	}

	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = map[string]*string{api.AnnotationEndpointAddress: value}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = l.Store.API.MachineClasses(class.Namespace).Patch(ctx, class.Name, types.MergePatchType, body, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
