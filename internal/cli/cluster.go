package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineclient "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/typed/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// readCluster adds what the files lack, from the namespaces of their classes or else from the one given.
func (in *input) readCluster(ctx context.Context, flags *genericclioptions.ConfigFlags, namespace string) error {
	in.progress.waitFor(ctx, "the kubeconfig to be read")
	config, err := flags.ToRawKubeConfigLoader().ClientConfig()
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	in.progress.waitFor(ctx, "the API server at %s", config.Host)
	machines, err := machineclient.NewForConfig(config)
	if err != nil {
		return err
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}

	namespaces := in.namespaces()
	if len(namespaces) == 0 {
		namespaces = []string{namespace}
	}
	for _, namespace := range namespaces {
		if err := in.readNamespace(ctx, machines, namespace); err != nil {
			return fmt.Errorf("read namespace %q at %s, which must be the cluster with the Machines: %w", namespace, config.Host, err)
		}
	}
	for _, class := range in.Classes {
		_, missing := in.SecretOf(class)
		for _, ref := range missing {
			// The controller watches only the class's namespace.
			if secret, err := core.Secrets(class.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); err == nil {
				in.Secrets = append(in.Secrets, secret)
			} else if ref.Name != "" && !apierrors.IsNotFound(err) && !in.offline {
				return fmt.Errorf("read Secret %q: %w", ref.Name, err)
			}
		}
	}
	return nil
}

func (in *input) readNamespace(ctx context.Context, client machineclient.MachineV1alpha1Interface, namespace string) error {
	classes, err := client.MachineClasses(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	machines, err := client.Machines(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	deployments, err := client.MachineDeployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	in.Classes, in.Machines, in.Deployments = withAbsent(in.Classes, classes.Items), withAbsent(in.Machines, machines.Items), withAbsent(in.Deployments, deployments.Items)
	return nil
}

func withAbsent[T any, P interface {
	*T
	metav1.Object
}](have []P, more []T) []P {
	present := map[objectName]bool{}
	for _, object := range have {
		present[objectName{object.GetNamespace(), object.GetName()}] = true
	}
	for i := range more {
		if object := P(&more[i]); !present[objectName{object.GetNamespace(), object.GetName()}] {
			have = append(have, object)
		}
	}
	return have
}

func (in *input) namespaces() (names []string) {
	for _, class := range in.chosen {
		names = append(names, class.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func inNamespace[P metav1.Object](objects []P, namespace string) []P {
	return slices.DeleteFunc(slices.Clone(objects), func(object P) bool { return object.GetNamespace() != namespace })
}

// driverFor returns a driver that sees the class's namespace as it was read.
func (in *input) driverFor(class *v1alpha1.MachineClass) *driver.Driver {
	return driver.New(in.vcd, snapshot{in, class.Namespace}, driver.Options{HintAge: time.Minute})
}

// snapshot is a driver.Cluster that takes no writes, and no reads that are meant to be current.
type snapshot struct {
	*input
	namespace string
}

var errSnapshot = errors.New("this command only looks")

func (s snapshot) CachedMachines() []*v1alpha1.Machine { return inNamespace(s.Machines, s.namespace) }

func (s snapshot) CachedClasses() []*v1alpha1.MachineClass {
	return inNamespace(s.Classes, s.namespace)
}

func (snapshot) Machine(context.Context, string) (*v1alpha1.Machine, error) { return nil, errSnapshot }

func (snapshot) Node(context.Context, string) (*corev1.Node, error) { return nil, errSnapshot }

func (snapshot) Annotate(context.Context, *v1alpha1.Machine, string, string) error {
	return errSnapshot
}

func (snapshot) Eventf(runtime.Object, string, string, string, ...any) {}
