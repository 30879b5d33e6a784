// Package join_test shows, with the real binary and simulated guests, how nodes join a kubeadm cluster without Gardener.
package join_test

import (
	"context"
	"maps"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func TestJoin(t *testing.T) {
	shoot.RunJourneys(t, "Join", Label("slow"))
}

// s serves all specs, since a sandbox takes seconds to start.
var s *shoot.Shoot

var _ = BeforeSuite(func() {
	s = shoot.Start(sandbox.Options{ControllerFlags: []string{"--inventory-period=500ms"}})
})

// Registered first, this runs last: after a spec has cleared away what is not the controller's.
var _ = BeforeEach(func() {
	DeferCleanup(func(ctx context.Context) {
		s.TearDown()
		Expect(s.Target.CertificatesV1().CertificateSigningRequests().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(Succeed())
	})
})

// Each spec has new names for its Machines. For five seconds after a Machine has gone, MCM
// would take a new one of the same name for the old one, and go on deleting it.
var workerA, workerB string

var _ = BeforeEach(func() {
	prefix := rand.String(5)
	workerA, workerB = prefix+"-worker-a", prefix+"-worker-b"
})

// byKubeadm returns the changes that make a class join by kubeadm, with further keys under join.
func byKubeadm(keys shoot.Spec) shoot.Spec {
	join := shoot.Spec{"method": "kubeadm"}
	maps.Copy(join, keys)
	return shoot.Spec{"join": join}
}

func awaitEvent(name string, parts ...string) {
	GinkgoHelper()
	Eventually(s.Events(name)).Should(ContainElement(shoot.Containing(parts...)))
}

func must[T any](value T, err error) T {
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return value
}
