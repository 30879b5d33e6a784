package cloud_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func page(path string) func() (string, error) {
	return func() (string, error) { return s.GetWith(s.CloudController.Client(), s.CloudController.URL()+path) }
}

var _ = Describe("The cloud controller's process", func() {
	It("starts while it cannot trust VCD, says so, and works without a restart once the Secret has the CA", func() {
		caFile := filepath.Join(sandbox.CredentialsDir, "caBundle")
		ca, err := os.ReadFile(s.Path(caFile))
		Expect(err).NotTo(HaveOccurred())
		useFile(caFile, "")
		pid := s.CloudController.Current().PID()

		s.AddClass("first", nil)
		s.AddMachine("worker", "first")
		Eventually(s.ShootEvents("worker")).Should(ContainElement(shoot.Containing("Warning NodeNotInitialized", "certificate")))
		Expect(page("/healthz")()).To(HavePrefix("200"))

		Expect(os.WriteFile(s.Path(caFile), ca, 0o600)).To(Succeed())
		Eventually(s.Node("worker")).ShouldNot(tainted(cloudapi.TaintExternalCloudProvider))
		Expect(s.CloudController.Current().PID()).To(Equal(pid))
		Expect(page("/metrics")()).To(shoot.Containing(`mcm_vcd_requests_total{operation="GET /api/vApp/vm-{id}",result="ok"}`, "mcm_vcd_unjudged_nodes 0", "workqueue_adds_total"))
	})

	It("takes the Lease of VMware's controller while VCD is down, and ends well on a signal", func(ctx context.Context) {
		Expect(s.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Drop})).To(Succeed())
		DeferCleanup(func() { s.RestartCloudController() })
		DeferCleanup(s.VCD.ClearFaults)
		s.RestartCloudController("--leader-elect=true", "--cloud-provider=vmware-cloud-director", "--allow-untagged-cloud=true")

		Eventually(page("/healthz?verbose")).Should(shoot.Containing("200", "leaderElection ok", "cloud-node-lifecycle-controller ok", "service-lb-controller ok"))
		Expect(s.Target.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, "cloud-controller-manager", metav1.GetOptions{})).
			To(HaveField("Spec.HolderIdentity", HaveValue(Not(BeEmpty()))))
		Expect(page("/configz")()).To(HavePrefix("403"))
		Expect(s.CloudController.Stop()).To(BeZero())
	})

	It("has MCM replace the Machine of a vanished VM, though repair is off", func() {
		s.AddClass("first", shoot.Spec{"repair": false})
		s.AddPool("pool", "first", 1)
		name := s.AwaitRunning(1)[0].Name
		Eventually(s.Node(name)).Should(HaveField("Annotations", HaveKey(record.AnnotationSite)))

		Expect(s.VCD.Vanish(name)).To(Succeed())

		s.AwaitRunning(1, Not(HaveField("Name", name)))
		Expect(s.ShootEvents(name)()).To(ContainElement(ContainSubstring("DeletingNode")))
	})
})
