package helm_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
)

var _ = Describe("Rights", func() {
	// actWith makes the Client a user who has just these rules.
	actWith := func(rules ...rbacv1.PolicyRule) {
		name := metav1.ObjectMeta{Name: unique("user")}
		must(shoot.Client.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: rules}, metav1.CreateOptions{}))
		must(shoot.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: name,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
			Subjects:   []rbacv1.Subject{{Kind: "User", Name: name.Name}},
		}, metav1.CreateOptions{}))
		config := rest.CopyConfig(shoot.Config)
		config.Impersonate.UserName = name.Name
		client, wire = connect(config)
		if len(rules) > 0 {
			Eventually(func() (helm.Status, error) { return client.Inspect(ctx, wanted) }).Should(HaveField("State", helm.Absent))
		}
	}
	allOf := func(groups ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: groups, Resources: []string{"*"}, Verbs: []string{"*"}}
	}

	It("of an administrator take one question", func() {
		Expect(client.CheckRights(ctx, wanted.Namespace)).To(Succeed())
		Expect(wire.all()).To(HaveLen(1))
	})

	It("to read releases are missed by every call", func() {
		actWith()
		Expect(client.CheckRights(ctx, wanted.Namespace)).To(And(MatchError(helm.ErrForbidden), MatchError(ContainSubstring("get, list secrets"))))
		Expect(client.Inspect(ctx, wanted)).Error().To(MatchError(helm.ErrForbidden))
		Expect(client.Uninstall(ctx, wanted.Chart)).Error().To(MatchError(helm.ErrForbidden))
		after, err := refuse()
		Expect(err).To(MatchError(helm.ErrForbidden))
		Expect(after).To(BeZero())
	})

	It("are named before anything is stored or downloaded", func() {
		actWith(allOf("", rbacv1.GroupName, crds.Group))
		after, err := refuse()
		Expect(err).To(And(MatchError(helm.ErrForbidden), MatchError(ContainSubstring("daemonsets in namespace "+wanted.Namespace))))
		Expect(after.State).To(Equal(helm.Absent))
		Expect(wire.all()).To(storeNothing())
		Expect(server.Requests()).To(BeZero())
	})

	It("need not be an administrator's", func() {
		actWith(allOf("", "apps", rbacv1.GroupName, crds.Group, policies.Group))
		converge(helm.Absent)
	})

	It("to a chart's own resources are missed before a revision is stored", func() {
		actWith(allOf("", "apps", rbacv1.GroupName, crds.Group))
		after, err := refuse()
		Expect(err).To(And(MatchError(helm.ErrForbidden), MatchError(ContainSubstring("clusterpolicies"))))
		Expect(after.State).To(Equal(helm.Absent))
	})
})
