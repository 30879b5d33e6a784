// Package csr approves the serving certificates of the kubelets that have joined by kubeadm.
// Kubernetes approves none by itself, and without one `kubectl logs` cannot reach a node.
// The rules are in internal/servingcert.
package csr

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	"github.com/prometheus/client_golang/prometheus"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/servingcert"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// Name is the loop's name in --controllers.
const Name = "csr"

const (
	workers = 4
	// While a request waits for VCD to show an address, the time between two reads of the VM grows within these bounds.
	minRetry, maxRetry = 2 * time.Second, time.Minute
	// A kubelet gives up a request after 15 minutes and sends a new one, so the old one is not worth more reads.
	abandonedAfter = 20 * time.Minute
)

// Driver reads a Machine's VM from VCD directly, never from a listing.
type Driver interface {
	GetMachineStatus(context.Context, *mcm.GetMachineStatusRequest) (*mcm.GetMachineStatusResponse, error)
}

// Config is what the loop runs on. It needs a target cluster.
type Config struct {
	Store  *store.Store
	Driver Driver
	// TargetEvents records Events in the target cluster, for requests that have no Machine.
	TargetEvents record.EventRecorder
	Frozen       queue.Gate
	Metrics      prometheus.Registerer
}

// Loop reviews each undecided request for a kubelet's serving certificate, while a class joins by kubeadm.
type Loop struct {
	Config
	runner   *queue.Runner[string]
	reporter *reporter

	// classesChanged wakes the goroutine that starts and stops the watch.
	classesChanged chan struct{}
	// requests is the cache of the running watch. It is nil while no class joins by kubeadm.
	requests atomic.Pointer[cache.Store]
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, reporter: newReporter(config), classesChanged: make(chan struct{}, 1)}
	l.runner = queue.New(Name, workers, l.reconcile)
	return l
}

// Run works until ctx ends.
func (l *Loop) Run(ctx context.Context) {
	var watching sync.WaitGroup
	watching.Go(func() { l.watchWhileNeeded(ctx) })
	l.runner.Run(ctx)
	watching.Wait()
}

// ClassChanged starts or stops the watch, and reviews the requests again, when a class begins or ceases to join by kubeadm.
func (l *Loop) ClassChanged(before, after *v1alpha1.MachineClass) {
	if store.JoinsByKubeadm(before) == store.JoinsByKubeadm(after) {
		return
	}
	select {
	case l.classesChanged <- struct{}{}:
	default: // A signal is waiting already.
	}
	l.reviewAgain(func(string) bool { return true })
}

// MachineChanged reviews the requests of a Machine's Node again, if the change can bear on them.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	if before != nil && after != nil {
		sameNode := before.Labels[v1alpha1.NodeLabelKey] == after.Labels[v1alpha1.NodeLabelKey]
		sameVM := before.Spec.ProviderID == after.Spec.ProviderID
		if sameNode && sameVM && before.Spec.Class == after.Spec.Class {
			return
		}
	}
	for _, machine := range []*v1alpha1.Machine{before, after} {
		if machine != nil {
			l.reviewAgain(func(node string) bool { return node == machine.Name || node == machine.Labels[v1alpha1.NodeLabelKey] })
		}
	}
}

func (l *Loop) reconcile(ctx context.Context, name string) (time.Duration, error) {
	csr := l.undecidedRequest(name)
	if csr == nil {
		l.reporter.forget(name)
		return 0, nil
	}
	age := l.reporter.age(csr)

	// The first review needs no VM, so a request that is wrong in itself costs VCD nothing.
	machines := l.Store.CachedMachines()
	decision := servingcert.Review(csr, l.machinesForReview(machines), nil)
	machine := findMachine(machines, decision.Machine)
	if !decision.DependsOnVM {
		l.reporter.reportDecision(csr, machine, decision)
		return 0, nil
	}

	if why := l.Frozen(machine.Spec.Class.Name); why != nil {
		l.reporter.reportPostponed(csr, machine, why)
		return queue.FrozenRetry, nil
	}
	vm, err := l.readVM(ctx, machine)
	if err != nil {
		l.reporter.reportPostponed(csr, machine, err)
		return 0, err
	}
	// The cache may lag, and VCD may have been slow, so the Machine is read from the API server for the second review.
	current, err := l.Store.Machine(ctx, machine.Name)
	if err != nil {
		return 0, fmt.Errorf("read Machine %s: %w", machine.Name, err)
	}
	if current == nil || current.UID != machine.UID {
		return minRetry, nil
	}

	others := slices.DeleteFunc(l.Store.CachedMachines(), func(other *v1alpha1.Machine) bool { return other.Name == current.Name })
	decision = servingcert.Review(csr, l.machinesForReview(append(others, current)), vm)
	if decision.Machine != current.Name {
		return minRetry, nil // The VM that was read is not the one to compare with.
	}
	if decision.Outcome == servingcert.Approved {
		return l.approve(ctx, csr, current, decision)
	}
	l.reporter.reportDecision(csr, current, decision)
	// The VM may yet start, or get the address that the request names.
	if decision.DependsOnVM && age < abandonedAfter {
		return min(max(age/4, minRetry), maxRetry), nil
	}
	return 0, nil
}

func findMachine(machines []*v1alpha1.Machine, name string) *v1alpha1.Machine {
	for _, machine := range machines {
		if machine.Name == name {
			return machine
		}
	}
	return nil
}

// machinesForReview reduces the Machines to what the rules need to know of them.
func (l *Loop) machinesForReview(machines []*v1alpha1.Machine) []servingcert.Machine {
	joining := map[string]bool{}
	for _, class := range joiningClasses(l.Store) {
		joining[class.Name] = true
	}
	var described []servingcert.Machine
	for _, machine := range machines {
		described = append(described, servingcert.Machine{
			Name:           machine.Name,
			NodeLabel:      machine.Labels[v1alpha1.NodeLabelKey],
			JoinsByKubeadm: joining[machine.Spec.Class.Name],
			Deleting:       machine.DeletionTimestamp != nil,
		})
	}
	return described
}

// readVM also finds the VM of a Machine whose provider ID MCM has not saved yet, since a fast guest can ask before that.
func (l *Loop) readVM(ctx context.Context, machine *v1alpha1.Machine) (*servingcert.VM, error) {
	class := l.Store.CachedClass(machine.Spec.Class.Name)
	if class == nil {
		return nil, fmt.Errorf("MachineClass %q has just been deleted", machine.Spec.Class.Name)
	}
	seen, err := l.Driver.GetMachineStatus(ctx, &mcm.GetMachineStatusRequest{Machine: machine, MachineClass: class, Secret: l.Store.SecretOf(class)})
	if err != nil {
		problem, _ := status.FromError(err)
		if problem.Code() == codes.NotFound || problem.Code() == codes.Uninitialized {
			return &servingcert.VM{Running: false}, nil
		}
		return nil, fmt.Errorf("the VM cannot be read: %s", problem.Message())
	}
	vm := &servingcert.VM{Running: true}
	for _, address := range seen.Addresses {
		if ip, err := netip.ParseAddr(address.Address); err == nil {
			vm.Addresses = append(vm.Addresses, ip.Unmap())
		}
	}
	return vm, nil
}

// approve sends the resourceVersion that was reviewed, so it cannot approve another request that has taken the same name.
func (l *Loop) approve(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, machine *v1alpha1.Machine, decision servingcert.Decision) (time.Duration, error) {
	approved := csr.DeepCopy()
	approved.Status.Conditions = append(approved.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type:    certificatesv1.CertificateApproved,
		Status:  corev1.ConditionTrue,
		Reason:  "MachineVerified",
		Message: fmt.Sprintf("The request agrees with Machine %s/%s and with its VM in VCD", machine.Namespace, machine.Name),
	})
	_, err := l.Store.Target.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, approved, metav1.UpdateOptions{})
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return 0, nil // The watch brings the change, and with it another review.
	case apierrors.IsForbidden(err):
		l.reporter.reportMissingRights(ctx, err)
		return maxRetry, nil
	case err != nil:
		return 0, fmt.Errorf("approve the request: %w", err)
	}
	l.reporter.reportDecision(csr, machine, decision)
	return 0, nil
}
