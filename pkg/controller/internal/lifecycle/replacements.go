package lifecycle

import (
	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machinelisters "github.com/gardener/machine-controller-manager/pkg/client/listers/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

// Before the library fails an unhealthy Machine, it takes the pool's lock and lists the pool. It goes
// ahead only if every Machine is Running or Unknown. No other list of the library has both a namespace
// and a selector, so poolLister can recognise this one, and leave the others as they are.

type poolLister struct {
	machinelisters.MachineLister
	view *machineView
}

func (l poolLister) Machines(namespace string) machinelisters.MachineNamespaceLister {
	return poolNamespaceLister{l.MachineLister.Machines(namespace), l.view}
}

type poolNamespaceLister struct {
	machinelisters.MachineNamespaceLister
	view *machineView
}

// List shows the library its own writes. The library releases the lock as soon as Get shows the Machine
// as Failed, so the next holder of the lock must see that too, however far the informer is behind.
// List also leaves out the Machines that VCD has no room for; capacity.go says why.
func (l poolNamespaceLister) List(selector labels.Selector) ([]*v1alpha1.Machine, error) {
	cached, err := l.MachineNamespaceLister.List(selector)
	if err != nil || selector.Empty() {
		return cached, err
	}
	var pool []*v1alpha1.Machine
	for _, machine := range cached {
		latest, exists, err := l.view.written.GetByKey(cache.MetaObjectToName(machine).String())
		if err != nil {
			return nil, err
		}
		if exists {
			machine = latest.(*v1alpha1.Machine)
		}
		if !l.view.capacity.lacksRoom(machine) {
			pool = append(pool, machine)
		}
	}
	return pool, nil
}
