package affinity_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/affinity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestAffinity(t *testing.T) { virtual.RunSpecs(t, "Affinity rules") }

var _ = Describe("A rule", func() {
	var (
		w     *model.World
		rules *affinity.Rules
		user  *model.User
		vms   []*model.VM
	)
	BeforeEach(func() {
		w = model.New(model.Config{Speed: math.Inf(1), SessionIdleTimeout: time.Hour, Switches: model.Switches{APIVersion: "39.1"}})
		w.Org, w.VDCs = &model.Org{}, []*model.VDC{{ID: w.NewID(), Name: "vdc"}}
		rules, user, vms = new(affinity.Rules), &model.User{}, nil
		app := w.NewVApp("app", w.VDCs[0], user)
		for _, name := range []string{"a", "b", "c"} {
			v := w.NewVM(name, app, model.Settings{})
			w.AddVM(v)
			vms = append(vms, v)
		}
	})

	create := func(members ...*model.VM) rest.Reply {
		var references string
		for _, v := range members {
			references += fmt.Sprintf(`<VmReference href=%q/>`, v.Ref().Path)
		}
		body := fmt.Sprintf(`<VmAffinityRule xmlns=%q><Name>apart</Name><Polarity>Anti-Affinity</Polarity><VmReferences>%s</VmReferences></VmAffinityRule>`, xmldoc.NSVCloud, references)
		r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, w.VDCs[0].RulesRef("").Path, strings.NewReader(body))
		r.Header.Set("Accept", "application/*+xml;version=39.1")
		r.Header.Set("Content-Type", xmldoc.MediaType("vmaffinityrule"))
		r.Header.Set("Authorization", "Bearer "+w.OpenSession(user).Token)
		return rest.NewServer(w, rules.Routes(), nil).Respond(r)
	}

	It("is made by a task, and loses a VM that is deleted", func() {
		Expect(create(vms...).Status).To(Equal(http.StatusAccepted))
		w.RemoveVM(vms[1])
		Expect(rules.Snapshots()).To(Equal([]affinity.Snapshot{{Name: "apart", VDC: "vdc", VMs: []string{"a", "c"}}}))
	})

	It("needs two VMs that the user sees, and that are in no other rule", func() {
		Expect(create(vms[0]).Status).To(Equal(http.StatusBadRequest))
		Expect(create(vms[0], vms[1]).Status).To(Equal(http.StatusAccepted))
		Expect(string(create(vms[1], vms[2]).Body)).To(ContainSubstring("already part of"))
		user = &model.User{}
		Expect(create(vms[1], vms[2]).Status).To(Equal(http.StatusForbidden))
		Expect(rules.Snapshots()).To(HaveLen(1))
	})
})
