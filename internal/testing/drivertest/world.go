package drivertest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/machineclass"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// World is a Fixture with a running controller, for the specs of one package behind the driver. A spec sets the
// scene through the Driver, and then calls its own package with the parts that the driver would give it.
type World struct {
	*Fixture
	Ctx context.Context
	// Target gives the cluster its identity. While it is nil, things are marked as the first release marked them.
	Target *fake.Clientset

	Driver    *driver.Driver
	View      *cluster.View
	Classes   machineclass.Opener
	Instances *instance.Manager
}

// InWorld declares a spec in a World whose VCD has the default switches.
func InWorld(text string, body func(*World)) bool {
	return It(text, Offset(1), func() { Run(vcdsim.Config{}, body) })
}

// Run calls body in virtual time, with a cluster that has an identity.
func Run(config vcdsim.Config, body func(*World)) {
	GinkgoHelper()
	WithVCD(config, func(ctx context.Context, sim *vcdsim.Simulator) {
		body(newWorld(klog.NewContext(ctx, logr.Discard()), sim))
	})
}

func newWorld(ctx context.Context, sim *vcdsim.Simulator) *World {
	w := &World{Fixture: NewFixture(sim, Namespace), Ctx: ctx}
	w.Restart(NewTarget())
	return w
}

// Twin returns another cluster on the same VCD, with the same namespace and providerSpec.cluster but an identity of its own.
func (w *World) Twin() *World { return newWorld(w.Ctx, w.Simulator) }

// Restart replaces the controller with one that remembers nothing, and that has the target, which may be nil.
func (w *World) Restart(target *fake.Clientset) {
	options := Options()
	if w.Target = target; target != nil {
		options.Target = target
	}
	pool := spi.NewPool(w.Ctx, spi.Options{Transport: w.Transport()})
	w.Driver = driver.New(pool, w.Cluster, options)
	w.View = cluster.NewView(w.Cluster, options.Target)
	w.Classes = machineclass.Opener{Pool: pool, Cluster: w.View}
	w.Instances = &instance.Manager{Cluster: w.View, Classes: w.Classes, CreationTimeout: CreationTimeout, DiskDetachWait: DiskDetachWait}
}

// LoseTarget restarts the controller while its target cluster does not answer, so that it cannot learn the cluster's identity.
func (w *World) LoseTarget() {
	w.Target.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("the target cluster is down")
	})
	w.Restart(w.Target)
}

// Open returns the class as it is now.
func (w *World) Open() *machineclass.Class {
	GinkgoHelper()
	return Must(w.Classes.OpenAsOwner(w.Ctx, w.Class, w.Secret))
}

// Scope returns that of the Machine as it is now. It adds the Machine if need be.
func (w *World) Scope(name string) *instance.Scope {
	GinkgoHelper()
	return Must(w.Instances.Scope(w.Ctx, w.Machine(name), w.Class, w.Secret))
}

// Create gives each of the Machines a running VM and its provider ID.
func (w *World) Create(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		machine := w.Machine(name)
		time.Sleep(time.Second) // A placement has whole seconds, and must not seem older than its Machine.
		made := Must(w.Driver.CreateMachine(w.Ctx, &mcm.CreateMachineRequest{Machine: machine, MachineClass: w.Class, Secret: w.Secret}))
		w.Edit(name, func(m *v1alpha1.Machine) { m.Spec.ProviderID = made.ProviderID })
	}
	Settle()
}

// Delete deletes the Machine and its VM.
func (w *World) Delete(name string) {
	GinkgoHelper()
	w.Edit(name, func(m *v1alpha1.Machine) { m.DeletionTimestamp = new(metav1.Now()) })
	Must(w.Driver.DeleteMachine(w.Ctx, &mcm.DeleteMachineRequest{Machine: w.Machine(name), MachineClass: w.Class, Secret: w.Secret}))
	w.Forget(name)
	Settle()
}

// Restore gives the cluster a copy of another cluster's Machine, as from a backup.
func (w *World) Restore(from *World, name string) {
	original := from.Machine(name)
	w.Edit(name, func(m *v1alpha1.Machine) {
		original.DeepCopyInto(m)
		m.CreationTimestamp = metav1.Now()
	})
}

// SaveStandbys writes the class's ledger of standby VMs.
func (w *World) SaveStandbys(ledger string) error {
	w.AnnotateClass(api.AnnotationStandbys, ledger)
	return nil
}

// FillStandbys makes the class ask for that many standby VMs, and returns them once they are ready.
func (w *World) FillStandbys(count int) []vcdsim.VM {
	GinkgoHelper()
	w.Set(Spec{"standby": count})
	Expect(w.Driver.TendStandbys(w.Ctx, w.Class, w.Secret, true, w.SaveStandbys)).To(HaveField("Ready", count))
	Settle()
	return slices.DeleteFunc(w.VMs(), func(vm vcdsim.VM) bool { return !strings.HasPrefix(vm.Name, "standby-") })
}

// Placement returns the one that is saved on the Machine, or nil.
func (w *World) Placement(name string) *record.Placement {
	GinkgoHelper()
	return Must(record.PlacementOf(w.Machine(name)))
}

// VDCID returns that of the VDC which the class names.
func (w *World) VDCID() string {
	GinkgoHelper()
	return Must(w.Open().FindVDC(w.Ctx)).ID
}

// Listed returns a fresh listing of the class's VDC.
func (w *World) Listed() []spi.ListedVM {
	GinkgoHelper()
	return Must(w.Open().ListVMs(w.Ctx, w.VDCID(), 0))
}

// Refuse makes VCD answer with the status to every request whose path matches.
func (w *World) Refuse(path string, status int) {
	GinkgoHelper()
	w.Fault(vcdsim.Fault{Path: path, Effect: vcdsim.Refuse, Status: status})
}

// Settle lets so much time pass that no listing which a client has cached is used again.
func Settle() { time.Sleep(time.Minute) }

// UUID returns the UUID in one of VCD's URNs, which is how the client names a VM or a vApp.
func UUID(urn string) string { return urn[strings.LastIndex(urn, ":")+1:] }

// Mention matches an error whose message holds all the parts.
func Mention(parts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveOccurred()}
	for _, part := range parts {
		matchers = append(matchers, MatchError(ContainSubstring(part)))
	}
	return And(matchers...)
}

// FailWith is Mention for an error to which package problem has given the code.
func FailWith(code codes.Code, parts ...string) types.GomegaMatcher {
	return And(Mention(parts...), MatchError(func(err error) bool {
		actual, found := problem.CodeOf(err)
		return found && actual == code
	}, "an error with the code "+code.String()))
}
