package guest

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("A guest whose status updates are refused", func() {
	It("has its Node turn Unknown, and Ready once they are accepted again", func() {
		vms.boot("muted", token)
		Eventually(node("muted")).Should(beReady)

		admission, name := server.Client.AdmissionregistrationV1(), metav1.ObjectMeta{Name: "mute"}
		Expect(admission.ValidatingAdmissionPolicies().Create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes/status"}},
			}}}},
			Validations: []admissionv1.Validation{{Expression: `request.userInfo.username != "system:node:muted"`}},
		}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		Expect(admission.ValidatingAdmissionPolicyBindings().Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		Eventually(node("muted")).Should(beUnknown)

		Expect(admission.ValidatingAdmissionPolicyBindings().Delete(ctx, name.Name, metav1.DeleteOptions{})).To(Succeed())
		Eventually(node("muted")).Should(beReady)
	})
})
