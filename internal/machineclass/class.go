// Package machineclass reads a MachineClass with its Secret, and looks up in VCD what the class names.
package machineclass

import (
	"cmp"
	"context"
	"errors"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/problem"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/connect"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// Class is a MachineClass and its Secret, read as far as they can be. Finding and
// deleting VMs must work even with a class that could not make one.
type Class struct {
	Object   *v1alpha1.MachineClass
	Spec     *api.ProviderSpec
	Secret   *api.Secret
	UserData []byte

	// ValidationErr is everything that keeps the class from making a VM, as far as that shows without VCD. It joins the next three.
	ValidationErr                   error
	SpecErr, SecretErr, UserDataErr error
	// The providerSpec's own warnings are in Spec.
	SecretWarnings, UserDataWarnings []string

	// VCD and Self are set only in a class that an Opener has returned.
	VCD  *spi.Client
	Self identity.Identity
}

// Read decodes and validates a class and its Secret. It asks nothing of VCD.
func Read(object *v1alpha1.MachineClass, secret *corev1.Secret) *Class {
	c := &Class{Object: object, UserData: secret.Data[api.UserDataKey]}
	c.Spec, c.SpecErr = api.DecodeProviderSpecFromMachineClass(object)
	c.Secret, c.SecretErr = api.DecodeSecret(secret.Data)
	c.SecretWarnings = api.SecretWarnings(secret.Data)
	if len(secret.Data) > 0 {
		if c.VDCName() == "" {
			c.SecretErr = problem.Join(c.SecretErr, errors.New("secret.vdc: Required value: the VDC to make VMs in, unless providerSpec.vdc names it"))
		}
		c.UserDataWarnings, c.UserDataErr = checkUserData(c.TrialGuest(), nil)
	}
	if err := problem.Join(c.SpecErr, c.SecretErr, c.UserDataErr); err != nil {
		c.ValidationErr = problem.New(codes.InvalidArgument, "MachineClass %q is invalid: %w", object.Name, err)
	}
	return c
}

// Opener reads classes, and gives each a client of VCD and the cluster's identity.
type Opener struct {
	Pool    *spi.Pool
	Cluster *cluster.View
}

// Open is for work that only looks, and so must go on while the target cluster is down. It fails
// only if VCD cannot be addressed, and then with all that is wrong with the class.
func (o Opener) Open(object *v1alpha1.MachineClass, secret *corev1.Secret) (*Class, error) {
	c := Read(object, secret)
	if c.Secret.URL == "" {
		return nil, c.ValidationErr
	}
	var err error
	c.Self = o.Cluster.Self()
	c.VCD, err = connect.Client(o.Pool, c.Secret)
	return c, err
}

// OpenAsOwner is Open for work that goes by marks of ownership, and so needs the cluster's identity.
func (o Opener) OpenAsOwner(ctx context.Context, object *v1alpha1.MachineClass, secret *corev1.Secret) (*Class, error) {
	if err := o.Cluster.Identify(ctx); err != nil {
		return nil, err
	}
	return o.Open(object, secret)
}

// VDCName returns the name or ID of the VDC in which the class makes VMs.
func (c *Class) VDCName() string { return cmp.Or(c.Spec.VDC, c.Secret.VDC) }

// Hardware returns the size that the providerSpec's own keys ask for.
func (c *Class) Hardware() spi.Hardware {
	return spi.Hardware{CPUs: c.Spec.VCPU, CoresPerSocket: c.Spec.CoresPerSocket, MemoryMiB: c.Spec.RAMMiB, DiskMiB: c.Spec.DiskMiB}
}

// PoolOf returns the worker pool of a Machine, or "".
func PoolOf(spec *api.ProviderSpec, machine *v1alpha1.Machine) string {
	return cmp.Or(spec.WorkerPoolName, machineutils.GetMachineDeploymentName(machine))
}
