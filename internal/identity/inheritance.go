package identity

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const ownerKey, idKey = "owner", "id"

// inheritance records that an owner's marks without an ID belong to the cluster with this ID.
//
// Each record is a Secret of its own, and their names are numbered from 1. That is because the
// controller's role in the cluster may get and create Secrets, but may neither change nor list them.
type inheritance struct{ owner, id string }

func (k *Keeper) nextRecordName() string { return fmt.Sprintf("%s-%d", SecretName, len(k.records)+1) }

// readRecords reads the records that the Keeper does not know yet, up to the first number that is free.
func (k *Keeper) readRecords(ctx context.Context) error {
	for {
		secret, err := k.secrets.Get(ctx, k.nextRecordName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		k.records = append(k.records, inheritance{owner: string(secret.Data[ownerKey]), id: string(secret.Data[idKey])})
	}
}

// Inherit records that the owner's marks without an ID are this cluster's. The caller must have proof of that.
func (k *Keeper) Inherit(ctx context.Context, owner string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	current := k.Known()
	if current.ID == "" || current.Owns(owner, "") {
		return nil
	}
	if err := k.addRecord(ctx, inheritance{owner: owner, id: current.ID}); err != nil {
		return fmt.Errorf("record in the target cluster that it has inherited the VMs of %s: %w", owner, err)
	}
	current.Inherited = append(slices.Clone(current.Inherited), owner)
	k.known.Store(&current)
	return nil
}

func (k *Keeper) addRecord(ctx context.Context, record inheritance) error {
	// An earlier attempt may have made the record, though its reply was lost.
	if err := k.readRecords(ctx); err != nil {
		return err
	}
	if slices.Contains(k.records, record) {
		return nil
	}
	secret := newSecret(k.nextRecordName())
	secret.Data = map[string][]byte{ownerKey: []byte(record.owner), idKey: []byte(record.id)}
	if _, err := k.secrets.Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return err
	}
	k.records = append(k.records, record)
	return nil
}
