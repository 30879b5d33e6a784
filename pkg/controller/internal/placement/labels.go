package placement

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

// labelsOf has every key. An empty value means no label.
func labelsOf(at spi.Location) map[string]string {
	return map[string]string{
		api.LabelVDC:             labelValue(at.VDC),
		api.LabelVApp:            labelValue(at.VApp),
		api.LabelPlacementPolicy: labelValue(at.PlacementPolicy),
		api.LabelHost:            labelValue(at.Host),
	}
}

var unfit = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// labelValue makes a name valid. Where that loses letters, a hash keeps different names apart.
func labelValue(name string) string {
	const hashLength = len("-0123abcd")
	value := strings.Trim(unfit.ReplaceAllString(name, "-"), "._-")
	foreign := strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
	if name == "" || value != "" && !foreign && len(value) <= validation.LabelValueMaxLength {
		return value
	}
	sum := sha256.Sum256([]byte(name))
	return strings.TrimPrefix(fmt.Sprintf("%.*s-%x", validation.LabelValueMaxLength-hashLength, value, sum[:4]), "-")
}
