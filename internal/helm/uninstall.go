package helm

import (
	"context"
	"fmt"
)

// Uninstall removes our release of a chart with its history, in whatever namespace it is, and
// tells whether there was one. CRDs, namespaces and the releases of others stay.
func (c *Client) Uninstall(ctx context.Context, chart string) (removed bool, err error) {
	removed, err = exclusively(ctx, c, func(ctx context.Context) (bool, error) {
		all, err := c.list(ctx)
		ours := ourRelease(all, chart)
		if ours == nil {
			return false, err
		}
		err = c.remove(ctx, ours)
		return err == nil, err
	})
	return removed, redact(err, "uninstall", Release{Chart: chart})
}

func (c *Client) remove(ctx context.Context, h *history) error {
	if c.pendingByOthers(h) {
		return fmt.Errorf("another Helm operation is running on release %s, which is %s; try again when that has ended", h, h.latest().status)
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
