package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/drain"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// The library tries to evict a pod once for every 20 s of the drain timeout, and at most maxEvictRetries times. If that comes
// to none, it waits for the outcome of an eviction that it has never asked for. Nothing ends that wait but a restart.

// forcedAfterNotReady is how long a Node must have been down for the library to delete its pods instead of evicting them.
const forcedAfterNotReady = 5 * time.Minute

// checkDrainCanEnd returns an error for a drain that would hang. Once its timeout has passed the drain is forced, and can end.
func (l *Lifecycle) checkDrainCanEnd(machine *v1alpha1.Machine) error {
	timeout, retries := l.config.Settings.SafetyOptions.MachineDrainTimeout, l.config.Settings.SafetyOptions.MaxEvictRetries
	if own := machine.Spec.MachineConfiguration; own != nil {
		timeout, retries = ptr.Deref(own.MachineDrainTimeout, timeout), ptr.Deref(own.MaxEvictRetries, retries)
	}
	evicts := retries > 0 && timeout.Duration >= drain.PodEvictionRetryInterval
	if evicts || isDrainForced(machine, timeout.Duration) || !l.runsPodWithClaim(cluster.NodeName(machine)) {
		return nil
	}
	err := fmt.Errorf("with maxEvictRetries %d and a drain timeout of %s, MCM would never evict the pods that have volumes. "+
		"Give the Machine's spec at least 1 and %s; otherwise those pods are deleted when the timeout has passed", retries, timeout.Duration, drain.PodEvictionRetryInterval)
	l.config.Store.Eventf(machine, corev1.EventTypeWarning, "DrainHeld", "The drain is not begun: %v", err)
	return err
}

func isDrainForced(machine *v1alpha1.Machine, timeout time.Duration) bool {
	longDown := slices.ContainsFunc(machine.Status.Conditions, func(c corev1.NodeCondition) bool {
		notReady := c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
		readOnly := c.Type == "ReadonlyFilesystem" && c.Status != corev1.ConditionFalse
		return (notReady || readOnly) && time.Since(c.LastTransitionTime.Time) > forcedAfterNotReady
	})
	return store.Forced(machine) || longDown || time.Since(machine.DeletionTimestamp.Time) > timeout
}

func (l *Lifecycle) runsPodWithClaim(node string) bool {
	if l.config.TargetInformers == nil {
		return false
	}
	pods, _ := l.config.TargetInformers.Core().V1().Pods().Lister().List(labels.Everything()) // A cache cannot fail.
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == node && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	})
}
