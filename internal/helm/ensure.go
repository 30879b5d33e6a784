package helm

import (
	"context"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm/chartfile"
)

// finalReadTimeout is how long a cancelled Ensure may take to read the state in which it leaves the release.
const finalReadTimeout = time.Second

// Ensure installs, upgrades or recovers our release, and returns its Status before and after, the
// latter even with an error. It does not wait for pods. It writes nothing if the release is Current
// or Foreign, or is Pending because a person's helm is at work: that is no error, so ask again later.
//
// Rights are checked, and the chart is fetched, before the first write. Cancelling may leave the
// release Pending, as a crash does; the next call recovers it.
func (c *Client) Ensure(ctx context.Context, r Release) (before, after Status, err error) {
	seen := make(chan Status, 1)
	acted, err := exclusively(ctx, c, func(ctx context.Context) (bool, error) {
		found, err := c.observe(ctx, r)
		seen <- found.Status
		if err != nil || !c.needsWork(found) {
			return false, err
		}
		return true, c.converge(ctx, r, found)
	})
	select {
	case before = <-seen:
	default:
	}
	after = before
	if acted || ctx.Err() != nil {
		after, err = c.statusAfter(ctx, r, before, err)
	}
	return before, after, redact(err, verbFor(before.State), r)
}

func (c *Client) needsWork(found observation) bool {
	switch found.State {
	case Current, Foreign:
		return false
	case Pending:
		return !c.pendingByOthers(found.sameName)
	default:
		return true
	}
}

// pendingByOthers reports whether somebody's helm command may still be working on our release.
func (c *Client) pendingByOthers(h *history) bool {
	latest := h.latest()
	return latest.status.IsPending() && !latest.writtenByUs && time.Since(latest.created) < c.maxPendingAge
}

// converge installs or upgrades the release, after cleaning up what an earlier operation has left.
func (c *Client) converge(ctx context.Context, r Release, found observation) error {
	if err := c.CheckRights(ctx, r.Namespace); err != nil {
		return err
	}
	next, err := prepare(ctx, r)
	if err != nil {
		return err
	}
	op, err := c.begin(ctx, r.Chart, r.Namespace)
	if err != nil {
		return err
	}
	if next.revision, err = op.finishInterrupted(found.sameName); err != nil {
		return err
	}
	if err := op.applyCRDs(ctx, next, found.others); err != nil {
		return err
	}
	// A release that has never been deployed is installed again, since an upgrade would skip its install hooks.
	if !found.Serving {
		return op.install(ctx, next)
	}
	return op.upgrade(next)
}

// statusAfter reads the Status after an action. If it cannot, it returns the one from before. It returns the action's
// failure rather than its own.
func (c *Client) statusAfter(ctx context.Context, r Release, before Status, failure error) (Status, error) {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), finalReadTimeout)
		defer cancel()
	}
	found, err := c.observe(ctx, r)
	if failure == nil {
		failure = err
	}
	if found.State == "" {
		return before, failure
	}
	return found.Status, failure
}

func verbFor(state State) string {
	switch state {
	case Absent:
		return "install"
	case Outdated:
		return "upgrade"
	case Pending, Failed:
		return "recover"
	default:
		return "inspect"
	}
}

// draft is a revision that is about to be written.
type draft struct {
	chart    *chart.Chart
	values   Values
	crds     []*unstructured.Unstructured
	digest   string
	revision int
}

// prepare fetches the chart, and checks that it is the wanted one.
func prepare(ctx context.Context, r Release) (*draft, error) {
	archive, err := r.Source.Fetch(ctx, r.Chart)
	if err != nil {
		return nil, err
	}
	d := &draft{}
	if d.chart, err = chartfile.Load(archive, r.Chart, r.Source.Version); err != nil {
		return nil, err
	}
	if d.values, err = asPlainValues(r.Values); err != nil {
		return nil, err
	}
	if d.crds, err = chartfile.EnabledCRDs(archive, d.values); err != nil {
		return nil, fmt.Errorf("read the chart's CRDs: %w", err)
	}
	d.digest, err = digest(r, archive)
	return d, err
}
