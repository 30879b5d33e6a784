package machines_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// bootstrapSecrets returns the secret halves of the shoot's bootstrap tokens.
func bootstrapSecrets(ctx context.Context) (secrets []string) {
	GinkgoHelper()
	list, err := s.Target.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "type=bootstrap.kubernetes.io/token"})
	Expect(err).NotTo(HaveOccurred())
	for _, token := range list.Items {
		secrets = append(secrets, string(token.Data["token-secret"]))
	}
	return secrets
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

var _ = Describe("Credentials", func() {
	It("rotate without a restart, and free a Machine that is stuck deleting", func() {
		// A user of its own keeps the refused login from holding up later specs.
		s.VCD.SetPassword("rotating", "first-password")
		s.Patch("secret", shoot.SecretName, `{"stringData": {"username": "rotating", "password": "first-password"}}`)
		s.AddClass("small", shoot.Spec{"vAppName": nil})
		s.AddMachine("stuck", "small")
		s.AwaitRunning(1)
		process, refused := s.Controller.Current(), s.VCD.Stats().FailedLogins

		s.VCD.SetPassword("rotating", "second-password")
		s.VCD.ExpireSessions()
		s.DeleteMachine("stuck")
		Eventually(s.Machine("stuck")).Should(And(shoot.InPhase(v1alpha1.MachineTerminating), shoot.Saying("Authentication failed")))
		Expect(s.VMNames()).To(ConsistOf("stuck"))

		s.SetSecret("password", "second-password")
		s.AwaitRunning(0)
		Expect(process.ExitCode()).To(Equal(-1))
		Expect(s.VCD.Stats().FailedLogins).To(Equal(refused + 1))
	})

	It("stay out of the log, Events and Machines at any verbosity, as do tokens and user data", func(ctx context.Context) {
		const private = "a-private-line-of-user-data"
		userData := "#!/bin/sh\n# " + private + "\njoin <<BOOTSTRAP_TOKEN>> <<MACHINE_NAME>>\n"
		s.SetSecret("userData", userData)
		log := s.LogFromNow("controller")
		s.UseFlags("--v=10")
		s.AddClass("small", nil)

		By("having VCD quote what it was sent")
		Expect(s.VCD.AddFault(vcdsim.Fault{
			Method: http.MethodPut, Path: "productSections", Effect: vcdsim.Refuse, Status: http.StatusBadRequest,
			Message: fmt.Sprintf("Invalid value %s from gardener:%s", encoded(userData), vcdsim.Password),
		})).To(Succeed())
		s.AddMachine("quoted", "small")
		Eventually(s.Machine("quoted")).Should(shoot.Saying("Invalid value"))
		Eventually(s.Events("quoted")).Should(ContainElement(ContainSubstring("Invalid value")))
		tokens := bootstrapSecrets(ctx)
		Expect(tokens).NotTo(BeEmpty())
		emitted := s.Run("get", "machines,events", "--output=json")

		s.VCD.ClearFaults()
		s.EditClass("small", shoot.Spec{"zone": "retry-now"})
		s.AwaitRunning(1)
		logged, err := log()
		Expect(err).NotTo(HaveOccurred())
		Expect(logged).To(shoot.Containing("with (redacted) in user-data", `"Response Body" body="(redacted)"`, `"VCD request"`))

		sent := s.VM("quoted").Properties["user-data"]
		Expect(sent).NotTo(BeEmpty())
		secrets := append(tokens, private, sent, encoded(userData), vcdsim.Password, encoded(vcdsim.Password), encoded("gardener@acme:"+vcdsim.Password))
		for _, secret := range secrets {
			Expect(logged + emitted).NotTo(ContainSubstring(secret))
		}
		Expect(logged).NotTo(MatchRegexp(`(?i)(bearer|basic) [\w+/=.-]{16}`))
	})
})
