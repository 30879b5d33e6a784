package vcdsim

import (
	"net/http"
	"slices"
	"strings"
)

// offeredVersions lists the API versions of VCD 10.2 to 10.6.1 that the
// switches leave. All have the form nn.n, so they compare as text.
func offeredVersions(switches Switches) []string {
	known := []string{"35.0", "35.2", "36.0", "36.1", "36.2", "36.3", "37.0", "37.1", "37.2", "37.3", "38.0", "38.1", "39.0", "39.1"}
	older := slices.DeleteFunc(known, func(v string) bool { return v < switches.MinAPIVersion || v >= switches.APIVersion })
	return append(older, switches.APIVersion)
}

func (s *Simulator) getVersions(c *call) (reply, *refusal) {
	root := el("SupportedVersions", "xmlns", nsVersions)
	for _, version := range s.versions {
		root.add(el("VersionInfo", "deprecated", "false").add(
			leaf("Version", version),
			leaf("LoginUrl", c.base+"/cloudapi/1.0.0/sessions"),
		))
	}
	return newReply(http.StatusOK, "application/xml", root.document()), nil
}

// negotiate takes the API version from the Accept header, where the VCD API
// Programming Guide (on API versions) requires it.
func (s *Simulator) negotiate(c *call) *refusal {
	for offer := range strings.SplitSeq(strings.Join(c.Header.Values("Accept"), ","), ",") {
		media, params, _ := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";")
		for param := range strings.SplitSeq(params, ";") {
			version, ok := strings.CutPrefix(param, "version=")
			if ok && slices.Contains(s.versions, version) && c.accepts(media) {
				c.version = version
				return nil
			}
		}
	}
	return invalid("The request has invalid accept header: Invalid API version or media type requested. "+
		"Supported API versions are: %v", s.versions).as(http.StatusNotAcceptable, "NOT_ACCEPTABLE")
}

func (c *call) accepts(media string) bool {
	format := "xml"
	if c.speaksJSON() {
		format = "json"
	}
	return strings.HasSuffix(media, "/*") || strings.HasSuffix(media, format)
}
