package spi

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const (
	// quietSpell bridges the gaps between the steps of one VM.
	quietSpell = time.Second
	// maxYield keeps a stuck VM from holding up the clones of its vApp.
	maxYield = 2 * time.Minute
)

// activity counts the VM operations under way in each vApp. Some VCDs may
// refuse them during a recompose, and back-to-back recomposes would then keep
// every cloned VM from ever being started. The zero value works.
type activity struct {
	mu     sync.Mutex
	byVApp map[string]int
	// exclusive is set once VCD has refused an operation because of a recompose.
	exclusive bool
}

func (a *activity) begin(vAppID string) (end func()) {
	a.add(vAppID, 1)
	return func() { a.add(vAppID, -1) }
}

func (a *activity) add(vAppID string, n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byVApp == nil {
		a.byVApp = map[string]int{}
	}
	if a.byVApp[vAppID] += n; a.byVApp[vAppID] == 0 {
		delete(a.byVApp, vAppID)
	}
}

func (a *activity) noteRefusal(err error) {
	if errors.Is(err, rest.ErrBusy) && strings.Contains(err.Error(), "RECOMPOSE") {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.exclusive = true
	}
}

// yield waits for the vApp's VM operations to end, on a VCD where a recompose would block them.
func (a *activity) yield(ctx context.Context, vAppID string) {
	const step = quietSpell / 4
	began, quietSince := time.Now(), time.Now()
	for time.Since(quietSince) < quietSpell && time.Since(began) < maxYield {
		a.mu.Lock()
		exclusive, active := a.exclusive, a.byVApp[vAppID] > 0
		a.mu.Unlock()

		if !exclusive || rest.Sleep(ctx, step) != nil {
			return
		}
		if active {
			quietSince = time.Now()
		}
	}
}
