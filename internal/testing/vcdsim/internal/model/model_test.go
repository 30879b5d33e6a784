package model_test

import (
	"math"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestModel(t *testing.T) { virtual.RunSpecs(t, "The model's rules") }

// The specs of package vcdsim check the rules through HTTP. These show that they need none.
var _ = Describe("A world", func() {
	var (
		w  *model.World
		by model.Caller
	)
	BeforeEach(func() {
		w = model.New(model.Config{Speed: math.Inf(1)})
		w.Org, by = &model.Org{}, model.Caller{User: &model.User{}}
	})

	addVM := func(in *model.VDC) *model.VM {
		v := w.NewVM("vm", w.NewVApp("app", in, by.User), model.TemplateSettings("ubuntu", &model.StoragePolicy{}))
		v.Status = model.PoweredOff
		w.AddVM(v)
		return v
	}

	It("keeps a VM busy while its task runs, and changes it only when the task ends", func() {
		v := addVM(&model.VDC{})
		w.Clock.Lock()
		task, _ := w.PowerOn(by, v)
		_, refused := w.DeleteVM(by, v)
		onDuringTask := v.IsOn()
		w.Clock.Unlock()

		Expect(refused).To(HaveField("MinorCode", "BUSY_ENTITY"))
		Expect(onDuringTask).To(BeFalse())
		Expect(task.Progress()).To(Equal(100))
		Expect(v.IsOn()).To(BeTrue())
		Expect(v.VApp.Deployed).To(BeTrue())
	})

	It("counts a VM that is starting against the quota of its own VDC", func() {
		w.Quota.RunningVMs = 1
		vdc := &model.VDC{}
		w.Clock.Lock()
		defer w.Clock.Unlock()
		Expect(w.PowerOn(by, addVM(vdc))).NotTo(BeNil())
		Expect(w.PowerOn(by, addVM(&model.VDC{}))).NotTo(BeNil())
		_, refused := w.PowerOn(by, addVM(vdc))
		Expect(refused).To(HaveField("Message", ContainSubstring("running VM quota")))
	})
})
