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
	return found.Status, explain(err, "inspect", r)
}

// finding is a Status, and what acting on it takes.
type finding struct {
	Status
	// place is the release with the wanted name and namespace, live or not, if there is one.
	place *history
	// others are the live releases of other people.
	others []*history
}

func (c *Client) observe(ctx context.Context, r Release) (finding, error) {
	if r.Chart == "" || r.Namespace == "" {
		return finding{}, errors.New("a release needs a chart and a namespace")
	}
	all, err := c.survey(ctx)
	if err != nil {
		return finding{}, err
	}
	status, err := judge(r, all)
	return finding{
		Status: status,
		place:  first(all, r.isPlaceOf),
		others: slices.DeleteFunc(slices.Clone(all), func(h *history) bool { return h.ours() || !h.live() }),
	}, err
}

func (r Release) isPlaceOf(h *history) bool { return h.Name == r.Chart && h.Namespace == r.Namespace }

func judge(r Release, all []*history) (Status, error) {
	ours := first(all, func(h *history) bool { return h.live() && h.ours() && h.Name == r.Chart })
	foreign := first(all, func(h *history) bool {
		return h.live() && !h.ours() && (h.content.chart == r.Chart || r.isPlaceOf(h))
	})
	switch {
	case foreign != nil && (ours == nil || !ours.serving()):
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

func stateOf(latest revision, r Release) (State, error) {
	switch {
	case latest.status.IsPending(), latest.status == release.StatusUninstalling:
		return Pending, nil
	case latest.status != release.StatusDeployed:
		return Failed, nil
	case !latest.byUs:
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

func first(all []*history, matches func(*history) bool) *history {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}
