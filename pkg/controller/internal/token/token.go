// Package token deletes the bootstrap token of a Machine that joins by kubeadm, once it has joined or never will.
package token

import (
	"context"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/join"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// Name is the loop's name in --controllers.
const Name = "token"

const workers = 2

// holder is all that is needed of a Machine, which may be gone when its turn comes.
type holder struct {
	name, class string
	uid         types.UID
}

// Loop needs a target cluster. No freeze stops it, since a token that is not needed is only a risk.
type Loop struct {
	*queue.Runner[holder]
	store  *store.Store
	target *join.Target
	// expiry says when a Machine's token ends by itself.
	expiry func(*v1alpha1.Machine) time.Time
}

// New returns the loop.
func New(store *store.Store, expiry func(*v1alpha1.Machine) time.Time) *Loop {
	l := &Loop{store: store, target: join.NewTarget(store.Target), expiry: expiry}
	l.Runner = queue.New(Name, workers, l.reconcile)
	return l
}

// MachineChanged looks at a Machine when it stops joining.
func (l *Loop) MachineChanged(before, after *v1alpha1.Machine) {
	switch {
	case after == nil:
		// A create that was still running may have issued the token after the deletion began.
		l.add(before)
	case store.Joining(after):
	case before == nil:
		// The Machine may have joined while no controller ran.
		if time.Now().Before(l.expiry(after)) {
			l.add(after)
		}
	case store.Joining(before):
		l.add(after)
	}
}

func (l *Loop) add(machine *v1alpha1.Machine) {
	l.Add(holder{name: machine.Name, class: machine.Spec.Class.Name, uid: machine.UID})
}

func (l *Loop) reconcile(ctx context.Context, h holder) (time.Duration, error) {
	if class := l.store.CachedClass(h.class); class != nil && !store.JoinsByKubeadm(class) {
		return 0, nil
	}
	return 0, l.target.RevokeToken(ctx, &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: l.store.Namespace, Name: h.name, UID: h.uid}})
}
