package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"
)

// Inspect compares the cluster with r. It only reads, and asks nothing of the chart's repository.
// If our release is in another namespace, or r cannot be compared, it is Outdated, with an error.
func (c *Client) Inspect(ctx context.Context, r Release) (Status, error) {
	found, err := c.observe(ctx, r)
	return found.Status, redact(err, "inspect", r)
}

// observation is a Status, with the releases that an action on it has to know.
type observation struct {
	Status
	// sameName is the release with the wanted name and namespace, live or not, if there is one.
	sameName *history
	// others are the live releases of other people.
	others []*history
}

func (c *Client) observe(ctx context.Context, r Release) (observation, error) {
	if r.Chart == "" || r.Namespace == "" {
		return observation{}, errors.New("a release needs a chart and a namespace")
	}
	all, err := c.listWithContent(ctx)
	if err != nil {
		return observation{}, err
	}
	status, err := compare(r, all)
	return observation{
		Status:   status,
		sameName: first(all, r.hasNameOf),
		others:   slices.DeleteFunc(slices.Clone(all), func(h *history) bool { return h.ours() || !h.live() }),
	}, err
}

func (r Release) hasNameOf(h *history) bool { return h.Name == r.Chart && h.Namespace == r.Namespace }

// compare returns the Status of r, given all releases of the cluster.
func compare(r Release, all []*history) (Status, error) {
	ours := ourRelease(all, r.Chart)
	foreign := first(all, func(h *history) bool {
		inTheWay := h.content.chart == r.Chart || r.hasNameOf(h)
		return inTheWay && h.live() && !h.ours()
	})
	oursServes := ours != nil && ours.serving()
	switch {
	case foreign != nil && !oursServes:
		return foreign.status(Foreign), nil
	case ours == nil:
		return Status{State: Absent}, nil
	case ours.Namespace != r.Namespace:
		return ours.status(Outdated), fmt.Errorf("it is installed in namespace %[1]s, and a release cannot move: "+
			"set the namespace back, or run \"helm uninstall --namespace %[1]s %[2]s\"", ours.Namespace, ours.Name)
	}
	state, err := stateOf(ours.latest(), r)
	return ours.status(state), err
}

// stateOf returns the state of our release, given its latest revision.
func stateOf(latest revision, r Release) (State, error) {
	switch {
	case latest.status.IsPending(), latest.status == release.StatusUninstalling:
		return Pending, nil
	case latest.status != release.StatusDeployed:
		return Failed, nil
	case !latest.writtenByUs:
		return Outdated, nil
	}
	archive, err := r.Source.ReadArchive()
	if err != nil {
		return Outdated, err
	}
	if wanted, err := digest(r, archive); err != nil || wanted != latest.digest {
		return Outdated, err
	}
	return Current, nil
}

func (h *history) status(state State) Status {
	return Status{State: state, Name: h.Name, Namespace: h.Namespace, Version: h.content.version, Serving: h.serving()}
}

// ourRelease returns our live release of a chart, in whatever namespace it is, or nil.
func ourRelease(all []*history, chart string) *history {
	return first(all, func(h *history) bool { return h.live() && h.ours() && h.Name == chart })
}

func first(all []*history, matches func(*history) bool) *history {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}
