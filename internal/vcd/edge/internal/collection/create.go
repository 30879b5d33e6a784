package collection

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	// SettleTime is how long a change is given to show in a list, if it is not known whether VCD has accepted it.
	// It covers the task, which takes seconds, and a list that lags behind it.
	SettleTime = time.Minute
	// recent is the age of a list that will do for a first look, since our own changes drop it.
	recent = 10 * time.Second

	firstPoll = 500 * time.Millisecond
	maxPoll   = 5 * time.Second
)

// Create makes an object, unless one of its name and description is there, and returns it once the list shows it.
//
// VCD lets some kinds of object repeat their names, and a reply may be lost after VCD has acted.
// So a create of unknown outcome is sent again only after the list has gone without the object for SettleTime.
func (c Collection[Listed, Full]) Create(ctx context.Context, wanted Identity, object Full) (Listed, error) {
	return c.CreateBy(ctx, wanted, func() (*rest.Request, error) {
		body, err := json.Marshal(object)
		return c.write(http.MethodPost, c.Path, body), err
	})
}

// CreateBy is Create with a request that prepare makes in the change's turn.
func (c Collection[Listed, Full]) CreateBy(ctx context.Context, wanted Identity, prepare func() (*rest.Request, error)) (Listed, error) {
	wanted.ID = ""
	var none Listed
	unlock, err := c.Unseen.lock(ctx, wanted)
	if err != nil {
		return none, rest.Wrap(err, "create %s %q", c.Kind, wanted.Name)
	}
	defer unlock()

	maxAge, made := recent, false
	found, err := rest.Retry(ctx, func() ([]Listed, error) {
		found, err := c.awaitListed(ctx, wanted, maxAge)
		if err != nil || len(found) > 0 {
			return found, err
		}
		maxAge = readcache.Fresh

		err = c.Try(ctx, Change{
			Prepare: func() (*rest.Request, error) {
				// A caller before us may have given up while its task ran, and that task has ended only now.
				if time.Now().Before(c.Unseen.deadline(wanted)) {
					return nil, rest.Errorf(rest.ErrBusy, "an earlier request may have made it")
				}
				return prepare()
			},
			Started: func(string) { made = true },
			Ended: func(err error) {
				if err == nil || MayHaveHappened(err) {
					c.Unseen.set(wanted, time.Now().Add(SettleTime))
				}
				c.Forget()
			},
		})
		if rest.IsDuplicateName(err) {
			return c.afterDuplicate(ctx, wanted, err)
		} else if err != nil {
			return nil, err
		}
		// Our change has dropped the list, so any list is newer than the change.
		if found, err = c.awaitListed(ctx, wanted, recent); err == nil && len(found) == 0 {
			err = rest.NoRetry(rest.Errorf(rest.ErrUnavailable, "VCD has made it, but has not listed it within %s", SettleTime))
		}
		return found, err
	})
	if err == nil && made && wanted.Description != "" {
		err = c.deleteTwins(ctx, found[1:])
	}
	if err != nil {
		return none, rest.Wrap(err, "create %s %q", c.Kind, wanted.Name)
	}
	return found[0], nil
}

// afterDuplicate finds out whether the name is taken by the wanted object, which a process
// before this one may have made so recently that the list did not show it.
func (c Collection[Listed, Full]) afterDuplicate(ctx context.Context, wanted Identity, refusal error) (found []Listed, _ error) {
	err := Poll(ctx, time.Now().Add(SettleTime), readcache.Fresh, func(maxAge time.Duration) (bool, error) {
		all, err := c.List(ctx, maxAge)
		found = matching(all, wanted)
		return slices.ContainsFunc(all, func(o Listed) bool { return o.Identity().Name == wanted.Name }), err
	})
	if len(found) == 0 {
		return nil, cmp.Or(err, refusal)
	}
	return found, nil
}

// deleteTwins deletes the doubles that arise when a process has stopped just after a create, and this one has sent it again.
func (c Collection[Listed, Full]) deleteTwins(ctx context.Context, twins []Listed) error {
	for _, twin := range twins {
		if err := c.Delete(ctx, twin.Identity().ID); err != nil {
			return err
		}
	}
	return nil
}

// awaitListed returns the objects that have the wanted name and description. While one may still appear, it waits.
func (c Collection[Listed, Full]) awaitListed(ctx context.Context, wanted Identity, maxAge time.Duration) (found []Listed, _ error) {
	err := Poll(ctx, c.Unseen.deadline(wanted), maxAge, func(maxAge time.Duration) (bool, error) {
		all, err := c.List(ctx, maxAge)
		found = matching(all, wanted)
		return len(found) > 0, err
	})
	if len(found) > 0 {
		c.Unseen.set(wanted, time.Time{})
	}
	return found, err
}

func matching[Listed Object](all []Listed, wanted Identity) []Listed {
	return slices.DeleteFunc(slices.Clone(all), func(o Listed) bool {
		return o.Identity().Name != wanted.Name || o.Identity().Description != wanted.Description
	})
}

// Poll calls look until that is done or fails, at least once, and for the last time at the deadline. Reaching that is no error.
// It tells look how old a shared read may be, so that many who poll at once cost no more than one.
func Poll(ctx context.Context, deadline time.Time, maxAge time.Duration, look func(maxAge time.Duration) (done bool, _ error)) error {
	for pause := firstPoll; ; pause = min(pause*3/2, maxPoll) {
		if done, err := look(maxAge); done || err != nil {
			return err
		}
		left := time.Until(deadline)
		if left <= 0 {
			return nil
		}
		if err := rest.Sleep(ctx, min(pause, left)); err != nil {
			return rest.Wrap(err, "wait for VCD to show the change")
		}
		maxAge = min(pause, left) / 2
	}
}
