package helm

import "helm.sh/helm/v3/pkg/action"

func (op *operation) upgrade(next *draft) error {
	upgrade := action.NewUpgrade(op.helm)
	upgrade.Namespace = op.namespace
	upgrade.Labels = labelsFor(next.revision, next.digest)
	upgrade.Timeout = op.client.hookTimeout
	upgrade.MaxHistory = maxHistory
	upgrade.ResetValues = true // Else Helm takes no values to mean the previous ones.
	_, err := upgrade.Run(op.name, next.chart, next.values)
	return err
}
