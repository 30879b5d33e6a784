package lifecycle

import (
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// targetClient returns the library's client for the shoot, with the shims for Secrets and Nodes.
// Without a target cluster it returns a nil interface, which is what the library checks for.
func (l *Lifecycle) targetClient() kubernetes.Interface {
	if l.config.Store.Target == nil {
		return nil
	}
	target := l.config.Store.Target
	if l.config.WrapTarget != nil {
		target = l.config.WrapTarget(target)
	}
	return targetClientset{target, l}
}

type targetClientset struct {
	kubernetes.Interface
	lifecycle *Lifecycle
}

func (c targetClientset) CoreV1() typedcorev1.CoreV1Interface {
	return targetCoreClient{c.Interface.CoreV1(), c.lifecycle}
}

type targetCoreClient struct {
	typedcorev1.CoreV1Interface
	lifecycle *Lifecycle
}

func (c targetCoreClient) Nodes() typedcorev1.NodeInterface {
	return nodeClient{c.CoreV1Interface.Nodes(), c.lifecycle.config.TargetInformers.Core().V1().Nodes().Informer().GetStore()}
}

// Secrets can treat every Secret as a bootstrap token, since the library uses no others in the shoot.
func (c targetCoreClient) Secrets(namespace string) typedcorev1.SecretInterface {
	return c.lifecycle.tokens.Secrets(c.CoreV1Interface.Secrets(namespace))
}
