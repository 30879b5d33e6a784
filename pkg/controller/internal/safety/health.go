package safety

import "time"

// health is what the probes of one subject add up to. The zero value is healthy.
type health struct {
	frozen bool
	// doubted is since when every probe has contradicted frozen, or zero.
	doubted time.Time
}

// next changes frozen only when the probes have agreed for the whole of
// patience. That goes for thawing too: just after the shoot's API server
// returns, Nodes look dead that merely could not report.
func (h health) next(reachable bool, now time.Time, patience time.Duration) health {
	if reachable != h.frozen {
		return health{frozen: h.frozen}
	}
	if h.doubted.IsZero() {
		h.doubted = now
	}
	if now.Sub(h.doubted) >= patience {
		return health{frozen: !h.frozen}
	}
	return h
}
