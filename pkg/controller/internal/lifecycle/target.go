package lifecycle

import (
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// targetClient returns nil, untyped, without a target cluster.
func (l *Lifecycle) targetClient() kubernetes.Interface {
	if l.config.Store.Target == nil {
		return nil
	}
	target := l.config.Store.Target
	if l.config.WrapTarget != nil {
		target = l.config.WrapTarget(target)
	}
	return tokenClientset{target, l}
}

type tokenClientset struct {
	kubernetes.Interface
	lifecycle *Lifecycle
}

func (c tokenClientset) CoreV1() typedcorev1.CoreV1Interface {
	return tokenCore{c.Interface.CoreV1(), c.lifecycle}
}

type tokenCore struct {
	typedcorev1.CoreV1Interface
	lifecycle *Lifecycle
}

func (c tokenCore) Secrets(namespace string) typedcorev1.SecretInterface {
	return c.lifecycle.tokens.Secrets(c.CoreV1Interface.Secrets(namespace))
}
