package chaos_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// singles is how many Machines without a pool are kept, so that a mistake seldom has to wait for one.
	singles = 3
	// livesPerMistake spaces the mistakes out, since most of them hold up the rest of the storm.
	livesPerMistake = 20
)

// operator makes mistakes in the first cluster, one at a time, and mends each after a while.
type operator struct {
	*shoot.Shoot
	ctx    context.Context
	dice   dice
	killer *killer
	census *census
	// restoredVCD has the IDs of the real one, and none of its VMs.
	restoredVCD *sandbox.Sandbox

	// singles are the Machines that mistakes befall. No MachineSet replaces them or picks them to go.
	singles []string
	// lostClass is the class that is missing now, if any.
	lostClass string
	// lostLedgers holds the annotations that went with lost classes.
	lostLedgers []string
	made        map[string]int
}

func newOperator(ctx context.Context, s *storm, simulator vcdsim.Config) *operator {
	GinkgoHelper()
	restored, err := sandbox.StartVCD(sandbox.Options{Simulator: simulator})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(restored.Stop)
	// A Machine that got its VM there would rightly wait for that VCD to come back, which it never does.
	restored.VCD.RemoveTemplate(vcdsim.Catalog, vcdsim.Template)
	restored.VCD.RemoveTemplate(vcdsim.Catalog, vcdsim.NextTemplate)
	return &operator{Shoot: s.Shoot, ctx: ctx, dice: s.dice, killer: s.killer, census: s.census, restoredVCD: restored, made: map[string]int{}}
}

func (o *operator) populate() {
	for len(o.singles) < singles {
		name := "single-" + rand.String(5)
		o.addMachine(name, pick(o.dice, classNames))
		o.singles = append(o.singles, name)
	}
}

func (o *operator) addMachine(name, class string) {
	o.AddMachine(name, class, func(machine *v1alpha1.Machine) { allowTime(&machine.Spec) })
}

// blunder makes every mistake once, in a random order, and then random ones until there has been enough.
func (o *operator) blunder(p *plot, enough func() bool) {
	mistakes := []struct {
		name string
		make func(*plot)
	}{
		{"Machine made anew", o.remakeMachine},
		{"Machine left lost", o.abandonMachine},
		{"class made anew", o.remakeClass},
		{"Secret made anew", o.remakeSecret},
		{"Secret redirected", o.redirectSecret},
	}
	commit := func(i int) {
		GinkgoWriter.Println(time.Now().Format(time.TimeOnly), "Mistake:", mistakes[i].name)
		mistakes[i].make(p)
		o.made[mistakes[i].name]++
	}
	for _, i := range o.dice.Perm(len(mistakes)) {
		commit(i)
	}
	for {
		due := o.census.tally().lives + livesPerMistake
		for o.census.tally().lives < due && !enough() {
			p.pause(1)
		}
		if enough() {
			return
		}
		commit(o.dice.IntN(len(mistakes)))
	}
}

// takeSingle returns a Running Machine for a mistake to use up, and orders another.
func (o *operator) takeSingle(p *plot) (machine *v1alpha1.Machine) {
	p.await("a Machine without a pool is Running", func() bool {
		return slices.ContainsFunc(o.singles, func(name string) bool {
			machine = machineNamed(o.Shoot, name)
			return running(machine)
		})
	})
	o.singles = slices.DeleteFunc(o.singles, func(name string) bool { return name == machine.Name })
	o.populate()
	return machine
}

// lose removes an object behind the controller's back, and lets the controller run without it for a while.
func (o *operator) lose(p *plot, object string) {
	o.killer.whileDown(func() { o.Lose(object) })
	o.awaitController(p)
}

func (o *operator) awaitController(p *plot) {
	p.await("the controller is back", func() bool {
		page, _ := o.Get(o.Controller.URL() + "/readyz")() // It refuses connections while it starts.
		return strings.HasPrefix(page, "200")
	})
	p.pause(o.dice.IntN(10))
}

// remakeMachine may choose another class, and so another vApp or VDC than its VM is in.
func (o *operator) remakeMachine(p *plot) {
	lost := o.takeSingle(p)
	release := o.census.lose(lost)
	o.lose(p, "machine/"+lost.Name)

	o.addMachine(lost.Name, pick(o.dice, classNames))
	p.await("the Machine "+lost.Name+" is Running again", func() bool { return running(machineNamed(o.Shoot, lost.Name)) })
	Expect(machineNamed(o.Shoot, lost.Name).Spec.ProviderID).To(Equal(lost.Spec.ProviderID), "a Machine that is made anew must take over its VM")
	release()
	o.DeleteMachine(lost.Name)
}

// abandonMachine leaves the VM to the orphan sweep, which may take it only once its Node is not Ready.
// The cloud controller must then remove that Node.
func (o *operator) abandonMachine(p *plot) {
	lost := o.takeSingle(p)
	release := o.census.lose(lost)
	o.lose(p, "machine/"+lost.Name)

	release()
	Expect(o.VCD.Hang(strings.TrimPrefix(lost.Spec.ProviderID, providerIDScheme))).To(Succeed())
}

// remakeClass applies the class as it was first written, so its ledgers are lost.
func (o *operator) remakeClass(p *plot) {
	var name string
	o.killer.whileDown(func() {
		class := pick(o.dice, slices.DeleteFunc(classesOf(o.ctx, o.Shoot), o.hasUnmarkedStandby))
		name = class.Name
		o.lostLedgers = append(o.lostLedgers, class.Annotations[api.AnnotationVApps], class.Annotations[api.AnnotationAffinityRules])
		o.Lose("machineclass/" + name)
	})
	o.lostClass = name
	o.awaitController(p)
	o.AddClass(name, classes[name])
	o.lostClass = ""
}

// hasUnmarkedStandby is true while the class's ledger is all that knows of a VM, on a VCD that drops a
// clone's description. No controller could find that VM again.
func (o *operator) hasUnmarkedStandby(class v1alpha1.MachineClass) bool {
	return slices.ContainsFunc(o.VCD.VMs(), func(vm vcdsim.VM) bool {
		marked := len(vm.Metadata) > 0 || strings.Contains(vm.Description, api.Prefix)
		return !marked && strings.Contains(class.Annotations[api.AnnotationStandbys], strconv.Quote(vm.Name))
	})
}

// forgot reports whether a vApp or a rule of that name stood in a ledger that was lost.
func (o *operator) forgot(name string) bool {
	return slices.ContainsFunc(o.lostLedgers, func(ledger string) bool { return strings.Contains(ledger, strconv.Quote(name)) })
}

func (o *operator) remakeSecret(p *plot) {
	o.lose(p, "secret/"+shoot.SecretName)
	o.ApplySecret()
}

// redirectSecret deletes a Machine while the Secret names a VCD that lacks its VM. The census notices if the Machine goes without it.
func (o *operator) redirectSecret(p *plot) {
	victim := o.takeSingle(p).Name
	requests := o.restoredVCD.VCD.Stats().Requests
	Expect(o.Apply(o.ctx, o.restoredVCD.Path(sandbox.SecretFile))).To(Succeed())
	p.await("the controller has turned to the restored VCD", func() bool { return o.restoredVCD.VCD.Stats().Requests > requests })

	o.DeleteMachine(victim)
	p.await("the controller has tried to delete "+victim+" in the restored VCD", goneOrSaying(o.Shoot, victim, "point the Secret back"))
	p.pause(o.dice.IntN(10))
	o.ApplySecret()
}
