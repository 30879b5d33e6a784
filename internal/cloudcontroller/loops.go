package cloudcontroller

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/env"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/nodes"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cloudcontroller/recordkeeper"
)

// newProvider builds every part of the program. Nothing may ask VCD while it is built, so that the program starts while VCD is down.
func newProvider(e *env.Env, _ *Options) *provider {
	p := &provider{}
	p.addNodes(e)
	p.loops = append(p.loops, recordkeeper.New(e, nil).Run)
	return p
}

func (p *provider) addNodes(e *env.Env) {
	instances := nodes.New(e)
	p.instances, p.loops = instances, append(p.loops, instances.Run)
}
