// Package sharedtoken keeps a bootstrap token valid for all the Machines that share it.
//
// MCM's library names a bootstrap token after three characters of its Machine's name, so Machines that join
// together can get the same one. That happens in about one of 17 scale-ups by 50 Machines. The library
// deletes the token when the first of them has joined, and lets it expire with the first one's timeout.
// This package wraps the library's client for Secrets, and keeps the token for as long as any of them needs it.
package sharedtoken

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// tokenLocks is large enough that the tokens of a big scale-up seldom share a lock.
const tokenLocks = 4096

// Keeper changes bootstrap tokens without losing them. Gardener's role may not update a Secret,
// so a token is deleted and created again. If the library found it missing in between, it would
// make another under the same name, and a VM that holds the first could never join.
type Keeper struct {
	store        *store.Store
	joinDeadline func(*v1alpha1.Machine) time.Time
	locks        keymutex.KeyMutex
	// unstored maps a name to the Secret of a token that may have been deleted, but not created again.
	unstored sync.Map
	// retries stores such a token again, even if the library never asks for it.
	retries *queue.Runner[string]
}

// NewKeeper returns a Keeper. joinDeadline says until when a Machine needs its token.
func NewKeeper(store *store.Store, joinDeadline func(*v1alpha1.Machine) time.Time) *Keeper {
	k := &Keeper{store: store, joinDeadline: joinDeadline, locks: keymutex.NewHashed(tokenLocks)}
	k.retries = queue.New("unstored_tokens", 1, func(ctx context.Context, name string) (time.Duration, error) {
		defer k.lock(name)()
		return 0, k.restore(ctx, name)
	})
	return k
}

// Run stores the tokens again that could not be stored at first, until ctx ends.
func (k *Keeper) Run(ctx context.Context) { k.retries.Run(ctx) }

func (k *Keeper) lock(name string) (unlock func()) {
	k.locks.LockKey(name)
	return func() { _ = k.locks.UnlockKey(name) } // Unlocking never fails.
}

// replace stores the changed data of a token that exists. The caller must hold the token's lock.
func (k *Keeper) replace(ctx context.Context, token *corev1.Secret) (stored *corev1.Secret, err error) {
	fresh := token.DeepCopy()
	fresh.ObjectMeta = metav1.ObjectMeta{Name: token.Name, Namespace: token.Namespace}

	secrets := k.store.Target.CoreV1().Secrets(metav1.NamespaceSystem)
	err = secrets.Delete(ctx, token.Name, *metav1.NewPreconditionDeleteOptions(string(token.UID)))
	if err == nil || apierrors.IsNotFound(err) {
		stored, err = secrets.Create(ctx, fresh, metav1.CreateOptions{})
	}
	// Even a delete that has failed may have been carried out.
	if err != nil {
		k.unstored.Store(token.Name, fresh)
		k.retries.Add(token.Name)
		return nil, fmt.Errorf("extend the bootstrap token in Secret %s: %w", token.Name, err)
	}
	return stored, nil
}

// restore finishes a replace that has failed, if there was one. The caller must hold the token's lock.
func (k *Keeper) restore(ctx context.Context, name string) error {
	token, missing := k.unstored.Load(name)
	if !missing {
		return nil
	}
	_, err := k.store.Target.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, token.(*corev1.Secret), metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("store the bootstrap token in Secret %s again: %w", name, err)
	}
	k.unstored.Delete(name)
	return nil
}
