package helm_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

var _ = Describe("Uninstall", func() {
	It("writes nothing if there is no release", func() {
		Expect(client.Uninstall(ctx, wanted.Chart)).To(BeFalse())
		Expect(wire.all()).To(onlyRead())
	})

	It("removes our objects and history, but no CRD, namespace or object that asks to stay", func() {
		wanted.Source = archiveOf(withTemplate(standIn(charts.Operator, charts.Version), `
{apiVersion: v1, kind: Namespace, metadata: {name: {{ .Release.Namespace }}-more}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}`))
		converge(helm.Absent)

		Expect(client.Uninstall(ctx, wanted.Chart)).To(BeTrue())
		Expect(client.Inspect(ctx, wanted)).To(Equal(helm.Status{State: helm.Absent}))
		Expect(exists(daemonSets, wanted.Namespace, "nvidia-device-plugin")).To(BeFalse())
		Expect(exists(policies, "", "cluster-policy")).To(BeFalse())
		Expect(exists(configMaps, wanted.Namespace, "kept")).To(BeTrue())
		Expect(get(crds, "", policyCRD).GetDeletionTimestamp()).To(BeNil())
		Expect(get(namespaces, "", wanted.Namespace).GetDeletionTimestamp()).To(BeNil())
		Expect(get(namespaces, "", wanted.Namespace+"-more").GetDeletionTimestamp()).To(BeNil())
	})

	It("removes what only the revision before a failed upgrade had", func() {
		wanted.Source, wanted.Values = halfWay(), helm.Values{"extra": true}
		converge(helm.Absent)
		wanted.Values = helm.Values{"broken": true}
		after, _ := refuse()
		Expect(after.State).To(Equal(helm.Failed))

		Expect(client.Uninstall(ctx, wanted.Chart)).To(BeTrue())
		Expect(exists(configMaps, wanted.Namespace, "extra")).To(BeFalse())
	})

	It("spares what somebody installed after our install was interrupted", func() {
		interrupt()
		personIn(unique("theirs")).install("theirs", standIn(charts.Operator, charts.Version))
		leave(helm.Foreign)

		Expect(client.Uninstall(ctx, wanted.Chart)).To(BeTrue())
		Expect(exists(policies, "", "cluster-policy")).To(BeTrue())
		Expect(exists(clusterRoles, "", "gpu-operator")).To(BeTrue())
	})

	It("is not held up by a hook that no Node can run", func() {
		wanted.Source = archiveOf(withTemplate(standIn(charts.Operator, charts.Version), `
apiVersion: batch/v1
kind: Job
metadata: {name: farewell, annotations: {helm.sh/hook: pre-delete}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: farewell, image: sandbox.invalid/farewell}]}}}`))
		client.SetHookTimeout(time.Second)
		converge(helm.Absent)

		Expect(client.Uninstall(ctx, wanted.Chart)).To(BeTrue())
		Expect(client.Inspect(ctx, wanted)).To(Equal(helm.Status{State: helm.Absent}))
		Expect(exists(jobs, wanted.Namespace, "farewell")).To(BeFalse())
	})

	It("is not held up by a CRD that has gone", func() {
		converge(helm.Absent)
		removeCRDs()

		Expect(client.Uninstall(ctx, wanted.Chart)).To(BeTrue())
		Expect(exists(clusterRoles, "", "gpu-operator")).To(BeFalse())
	})
})
