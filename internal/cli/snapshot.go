package cli

import (
	"context"
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// driverFor returns a driver that sees the class's namespace as it was read.
func (in *input) driverFor(class *v1alpha1.MachineClass) *driver.Driver {
	return driver.New(in.vcd, snapshot{in, class.Namespace}, driver.Options{HintAge: time.Minute})
}

// snapshot is a driver.Cluster made of the objects that the command has read. It refuses every write, and
// every read that would have to ask the API server.
type snapshot struct {
	*input
	namespace string
}

var errReadOnly = errors.New("this command works on a copy of the objects, and can neither change them nor read them again")

func (s snapshot) CachedMachines() []*v1alpha1.Machine { return inNamespace(s.Machines, s.namespace) }

func (s snapshot) CachedClasses() []*v1alpha1.MachineClass {
	return inNamespace(s.Classes, s.namespace)
}

func (snapshot) Machine(context.Context, string) (*v1alpha1.Machine, error) { return nil, errReadOnly }

func (snapshot) Node(context.Context, string) (*corev1.Node, error) { return nil, errReadOnly }

func (snapshot) Annotate(context.Context, *v1alpha1.Machine, string, string) error {
	return errReadOnly
}

func (snapshot) Eventf(runtime.Object, string, string, string, ...any) {}
