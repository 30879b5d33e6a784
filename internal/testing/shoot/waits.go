package shoot

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/waiting"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// AwaitWait returns the Machine's wait once it has the reason, and all the parts in its message.
func (s *Shoot) AwaitWait(name string, reason waiting.Reason, parts ...string) (wait *waiting.Wait) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		machine, err := s.Machine(name)()
		g.Expect(err).NotTo(HaveOccurred())
		wait = waiting.Decode(machine.Annotations[api.AnnotationWaiting])
		g.Expect(wait).To(HaveValue(And(HaveField("For", reason), HaveField("Message", Containing(parts...)))))
	}).Should(Succeed())
	return wait
}
