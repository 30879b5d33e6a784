package gpu

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
)

// needsPrivilege reports whether the chart, with these values, runs pods that only the Pod Security
// level "privileged" admits. Of the Prometheus stack that is the node exporter, which is off by default.
func (c *chart) needsPrivilege(values helm.Values) bool {
	nodeExporter, _, _ := unstructured.NestedBool(values, "nodeExporter", "enabled")
	return c == operatorChart || c == prometheusChart && nodeExporter
}

// admitPods lets the privileged pods of our release into its namespace, or says why it cannot. That
// does not fail the release, since a cluster without a stricter default admits them anyway.
func (l *Loop) admitPods(ctx context.Context, pools pools, c *chart, release helm.Release, status helm.Status) {
	if status.State == "" || status.State == helm.Absent || status.State == helm.Foreign || !c.needsPrivilege(release.Values) {
		return
	}
	var message string
	if err := l.releases.helm.AdmitPrivileged(ctx, status.Namespace); err != nil && ctx.Err() == nil {
		message = fmt.Sprintf("The privileged pods of chart %s may be refused in namespace %s: %v; to admit them, run: kubectl label --overwrite namespace %[2]s %[4]s=privileged",
			c.name, status.Namespace, err, helm.PodSecurityLabel)
	}
	l.tell(pools, c.name+" pod security", corev1.EventTypeWarning, "PodSecurityTooStrict", message)
}
