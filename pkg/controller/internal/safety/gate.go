package safety

import (
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// What a gate can demand beside the dependencies that are probed.
const (
	// NoPause is met while the class is not in a maintenance window. It counts even if the loop does not run.
	NoPause Dependency = "no pause"
	// VCDAnswering is stricter than VCD: it is not met before the first probe, nor
	// from the first that fails. So it is never met if the loop does not run.
	VCDAnswering Dependency = "vcd answering"
	// ValidClass is met while the class and its Secret have no mistake that shows without
	// asking VCD. It counts even if the loop does not run.
	ValidClass Dependency = "valid class"
)

// Gate returns a gate that is shut while any of the dependencies is not met.
func (l *Loop) Gate(dependencies ...Dependency) queue.Gate {
	return func(class string) error {
		for _, dependency := range dependencies {
			if why := l.unmet(dependency, class); why != nil {
				return why
			}
		}
		return nil
	}
}

func (l *Loop) unmet(dependency Dependency, class string) error {
	var down bool
	switch dependency {
	case NoPause:
		if object := l.store.CachedClass(class); object != nil {
			return api.Paused(object)
		}
	case ValidClass:
		if object := l.store.CachedClass(class); object != nil {
			return driver.Validate(object, l.store.SecretOf(object))
		}
	case VCD, VCDAnswering:
		l.mu.Lock()
		defer l.mu.Unlock()
		down = l.health[subject{VCD, class}].frozen || dependency == VCDAnswering && !l.answering[class]
		dependency = VCD
	case Seed, Shoot:
		l.mu.Lock()
		defer l.mu.Unlock()
		down = l.health[subject{Dependency: dependency}].frozen
	}
	if down {
		return fmt.Errorf("%s cannot be reached", dependency.title())
	}
	return nil
}
