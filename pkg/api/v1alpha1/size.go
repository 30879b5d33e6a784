package v1alpha1

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Size is an amount of memory or storage, such as "8Gi".
//
// It is not a resource.Quantity, since the two read the same text differently. Here a bare number
// is in the unit of its key instead of bytes, and G counts in powers of two, as in VCD's portal.
// +type=size
type Size string

// SizeOf returns the Size of a Kubernetes quantity of bytes, rounded up to a whole MiB.
func SizeOf(quantity resource.Quantity) Size {
	mebibytes := int64(math.Ceil(float64(quantity.Value()) / (1 << 20)))
	if mebibytes%1024 == 0 {
		return Size(fmt.Sprintf("%dGi", mebibytes/1024))
	}
	return Size(fmt.Sprintf("%dMi", mebibytes))
}

var bareNumber = regexp.MustCompile(`^[1-9]\d{0,8}$`)

// MarshalJSON writes a bare whole number as a number, and any other size as text.
func (s Size) MarshalJSON() ([]byte, error) {
	if bareNumber.MatchString(string(s)) {
		return []byte(s), nil
	}
	return json.Marshal(string(s))
}

// UnmarshalJSON reads a number or text.
func (s *Size) UnmarshalJSON(data []byte) error {
	var number json.Number
	if err := json.Unmarshal(data, &number); err == nil && number != "" {
		*s = Size(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}
