package gpu

import (
	"fmt"
	"slices"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// WaitOf returns the wait of a Running Machine's Node for its first GPU or for a new MIG layout, or nil. It reads only caches.
func (l *Loop) WaitOf(machine *v1alpha1.Machine) *waiting.Wait {
	node, _ := l.Nodes.Get(machine.Name) // absence is the only error
	if node == nil {
		return nil
	}
	if change := layoutChangeOf(node); change != nil && !change.Since.IsZero() {
		wanted := layoutIn(machine.Spec.NodeTemplateSpec.Labels)
		message := fmt.Sprintf("Waiting for MIG layout %q: %s", wanted, l.describeStep(*change, node.Labels[migStateLabel]))
		return &waiting.Wait{For: waiting.MIGLayout, Since: change.Since, Deadline: change.Until, Message: message}
	}
	if hasGPU(node) || metav1.HasAnnotation(node.ObjectMeta, api.AnnotationGPUSeen) || !isGPUClass(l.Store.CachedClass(machine.Spec.Class.Name)) {
		return nil
	}
	since := node.CreationTimestamp.Time
	return &waiting.Wait{
		For: waiting.GPU, Since: since, Deadline: since.Add(l.nodeSettings().Timeout.Duration),
		Message: "Waiting for the Node to have an allocatable GPU; look at the GPU operator's pods on it. From the deadline on it counts as overdue",
	}
}

func (l *Loop) describeStep(change layoutChange, migState string) string {
	var blocked string
	if change.BlockedBy != "" {
		blocked = fmt.Sprintf(". Pod %s holds the drain up. %s", change.BlockedBy, change.Refusal)
	}
	switch change.Step {
	case layoutDraining:
		return "the Node is being drained, and at the deadline gives up its turn" + blocked
	case layoutPostponed:
		return "the drain has run out of time, and is tried again from the deadline on" + blocked
	case layoutApplying:
		return fmt.Sprintf("the Node's MIG manager reports %q, and no other Node is changed until it succeeds; see its log, or change the layout again", migState) + blocked
	case layoutWaiting:
	}
	nodes, _ := l.Nodes.List(labels.Everything()) // a cache cannot fail
	if i := slices.IndexFunc(nodes, hasTurn); i >= 0 {
		return "Node " + nodes[i].Name + " has the turn"
	}
	return "the Node's turn is about to come"
}
