package rest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// Each property is checked on seeded random input in every test run, and
// without bounds by its fuzz target.

// filterProperty: the pattern matches the name, and holds nothing that a filter gives a meaning.
func filterProperty(g Gomega, name string) {
	pattern := FilterValue(name)
	g.Expect(pattern).To(And(MatchRegexp(`^[A-Za-z0-9._-]*\*?$`), Not(BeEmpty())))
	if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
		g.Expect(strings.HasPrefix(name, prefix)).To(BeTrue())
	} else {
		g.Expect(pattern).To(Equal(name))
	}
}

const password = "correct horse"

// errorProperty: any reply becomes one short, printable line of exactly one kind, without the
// password, and only VCD's own 403 can suggest that something is gone.
func errorProperty(g Gomega, status int, body []byte) {
	req := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/api/x"}}
	err := replyError(req, reply{status: status, header: http.Header{requestIDHeader: {string(body)}}, body: body}, []string{password})

	kinds := []error{ErrUnavailable, ErrUnauthenticated, ErrForbidden, ErrExhausted, ErrRejected, ErrBusy}
	g.Expect(slices.DeleteFunc(kinds, func(kind error) bool { return !errors.Is(err, kind) })).To(HaveLen(1))
	if _, fromVCD := parseVCDError(body); errors.Is(err, ErrForbidden) {
		g.Expect(fromVCD && status == http.StatusForbidden).To(BeTrue())
	}
	text := err.Error()
	g.Expect(utf8.RuneCountInString(text)).To(BeNumerically("<", 2500))
	g.Expect(strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })).To(BeFalse(), text)
	g.Expect(text).NotTo(ContainSubstring(password))
}

var replyParts = []string{
	`<Error majorErrorCode="403" minorErrorCode="BUSY_ENTITY" message="`, `<Error message="`, `"/>`, `{"minorErrorCode": "X", "message": "`,
	`{"error": "invalid_grant", "error_description": "`, `"}`, "<html>", "<script>", "quota", "\n", "\x00", "\xff", "&#10;", "[", password,
	strings.Repeat("long ", 200), "(", ",", ";", "*", `\`, "%2C", "a", "Z9", "é",
}

func randomText(random *rand.Rand) string {
	var text strings.Builder
	for range random.IntN(6) {
		text.WriteString(replyParts[random.IntN(len(replyParts))])
	}
	return text.String()
}

var _ = Describe("On random input,", func() {
	random := func() *rand.Rand { return rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)) }

	It("a filter stays a filter", func() {
		r := random()
		for range 2000 {
			filterProperty(Default, randomText(r))
		}
	})

	It("an error stays a clean line", func() {
		r := random()
		for range 2000 {
			errorProperty(Default, []int{302, 400, 401, 403, 404, 429, 500}[r.IntN(7)], []byte(randomText(r)))
		}
	})
})

var _ = DescribeTable("VCD's wording decides the kind of an error",
	func(status int, message string, kind error) {
		body := fmt.Sprintf(`{"minorErrorCode": "BAD_REQUEST", "message": %q}`, message)
		Expect(replyError(&http.Request{URL: &url.URL{}}, reply{status: status, body: []byte(body)}, nil)).To(MatchError(kind))
	},
	Entry(nil, 400, "The requested operation will exceed the VDC's storage quota.", ErrExhausted),
	Entry(nil, 500, "The CPU limit has been reached.", ErrExhausted),
	Entry(nil, 500, "NO_FEASIBLE_PLACEMENT_SOLUTION", ErrExhausted),
	Entry(nil, 400, "The maximum number of simultaneous operations has been reached.", ErrBusy),
	Entry(nil, 400, `The entity "quota" is busy completing an operation.`, ErrBusy),
	Entry(nil, 400, `The network "quota" does not exist.`, ErrRejected),
	Entry(nil, 400, "The lease exceeds the organization's limit.", ErrRejected),
	Entry(nil, 400, "Please ask for more quota.", ErrExhausted),
)

func FuzzFilterValue(f *testing.F) {
	f.Add("Linux (prod); a,b")
	f.Add("*")
	f.Fuzz(func(t *testing.T, name string) { filterProperty(NewWithT(t), name) })
}

func FuzzReplyError(f *testing.F) {
	f.Add(403, []byte(replyParts[0]+"no"+replyParts[2]))
	f.Add(400, []byte(replyParts[4]+password+replyParts[5]))
	f.Add(503, []byte("<html><p>down"))
	f.Fuzz(func(t *testing.T, status int, body []byte) { errorProperty(NewWithT(t), status, body) })
}
