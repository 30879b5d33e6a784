package stored_test

import (
	"encoding/pem"
	"math"
	"net/http/httptest"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var (
	// goldenVCD and golden are the files' content.
	goldenVCD vcdFile
	golden    objects

	// vcd is a second simulator, in which the sandbox runs no guests. So a Node changes only when a spec says so.
	vcd *vcdsim.Simulator
	ids *idTable
	// restoredVMs is what vcd held before the controller started.
	restoredVMs []vcdsim.VM
)

// restoreAll leaves the controller stopped. MCM's manager stays so, and no pool replaces a Machine.
func restoreAll() {
	s = shoot.Start(sandbox.Options{ControllerFlags: flags})
	s.Controller.Stop()
	s.Manager.Stop()

	// Another seed than the recording's keeps the two sets of IDs apart.
	vcd = vcdsim.New(vcdsim.Config{Seed: 1, Speed: math.Inf(1), Switches: vcdsim.Switches{ShowHosts: true}})
	DeferCleanup(vcd.Close)
	goldenVCD = readVCDFile()
	ids = goldenVCD.restore(vcd)
	restoredVMs = vcd.VMs()
	server := httptest.NewTLSServer(ids.translating(vcd))
	DeferCleanup(server.Close)
	DeferCleanup(func() { s.Controller.Stop() })

	s.SetSecret("url", server.URL)
	s.SetSecret("caBundle", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	secret := must(s.Control.CoreV1().Secrets(s.Namespace).Get(ctx, shoot.SecretName, metav1.GetOptions{}))
	secret.ObjectMeta, secret.Data["userData"] = metav1.ObjectMeta{Name: "ignition"}, []byte(`{"ignition": {"version": "3.3.0"}}`)
	must(s.Control.CoreV1().Secrets(s.Namespace).Create(ctx, secret, metav1.CreateOptions{}))
	for _, name := range []string{"prometheus", "gpu-operator"} {
		must(s.Target.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
	}

	seed, target := must(dynamic.NewForConfig(s.ControlConfig)), must(dynamic.NewForConfig(s.TargetConfig))
	golden = slices.Concat(
		readObjects("seed.yaml", seed, goldenVCD.URL, server.URL),
		readObjects("nodes.yaml", target, goldenVCD.URL, server.URL),
		readObjects("secrets.yaml", target, goldenVCD.URL, server.URL),
	)
	for _, o := range golden.ofKind("MachineClass", "MachineDeployment", "Machine", "Node", "Secret") {
		o.restore()
	}
}
