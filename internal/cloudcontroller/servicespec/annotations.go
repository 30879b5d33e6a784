package servicespec

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/usertext"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// docs/reference/service-annotations.md describes each key.
const (
	ourStem = api.Prefix + "load-balancer-"

	keyAddress     = ourStem + "address"
	keyInternal    = ourStem + "internal"
	keyTLSPorts    = ourStem + "tls-ports"
	keyCertificate = ourStem + "certificate"
	keyIPSpace     = ourStem + "ip-space"
	keyEngineGroup = ourStem + "service-engine-group"
	// KeyAllocation is written by the controller, and holds the note about an address from an IP Space.
	KeyAllocation = ourStem + "allocation"

	keySourceRanges = corev1.AnnotationLoadBalancerSourceRangesKey

	keyVMwareTLSPorts      = "service.beta.kubernetes.io/vcloud-avi-ssl-ports"
	keyVMwareCertificate   = "service.beta.kubernetes.io/vcloud-avi-ssl-cert-alias"
	keyVMwareNoTermination = "service.beta.kubernetes.io/vcloud-avi-ssl-no-termination"
)

// userKeys are all the keys that a user may set.
var userKeys = []string{
	keyAddress, keyInternal, keyTLSPorts, keyCertificate, keyIPSpace, keyEngineGroup,
	keySourceRanges, keyVMwareTLSPorts, keyVMwareCertificate, keyVMwareNoTermination,
}

// text returns an annotation's value. An empty one counts as none, since templates leave those behind.
func (r *reader) text(key string) string { return usertext.Trim(r.service.Annotations[key]) }

func (r *reader) boolean(key string) bool {
	text := r.text(key)
	value, err := usertext.Bool(text)
	if err != nil && text != "" {
		r.refuse("annotation %s holds %q, but must be true or false", key, usertext.Truncate(text))
	}
	return value
}

// list takes items that are set apart by commas, semicolons or white space, and lists in the style of JSON or YAML.
func (r *reader) list(key string) (items []string) {
	separates := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(",;[]", c) }
	for field := range strings.FieldsFuncSeq(r.text(key), separates) {
		if item := usertext.Trim(field); item != "" && item != "-" {
			items = append(items, item)
		}
	}
	return items
}

// checkKeys reports the annotations that were meant for us, but have no effect. If ignoring one
// would let in more clients than the user wants, or serve them without TLS, it is a mistake.
func (r *reader) checkKeys() {
	for _, key := range slices.Sorted(maps.Keys(r.service.Annotations)) {
		if slices.Contains(userKeys, key) || key == KeyAllocation {
			continue
		}
		meant, likely := guessKey(key)
		_, alsoSet := r.service.Annotations[meant]
		if likely && !alsoSet && meant == keyInternal && usertext.MayBeTrue(r.text(key)) {
			r.Spec.Internal = true
		}
		key = usertext.Truncate(key)
		switch {
		case meant == "":
		case likely && !alsoSet && meant == keySourceRanges && len(r.service.Spec.LoadBalancerSourceRanges) == 0:
			r.close("annotation %q is unknown; did you mean %q?", key, meant)
		case likely && !alsoSet && (meant == keyInternal || meant == keyTLSPorts):
			r.refuse("annotation %q is unknown; did you mean %q?", key, meant)
		case !alsoSet || strings.HasPrefix(key, api.Prefix):
			r.warn(reasonIgnored, "Annotation %q is ignored; did you mean %q?", key, meant)
		}
	}
}

// guessKey returns the known key that was probably meant, or "" for a key of some other program.
// It is not likely if the two merely have a purpose or a prefix in common.
func guessKey(key string) (meant string, likely bool) {
	const maxEdits = 3
	name := nameOf(key)
	edits := func(known string) int { return levenshtein.ComputeDistance(name, nameOf(known)) }
	if nearest := slices.MinFunc(userKeys, func(a, b string) int { return edits(a) - edits(b) }); edits(nearest) <= maxEdits {
		return nearest, true
	}

	if !strings.HasPrefix(key, api.Prefix) {
		// A chart that was written for other clouds asks for an internal address in their words.
		if strings.Contains(name, "load-balancer-internal") || strings.Contains(name, "internal-load-balancer") {
			return keyInternal, false
		}
		return "", false
	}
	// All our keys begin alike, so only the rest tells which one was meant.
	rest := strings.NewReplacer("load-balancer", "", "loadbalancer", "", "lb-", "", "-", "")
	word := rest.Replace(name)
	edits = func(known string) int { return levenshtein.ComputeDistance(word, rest.Replace(nameOf(known))) }
	nearest := slices.MinFunc(userKeys, func(a, b string) int { return edits(a) - edits(b) })
	return nearest, edits(nearest) <= maxEdits
}

// nameOf returns what follows the key's prefix, in lower case.
func nameOf(key string) string { return strings.ToLower(key[strings.Index(key, "/")+1:]) }
