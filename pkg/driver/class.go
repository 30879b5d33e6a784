package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// class is a MachineClass and its Secret, read as far as they can be. Finding
// and deleting VMs must work with a class that could not make one.
type class struct {
	object   *v1alpha1.MachineClass
	spec     *api.ProviderSpec
	secret   *api.Secret
	userData []byte
	vcd      *spi.Client
	self     identity.Identity

	// mistakes is everything that keeps the class from making a VM: the next three.
	mistakes                        error
	specErr, secretErr, userDataErr error
	userDataWarnings                []string
	secretWarnings                  []string
}

// readClass asks nothing of VCD.
func readClass(object *v1alpha1.MachineClass, secret *corev1.Secret) *class {
	c := &class{object: object, userData: secret.Data[api.UserDataKey]}
	c.spec, c.specErr = api.DecodeProviderSpecFromMachineClass(object)
	c.secret, c.secretErr = api.DecodeSecret(secret.Data)
	c.secretWarnings = api.SecretWarnings(secret.Data)
	if len(secret.Data) > 0 {
		if c.vdcName() == "" {
			c.secretErr = joined(c.secretErr, errors.New("secret.vdc: Required value: the VDC to make VMs in, unless providerSpec.vdc names it"))
		}
		c.userDataWarnings, c.userDataErr = checkUserData(c.trialGuest(), nil)
	}
	if err := joined(c.specErr, c.secretErr, c.userDataErr); err != nil {
		c.mistakes = problemf(codes.InvalidArgument, "MachineClass %q is invalid: %w", object.Name, err)
	}
	return c
}

// open fails, with all of the class's mistakes, only if VCD cannot be addressed.
func (d *Driver) open(object *v1alpha1.MachineClass, secret *corev1.Secret) (*class, error) {
	c := readClass(object, secret)
	c.self = d.self()
	if c.secret.URL == "" {
		return nil, c.mistakes
	}

	var err error
	c.vcd, err = d.vcd.Client(spi.Credentials{
		URL:      c.secret.URL,
		Org:      c.secret.Org,
		Username: c.secret.Username,
		Password: c.secret.Password,
		APIToken: c.secret.APIToken,
		CABundle: c.secret.CABundle,
		Insecure: c.secret.Insecure,
		ProxyURL: c.secret.ProxyURL,
	})
	return c, err
}

func (c *class) vdcName() string { return cmp.Or(c.spec.VDC, c.secret.VDC) }

// poolOf returns the worker pool of a Machine, or "".
func poolOf(spec *api.ProviderSpec, machine *v1alpha1.Machine) string {
	return cmp.Or(spec.WorkerPoolName, machineutils.GetMachineDeploymentName(machine))
}

func (c *class) owner() owner {
	return owner{namespace: c.object.Namespace, cluster: c.spec.Cluster, self: c.self}
}

// ownerAt returns the owner under which the site was used, whose cluster the class may no longer name.
func (c *class) ownerAt(at site) owner {
	return owner{namespace: c.object.Namespace, cluster: at.Cluster, self: c.self}
}

// reaches reports whether the Secret still names the VCD and the org of the site.
func (c *class) reaches(at site) bool {
	return at.Host == c.secret.URL && strings.EqualFold(at.Org, c.secret.Org)
}

// home returns the VDC in which the class makes VMs now. It needs no more of
// the class than the VDC's name and the owner.
func (c *class) home(ctx context.Context) (*spi.VDC, error) {
	if c.vdcName() == "" || c.spec.Cluster == "" {
		return nil, c.mistakes
	}
	return c.findVDC(ctx)
}

func (c *class) findVDC(ctx context.Context) (*spi.VDC, error) {
	path := "secret.vdc"
	if c.spec.VDC != "" {
		path = "providerSpec.vdc"
	}
	vdc, err := c.vcd.VDC(ctx, c.vdcName())
	if errors.Is(err, spi.ErrInvalid) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return vdc, err
}

func (c *class) hardware() spi.Hardware {
	return spi.Hardware{CPUs: c.spec.VCPU, CoresPerSocket: c.spec.CoresPerSocket, MemoryMiB: c.spec.RAMMiB, DiskMiB: c.spec.DiskMiB}
}
