package identity_test

import (
	"context"
	"errors"
	"regexp"
	"testing"

	"github.com/google/uuid"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/identity"
)

func TestIdentity(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Identity")
}

const owner = "shoot--dev/dev"

// cluster is an API server that gives each new Secret a UID, as a real one does.
type cluster struct{ *fake.Clientset }

func newCluster() cluster {
	c := cluster{fake.NewSimpleClientset()}
	c.PrependReactor("create", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		action.(clienttesting.CreateAction).GetObject().(*corev1.Secret).UID = types.UID(uuid.NewString())
		return false, nil, nil
	})
	return c
}

// start returns the Keeper of a controller that has just started.
func (c cluster) start(ctx context.Context) *identity.Keeper {
	GinkgoHelper()
	keeper := identity.NewKeeper(c.CoreV1())
	Expect(keeper.Refresh(ctx)).To(BeTrue())
	return keeper
}

func (c cluster) editSecret(ctx context.Context, edit func(*corev1.Secret)) {
	GinkgoHelper()
	secrets := c.CoreV1().Secrets(metav1.NamespaceSystem)
	secret, err := secrets.Get(ctx, identity.SecretName, metav1.GetOptions{})
	Expect(err).NotTo(HaveOccurred())
	edit(secret)
	Expect(secrets.Update(ctx, secret, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
}

// takeOver does what the command for the mark does.
func (c cluster) takeOver(ctx context.Context, mark string) {
	GinkgoHelper()
	annotation := regexp.MustCompile(`'(\S+)=(\S+)'$`).FindStringSubmatch(c.start(ctx).Known().TakeOverCommand(mark))
	c.editSecret(ctx, func(secret *corev1.Secret) { secret.Annotations[annotation[1]] = annotation[2] })
}

func (c cluster) refuse(verb string) {
	c.PrependReactor(verb, "secrets", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("connection refused")
	})
}

var _ = Describe("A cluster's identity", func() {
	var c cluster
	BeforeEach(func() { c = newCluster() })

	It("outlasts a restart, and the loss of the Secret's label", func(ctx context.Context) {
		id := c.start(ctx).Known().ID
		Expect(id).To(MatchRegexp("^[0-9a-f]{16}$"))
		Expect(c.start(ctx).Known().ID).To(Equal(id))
		c.editSecret(ctx, func(secret *corev1.Secret) { secret.Labels = nil })
		Expect(c.start(ctx).Known().ID).To(Equal(id))
	})

	It("owns neither another cluster's marks nor those without an ID", func(ctx context.Context) {
		self := c.start(ctx).Known()
		Expect(self.Owns(owner, self.ID)).To(BeTrue())
		Expect(self.Owns(owner, newCluster().start(ctx).Known().ID)).To(BeFalse())
		Expect(self.Owns(owner, "")).To(BeFalse())
	})

	It("keeps what it has inherited, with no right to change or list Secrets", func(ctx context.Context) {
		c.refuse("update")
		c.refuse("patch")
		c.refuse("list")
		Expect(c.start(ctx).Inherit(ctx, owner)).To(Succeed())
		Expect(c.start(ctx).Inherit(ctx, "shoot--dev/earlier")).To(Succeed())
		self := c.start(ctx).Known()
		Expect(self.Inherited).To(ConsistOf(owner, "shoot--dev/earlier"))
		Expect(self.Owns("shoot--dev/other", "")).To(BeFalse())
	})

	It("inherits nothing that it could not record", func(ctx context.Context) {
		keeper := c.start(ctx)
		c.refuse("create")
		Expect(keeper.Inherit(ctx, owner)).To(MatchError(ContainSubstring("connection refused")))
		Expect(keeper.Known().Owns(owner, "")).To(BeFalse())
	})

	It("does not come along with copies of its Secrets", func(ctx context.Context) {
		original := c.start(ctx)
		Expect(original.Inherit(ctx, owner)).To(Succeed())
		c.takeOver(ctx, "0123456789abcdef")

		restored := newCluster()
		backup, err := c.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
		Expect(err).NotTo(HaveOccurred())
		Expect(backup.Items).To(HaveLen(2))
		for _, secret := range backup.Items {
			Expect(restored.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &secret, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		}
		self := restored.start(ctx).Known()
		for _, id := range []string{"", original.Known().ID, "0123456789abcdef"} {
			Expect(self.Owns(owner, id)).To(BeFalse(), "ID %q", id)
		}
	})

	It("keeps what one take-over has given it through the next", func(ctx context.Context) {
		for _, mark := range []string{"0123456789abcdef", owner, "fedcba9876543210", owner} {
			c.takeOver(ctx, mark)
		}
		Expect(c.start(ctx).Known()).To(And(
			HaveField("Former", HaveExactElements("0123456789abcdef", "fedcba9876543210")), HaveField("Inherited", ConsistOf(owner))))
	})

	It("owns nothing until the cluster has answered", func(ctx context.Context) {
		c.refuse("get")
		keeper := identity.NewKeeper(c.CoreV1())
		Expect(keeper.Refresh(ctx)).Error().To(MatchError(ContainSubstring("kube-system/" + identity.SecretName)))
		Expect(keeper.Known().Owns(owner, "")).To(BeFalse())
	})
})
