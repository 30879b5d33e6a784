package nodes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/config"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

const (
	// pageSize is how many VMs one request lists.
	pageSize = 128
	// timePerPage spaces the listings, so that they cost four requests a minute however many VMs and VDCs there are.
	timePerPage = 15 * time.Second

	// A VDC's name is looked up again after vdcTTL, or after vdcRetry if it was not found.
	vdcTTL   = time.Hour
	vdcRetry = time.Minute
)

// vdc is a VDC that holds nodes. Its zone is empty unless the configuration names one.
type vdc struct{ id, name, zone string }

// listing is the outcome of one query of a VDC. A failure is kept like a result, so that 500 Nodes do not each wait for it.
type listing struct {
	vdc   vdc
	began time.Time
	vms   map[string]spi.ListedVM
	err   error
}

// lookup is the outcome of looking for the configured VDCs. One that is missing does not hide the others.
type lookup struct {
	found []vdc
	err   error
	at    time.Time
}

type listingKey struct {
	client *spi.Client
	vdcID  string
}

// listings keeps an index of the client's shared listing of each VDC.
type listings struct {
	configured []config.VDC
	lookups    readcache.Cache[*spi.Client, lookup]
	cache      readcache.Cache[listingKey, *listing]

	mu sync.Mutex
	// pages holds how many requests each VDC's last listing took.
	pages map[string]int
}

// maxAge is how long a listing is used.
func (l *listings) maxAge() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := 0
	for _, pages := range l.pages {
		total += pages
	}
	return min(time.Duration(max(total, 1))*timePerPage, readcache.Retention)
}

// of returns a listing of the VDC that began at most maxAge ago.
func (l *listings) of(ctx context.Context, client *spi.Client, in vdc, maxAge time.Duration) *listing {
	listed, err := l.cache.Get(ctx, context.WithoutCancel(ctx), listingKey{client, in.id}, maxAge, func(ctx context.Context) (*listing, error) {
		ctx, cancel := withTimeout(ctx)
		defer cancel()
		result := &listing{vdc: in, began: time.Now(), vms: map[string]spi.ListedVM{}}
		vms, err := owner.ListVMs(ctx, client, in.id, owner.RecentListing)
		if err != nil {
			result.err = fmt.Errorf("list the VMs of VDC %q: %w", in.name, err)
		}
		for _, vm := range vms {
			result.vms[vm.ID] = vm
		}
		l.count(in.id, len(vms))
		return result, nil
	})
	if err != nil {
		return &listing{vdc: in, err: err}
	}
	return listed
}

func (l *listings) count(vdcID string, vms int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pages == nil {
		l.pages = map[string]int{}
	}
	l.pages[vdcID] = max(1, (vms+pageSize-1)/pageSize)
}

// configuredVDCs returns those that were found, even if others were not.
func (l *listings) configuredVDCs(ctx context.Context, client *spi.Client) ([]vdc, error) {
	l.lookups.ForgetIf(client, func(last lookup) bool {
		if errors.Is(last.err, spi.ErrUnavailable) {
			return time.Since(last.at) > owner.RecentListing // New Nodes should not wait for long once VCD is back.
		}
		return last.err != nil && time.Since(last.at) > vdcRetry
	})
	result, err := l.lookups.Get(ctx, context.WithoutCancel(ctx), client, vdcTTL, func(ctx context.Context) (result lookup, _ error) {
		ctx, cancel := withTimeout(ctx)
		defer cancel()
		for _, wanted := range l.configured {
			if found, err := client.VDC(ctx, wanted.Name); err == nil {
				result.found = append(result.found, vdc{id: found.ID, name: found.Name, zone: wanted.Zone})
			} else if result.err == nil {
				result.err = err
			}
		}
		result.at = time.Now()
		return result, nil
	})
	return result.found, errors.Join(err, result.err)
}
