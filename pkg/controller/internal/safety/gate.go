package safety

import (
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// A gate can also demand these, which are not probed themselves.
const (
	// NoPause is met while the class is not paused for maintenance. It works even if the loop does not run.
	NoPause Dependency = "no pause"
	// VCDAnswering is stricter than VCD: it is met only while the latest probe has succeeded.
	// So it is not met before the first probe, and never if the loop does not run.
	VCDAnswering Dependency = "vcd answering"
	// ValidClass is met while the class and its Secret have no mistake that can be found
	// without asking VCD. It works even if the loop does not run.
	ValidClass Dependency = "valid class"
)

// Gate returns a gate that is shut while any of the dependencies is not met.
func (l *Loop) Gate(dependencies ...Dependency) queue.Gate {
	return func(class string) error {
		for _, dependency := range dependencies {
			if why := l.check(dependency, class); why != nil {
				return why
			}
		}
		return nil
	}
}

// check returns why the dependency is not met for the class, or nil.
func (l *Loop) check(dependency Dependency, className string) error {
	switch dependency {
	case NoPause:
		if class := l.store.CachedClass(className); class != nil {
			return api.Paused(class)
		}
	case ValidClass:
		if class := l.store.CachedClass(className); class != nil {
			return driver.Validate(class, l.store.SecretOf(class))
		}
	case VCD:
		if h, _ := l.healthOf(endpoint{VCD, className}); h.frozen {
			return unreachable(VCD)
		}
	case VCDAnswering:
		if h, answered := l.healthOf(endpoint{VCD, className}); h.frozen || !answered {
			return unreachable(VCD)
		}
	case Seed, Shoot:
		if h, _ := l.healthOf(endpoint{Dependency: dependency}); h.frozen {
			return unreachable(dependency)
		}
	}
	return nil
}

func unreachable(dependency Dependency) error {
	return fmt.Errorf("%s cannot be reached", dependency.displayName())
}
