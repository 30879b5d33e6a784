package cli

import (
	"context"
	"fmt"

	machineclient "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/typed/machine/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// readCluster adds the objects that the cluster has and the files lack. It reads the namespaces of the
// classes in the files or, if there are none, the given namespace.
func (in *input) readCluster(ctx context.Context, flags *genericclioptions.ConfigFlags, namespace string) error {
	in.progress.WaitFor(ctx, "the kubeconfig to be read")
	config, err := flags.ToRawKubeConfigLoader().ClientConfig()
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	in.progress.WaitFor(ctx, "the API server at %s", config.Host)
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
			// The controller reads Secrets only from the class's namespace, whatever the reference says.
			secret, err := core.Secrets(class.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			switch {
			case err == nil:
				in.Secrets = append(in.Secrets, secret)
			case ref.Name == "" || apierrors.IsNotFound(err) || in.offline:
				// The command reports a missing Secret for its class, and an offline check can do without it.
			default:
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
	in.Classes = appendMissing(in.Classes, classes.Items)
	in.Machines = appendMissing(in.Machines, machines.Items)
	in.Deployments = appendMissing(in.Deployments, deployments.Items)
	return nil
}

// appendMissing appends each object whose namespace and name the list does not have yet.
func appendMissing[T any, P interface {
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
