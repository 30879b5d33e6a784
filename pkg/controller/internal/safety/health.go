package safety

import "time"

// health is what the probes of one endpoint have shown so far. The zero value means that all is well.
type health struct {
	frozen bool
	// changingSince is the time since which every probe has contradicted frozen. It is zero if the last probe agreed.
	changingSince time.Time
}

// next returns the health after one more probe. It freezes only once every probe has failed for the whole threshold. Thawing
// takes as long, since just after the shoot's API server returns, Nodes still look dead that merely could not report.
func (h health) next(reachable bool, now time.Time, threshold time.Duration) health {
	shouldBeFrozen := !reachable
	if shouldBeFrozen == h.frozen {
		return health{frozen: h.frozen}
	}
	if h.changingSince.IsZero() {
		h.changingSince = now
	}
	if now.Sub(h.changingSince) >= threshold {
		return health{frozen: shouldBeFrozen}
	}
	return h
}

// steady reports whether the endpoint is not frozen, and no failed probe counts towards a freeze.
func (h health) steady() bool { return h == health{} }
