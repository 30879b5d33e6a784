package helm_test

import (
	"context"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

const holdJob = charts.Operator + "-hold"

// start runs Ensure in the background.
func start(ctx context.Context) <-chan error {
	done := make(chan error, 1)
	go func(r helm.Release) {
		_, _, err := client.Ensure(ctx, r)
		done <- err
	}(wanted)
	return done
}

// hold starts an Ensure, and returns once that waits for its hook.
func hold(ctx context.Context) <-chan error {
	GinkgoHelper()
	values := wanted.Values
	wanted.Values = helm.Merge(values, helm.Values{"hold": true})
	done := start(ctx)
	wanted.Values = values
	Eventually(func() bool { return exists(jobs, wanted.Namespace, holdJob) }).Should(BeTrue())
	return done
}

// interrupt leaves the wanted release pending.
func interrupt() {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := hold(ctx)
	cancel()
	Eventually(done).Within(10 * time.Second).Should(Receive(MatchError(context.Canceled)))
}

// halfWay is a chart with the value "extra", which adds a ConfigMap, and "broken", which is refused
// only after every other object has been applied.
func halfWay() helm.Source {
	return archiveOf(withTemplate(standIn(charts.Operator, charts.Version), `
{{- if .Values.extra }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}
{{- end }}
---
{{- if .Values.broken }}
{apiVersion: nvidia.com/v1, kind: ClusterPolicy, metadata: {name: broken}, spec: {chartVersion: none}}
{{- end }}`))
}

var _ = Describe("An interrupted release", func() {
	It("is installed after a restart", func() {
		interrupt()
		client, wire = connect(shoot.Config)
		Expect(client.Inspect(ctx, wanted)).To(And(HaveField("State", helm.Pending), HaveField("Serving", false)))
		converge(helm.Pending)
		Expect(policy()).NotTo(BeEmpty())
	})

	It("is upgraded at once by the same Client, and serves meanwhile", func() {
		converge(helm.Absent)
		interrupt()
		Expect(client.Inspect(ctx, wanted)).To(And(HaveField("State", helm.Pending), HaveField("Serving", true)))
		converge(helm.Pending)
		Expect(revisions()).To(Equal([]string{"1 superseded", "2 failed", "3 deployed"}))
	})

	It("keeps the objects that it had already made", func() {
		converge(helm.Absent)
		made := get(daemonSets, wanted.Namespace, "nvidia-device-plugin").GetUID()
		personIn(wanted.Namespace).restate(release.StatusPendingInstall)

		wanted.Values = strategy("mixed")
		converge(helm.Pending)
		Expect(get(daemonSets, wanted.Namespace, "nvidia-device-plugin").GetUID()).To(Equal(made))
		Expect(policy()).To(HaveKeyWithValue("mig", HaveKeyWithValue("strategy", "mixed")))
	})

	It("gets the objects that it had not made yet", func() {
		converge(helm.Absent)
		interrupt()
		wanted.Source = archiveOf(withTemplate(standIn(charts.Operator, charts.Version),
			`{apiVersion: nvidia.com/v1, kind: ClusterPolicy, metadata: {name: another}}`))
		converge(helm.Pending)
		Expect(exists(policies, "", "another")).To(BeTrue())
	})

	It("is installed afresh if it was being uninstalled", func() {
		converge(helm.Absent)
		personIn(wanted.Namespace).restate(release.StatusUninstalling)
		remove(daemonSets, wanted.Namespace, "nvidia-device-plugin")
		converge(helm.Pending)
		Expect(exists(daemonSets, wanted.Namespace, "nvidia-device-plugin")).To(BeTrue())
	})

	It("is left to a person's helm for a while", func() {
		converge(helm.Absent)
		them := personIn(wanted.Namespace)
		them.upgrade(strategy("none"))
		them.restate(release.StatusPendingUpgrade)
		leave(helm.Pending)
		Expect(client.Uninstall(ctx, wanted.Chart)).Error().To(MatchError(ContainSubstring("another Helm operation")))

		client.SetMaxPendingAge(0)
		converge(helm.Pending)
	})
})

var _ = Describe("An operation in flight", func() {
	It("shows as pending, and is not taken for a crashed one", func() {
		done := hold(ctx)
		Expect(client.Inspect(ctx, wanted)).To(HaveField("State", helm.Pending))

		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		Expect(<-start(brief)).To(MatchError(context.DeadlineExceeded))
		Expect(revisions()).To(Equal([]string{"1 pending-install"}))

		finish := `{"status":{"startTime":"2026-01-01T00:00:00Z","completionTime":"2026-01-01T00:00:01Z","conditions":[
			{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`
		must(admin.Resource(jobs).Namespace(wanted.Namespace).Patch(ctx, holdJob, types.MergePatchType, []byte(finish), metav1.PatchOptions{}, "status"))
		Eventually(done).Should(Receive(Succeed()))
		Expect(revisions()).To(Equal([]string{"1 deployed"}))
	})

	It("lets its caller go, but no other operation begin, while it cannot be stopped", func() {
		stuck, unstick := make(chan struct{}), make(chan struct{})
		block := sync.OnceFunc(func() { close(stuck); <-unstick })
		wire.before = func(request string) {
			if strings.HasPrefix(request, "POST") && strings.HasSuffix(request, "/daemonsets") {
				block()
			}
		}
		first, cancel := context.WithCancel(ctx)
		done := start(first)
		Eventually(stuck).Should(BeClosed())
		cancel()
		Eventually(done).Should(Receive(MatchError(context.Canceled)))

		sent := len(wire.all())
		second := start(ctx)
		Consistently(wire.all).Should(HaveLen(sent))
		close(unstick)
		Eventually(second).Should(Receive(Succeed()))
	})

	It("gives up on a hook that never ends", func() {
		client.SetHookTimeout(100 * time.Millisecond)
		wanted.Values = helm.Values{"hold": true}
		after, err := refuse()
		Expect(err).To(MatchError(ContainSubstring(holdJob + ": it did not end within 100ms")))
		Expect(after).To(And(HaveField("State", helm.Failed), HaveField("Serving", false)))

		_, err = refuse()
		Expect(err).To(MatchError(ContainSubstring("pre-install")), "an upgrade would skip install hooks")
	})
})

var _ = Describe("A failed release", func() {
	BeforeEach(func() { wanted.Source = halfWay() })

	DescribeTable("piles up no revisions",
		func(deployedBefore bool, oldest string) {
			if deployedBefore {
				converge(helm.Absent)
			}
			wanted.Values = helm.Values{"broken": true}
			for range 7 {
				after, _ := refuse()
				Expect(after).To(And(HaveField("State", helm.Failed), HaveField("Serving", deployedBefore)))
			}
			Expect(revisions()).To(And(HaveLen(5), ContainElement(oldest)))

			wanted.Values = nil
			converge(helm.Failed)
		},
		Entry("from the start", false, "3 failed"),
		Entry("and keeps the last deployed one", true, "1 deployed"),
	)

	It("loses what the failed revision had added or changed", func() {
		converge(helm.Absent)
		deployed := policy()
		wanted.Values = helm.Merge(strategy("mixed"), helm.Values{"driver": helm.Values{"image": "x"}, "extra": true})
		converge(helm.Outdated)
		// As if the crash had come just before the first revision was superseded.
		them := personIn(wanted.Namespace)
		them.restate(release.StatusPendingUpgrade)
		first := must(them.Releases.Get(wanted.Chart, 1))
		first.SetStatus(release.StatusDeployed, "")
		Expect(them.Releases.Update(first)).To(Succeed())

		wanted.Values = nil
		converge(helm.Pending)
		Expect(policy()).To(Equal(deployed))
		Expect(exists(configMaps, wanted.Namespace, "extra")).To(BeFalse())
	})
})
