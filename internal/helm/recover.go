package helm

import (
	"fmt"

	"helm.sh/helm/v3/pkg/release"
)

// markFailed unlocks a release: Helm refuses to follow a pending revision, but follows a failed one.
func (op *operation) markFailed(r revision) error {
	record, err := op.helm.Releases.Get(op.name, r.number)
	if err == nil {
		record.SetStatus(release.StatusFailed, "Interrupted while "+r.status.String())
		err = op.helm.Releases.Update(record)
	}
	if err != nil {
		return fmt.Errorf("mark revision %d as failed: %w", r.number, err)
	}
	return nil
}

// recall notes what failed revisions may have put into the cluster. Helm goes by one revision
// alone, and would leave the rest there for good.
func (op *operation) recall(h *history) error {
	for _, r := range h.unsettled() {
		record, err := op.helm.Releases.Get(op.name, r.number)
		if err != nil {
			return fmt.Errorf("read revision %d: %w", r.number, err)
		}
		op.objects.unsettled = append(op.objects.unsettled, record.Manifest)
	}
	return nil
}
