package safety

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// Each character is one second: a probe that is answered (+) or not (-), and
// whether the endpoint is then frozen (F) or not (.).
var _ = DescribeTable("An endpoint",
	func(threshold time.Duration, probes, states string) {
		var (
			h    health
			seen string
		)
		now := time.Unix(0, 0)
		for _, probe := range probes {
			h = h.next(probe == '+', now, threshold)
			seen += map[bool]string{true: "F", false: "."}[h.frozen]
			now = now.Add(time.Second)
		}
		Expect(seen).To(Equal(states))
	},
	Entry("freezes once it has been away for the whole threshold", 3*time.Second,
		"+-----",
		"....FF"),
	Entry("does not freeze over short outages, however many", 3*time.Second,
		"---+---+---+",
		"............"),
	Entry("thaws only once it has been back for as long", 3*time.Second,
		"----+++++",
		"...FFFF.."),
	Entry("stays frozen while it comes and goes", 3*time.Second,
		"----+++-+++-",
		"...FFFFFFFFF"),
	Entry("starts afresh after a thaw", 2*time.Second,
		"---+++---",
		"..FFF...F"),
	Entry("follows each probe without a threshold", time.Duration(0),
		"+-+-",
		".F.F"),
)
