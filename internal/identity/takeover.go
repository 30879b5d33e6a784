package identity

import (
	"fmt"
	"slices"
	"strings"
)

// TakeOverCommand returns the command with which the cluster takes over what has the marks. Each is an ID, or else the
// owner of marks without one. The command overwrites the annotation, so it repeats what has been taken over before.
func (i Identity) TakeOverCommand(marks ...string) string {
	var pairs []string
	for _, mark := range slices.Concat(i.takenOver, marks) {
		if pair := mark + "/" + i.ID; !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return fmt.Sprintf("kubectl -n kube-system annotate --overwrite secret %s '%s=%s'", SecretName, takeOverAnnotation, strings.Join(pairs, ","))
}
