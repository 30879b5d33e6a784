package identity

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// takeOverAnnotation is set by an operator on the Secret that gives the cluster's ID. It lists pairs OLD/NEW.
// A pair counts only if NEW is that Secret's own ID, so a copy of the Secret in another cluster takes nothing over.
const takeOverAnnotation = api.Prefix + "take-over"

// TakeOverCommand returns the kubectl command with which an operator hands this cluster all that carries
// one of the marks. A mark is given as its ID or, if it has none, as its owner. The command overwrites
// the annotation, so it also repeats the marks that were taken over before.
func (i Identity) TakeOverCommand(marks ...string) string {
	var pairs []string
	for _, mark := range slices.Concat(i.takenOver, marks) {
		if pair := mark + "/" + i.ID; !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return fmt.Sprintf("kubectl -n kube-system annotate --overwrite secret %s '%s=%s'", SecretName, takeOverAnnotation, strings.Join(pairs, ","))
}

// addTakeOvers adds the marks that the value of takeOverAnnotation hands to this cluster.
func (i *Identity) addTakeOvers(annotation string) {
	for _, pair := range strings.FieldsFunc(annotation, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		mark, isForThisCluster := strings.CutSuffix(pair, "/"+i.ID)
		if !isForThisCluster || mark == "" {
			continue
		}
		i.takenOver = append(i.takenOver, mark)
		// An owner is written as namespace/cluster, whereas an ID has no slash.
		if strings.Contains(mark, "/") {
			i.Inherited = append(i.Inherited, mark)
		} else {
			i.Former = append(i.Former, mark)
		}
	}
}
