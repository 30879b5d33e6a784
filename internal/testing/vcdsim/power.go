package vcdsim

import (
	"cmp"
	"slices"
)

func (v *vm) boot() {
	v.status, v.deployed, v.hung = poweredOn, true, v.broken
	v.boots++
}

// halt leaves the VM deployed, and so undeletable
// (vmware-archive/ansible-module-vcloud-director#92).
func (v *vm) halt() {
	if v.isOn() || v.status == suspended {
		v.status, v.hung = poweredOff, false
	}
}

func (v *vm) undeploy() {
	v.halt()
	v.deployed = false
}

func (s *Simulator) bootWithinQuota(v *vm) *refusal {
	no := cmp.Or(s.refuseToRun(v), s.refusePlacement(v), v.refuseMMIO())
	if no == nil {
		v.boot()
	}
	return no
}

func (s *Simulator) powerOn(c *call, v *vm) (reply, *refusal) {
	return s.startOnVM(c, v, opPowerOn, func() *refusal { return s.bootWithinQuota(v) },
		require(!v.isOn(), badRequest(`The requested operation could not be executed since VM "%s" is already powered on.`, v.name)),
		v.vApp.vdc.refuseIfDisabled(), v.vApp.refuseIfExpired(), s.unlessLate(s.refuseToRun(v)))
}

func (s *Simulator) powerOff(c *call, v *vm) (reply, *refusal) {
	return s.startOnVM(c, v, opPowerOff, func() *refusal {
		v.halt()
		return nil
	}, require(v.isOn(), notRunning("VM", v.name)))
}

func (s *Simulator) reset(c *call, v *vm) (reply, *refusal) {
	return s.startOnVM(c, v, opReset, func() *refusal {
		if !v.isOn() {
			return notRunning("VM", v.name)
		}
		v.boot()
		return nil
	}, require(v.isOn(), notRunning("VM", v.name)))
}

// checkUndeploy accepts the actions that end with the VM off.
func checkUndeploy(c *call) *refusal {
	params, no := decode[struct{ UndeployPowerAction string }](c)
	if no != nil {
		return no
	}
	return require(slices.Contains([]string{"", "default", "powerOff", "force"}, params.UndeployPowerAction),
		invalid("The UndeployPowerAction %q is unknown or not simulated.", params.UndeployPowerAction))
}

func (s *Simulator) undeployVM(c *call, v *vm) (reply, *refusal) {
	return s.startOnVM(c, v, opUndeploy, func() *refusal {
		v.undeploy()
		return nil
	}, checkUndeploy(c), require(v.deployed, notRunning("VM", v.name)))
}

// undeployVApp stops every VM in the vApp (vmware/terraform-provider-vcd#207).
func (s *Simulator) undeployVApp(c *call, app *vApp) (reply, *refusal) {
	if no := checkUndeploy(c); no != nil {
		return reply{}, no
	}
	if no := app.refuseUnlessIdle(); no != nil {
		return reply{}, no
	}
	if !app.deployed {
		return reply{}, notRunning("vApp", app.name)
	}
	return s.startOnVApp(c, app, opUndeploy, func() *refusal {
		s.stopVApp(app)
		return nil
	})
}

func (s *Simulator) stopVApp(app *vApp) {
	app.deployed = false
	for _, v := range app.vms {
		v.undeploy()
	}
	s.vAppAndVMsChanged(app)
}
