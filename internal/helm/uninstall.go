package helm

import (
	"context"
	"fmt"

	"helm.sh/helm/v3/pkg/action"
)

// Uninstall removes our release of a chart with its history, in whatever namespace it is, and
// tells whether there was one. CRDs, namespaces and the releases of others stay.
func (c *Client) Uninstall(ctx context.Context, chart string) (removed bool, err error) {
	removed, err = exclusively(ctx, c, func(ctx context.Context) (bool, error) {
		all, err := c.list(ctx)
		ours := first(all, func(h *history) bool { return h.live() && h.ours() && h.Name == chart })
		if ours == nil {
			return false, err
		}
		err = c.remove(ctx, ours)
		return err == nil, err
	})
	return removed, explain(err, "uninstall", Release{Chart: chart})
}

func (c *Client) remove(ctx context.Context, h *history) error {
	if c.inOtherHands(h) {
		return fmt.Errorf("somebody's helm has it in %s", h.latest().status)
	}
	if err := c.CheckRights(ctx, h.Namespace); err != nil {
		return err
	}
	op, err := c.begin(ctx, h.Name, h.Namespace)
	if err != nil {
		return err
	}
	return op.uninstall(h)
}

func (op *operation) uninstall(h *history) error {
	if err := op.recall(h); err != nil {
		return err
	}
	uninstall := action.NewUninstall(op.helm)
	// The GPU operator has a pre-delete Job that no value switches off. When the last pool has gone
	// there may be no Node to run it, and the release would stay in "uninstalling" for good.
	uninstall.DisableHooks = true
	uninstall.DeletionPropagation = "background"
	_, err := uninstall.Run(op.name)
	if err != nil && op.objects.refusal != nil {
		return fmt.Errorf("%w: %w", err, op.objects.refusal)
	}
	return err
}
