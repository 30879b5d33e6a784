package shoot

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/csrtest"
)

// SendCSR creates a certificate signing request in the shoot, as the user that the request names.
// That user may do so, and the request stays, until the spec ends.
func (s *Shoot) SendCSR(name string, request *csrtest.Request) {
	GinkgoHelper()
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "test:csr:" + name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:node-bootstrapper"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: request.Spec.Username}},
	}
	bindings := s.Target.RbacV1().ClusterRoleBindings()
	Expect(bindings.Create(s.ctx, binding, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	DeferCleanup(bindings.Delete, binding.Name, metav1.DeleteOptions{})

	// The API server takes the requester from the connection, whatever the object says.
	config := rest.CopyConfig(s.TargetConfig)
	config.Impersonate = rest.ImpersonationConfig{UserName: request.Spec.Username, Groups: request.Spec.Groups}
	requests := kubernetes.NewForConfigOrDie(config).CertificatesV1().CertificateSigningRequests()
	// The API server needs a moment to learn of the binding.
	Eventually(func() error {
		_, err := requests.Create(s.ctx, request.Sign(name), metav1.CreateOptions{})
		return err
	}).Should(Succeed())
	DeferCleanup(s.Target.CertificatesV1().CertificateSigningRequests().Delete, name, metav1.DeleteOptions{})
}

// CSRConditions returns a poller for the types of a request's conditions. A pending request has none.
func (s *Shoot) CSRConditions(name string) func() ([]certificatesv1.RequestConditionType, error) {
	return func() ([]certificatesv1.RequestConditionType, error) {
		csr, err := s.Target.CertificatesV1().CertificateSigningRequests().Get(s.ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		var found []certificatesv1.RequestConditionType
		for _, condition := range csr.Status.Conditions {
			found = append(found, condition.Type)
		}
		return found, nil
	}
}
