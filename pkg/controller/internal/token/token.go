// Package token deletes the bootstrap token of a Machine that joins by kubeadm, once its node has joined or never will.
package token

import (
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// Name is the loop's name in --controllers.
const Name = "token"

const workers = 2

// machineRef is a key of the queue. It holds all that is needed to find a token, since the Machine may be gone by then.
type machineRef struct {
	name, class string
	uid         types.UID
}

// Config is what the loop runs on. It needs a target cluster.
// It has no gate, since a token that is no longer needed is a risk during a freeze or a pause too.
type Config struct {
	Store *store.Store
	// Expiry returns when a Machine's token expires by itself.
	Expiry func(*v1alpha1.Machine) time.Time
}

// Loop deletes each token as soon as its Machine stops joining.
type Loop struct {
	*queue.Runner[machineRef]
	Config
	target *join.Target
}

// New returns the loop.
func New(config Config) *Loop {
	l := &Loop{Config: config, target: join.NewTarget(config.Store.Target)}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// MachineChanged queues a Machine that no longer needs its token.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	switch {
	case after == nil:
		// A create that was still running may have issued the token after the deletion began.
		l.addMachine(before)
	case store.Joining(after): // The token is still needed.
	case before == nil:
		// The controller has just started, and the Machine may have joined while none was running.
		if time.Now().Before(l.Expiry(after)) {
			l.addMachine(after)
		}
	case store.Joining(before):
		l.addMachine(after)
	}
}

func (l *Loop) addMachine(machine *v1alpha1.Machine) {
	l.Add(machineRef{name: machine.Name, class: machine.Spec.Class.Name, uid: machine.UID})
}

func (l *Loop) reconcile(ctx context.Context, ref machineRef) (time.Duration, error) {
	// If the class is gone, it is not known how the Machine was to join, so the token is looked for.
	if class := l.Store.CachedClass(ref.class); class != nil && !store.JoinsByKubeadm(class) {
		return 0, nil
	}
	return 0, l.target.RevokeToken(ctx, &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: l.Store.Namespace, Name: ref.name, UID: ref.uid}})
}
