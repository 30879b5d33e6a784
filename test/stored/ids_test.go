package stored_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
)

// idTable lets a simulator pass for the VCD of the golden files. The simulator draws its own IDs, but
// the files hold theirs in hashes and in base64, where they cannot be replaced.
type idTable struct {
	simulated, golden map[string]string
}

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func newIDTable() *idTable {
	return &idTable{simulated: map[string]string{}, golden: map[string]string{}}
}

func (t *idTable) add(golden, simulated string) {
	t.simulated[golden], t.golden[simulated] = simulated, golden
}

func (t *idTable) toSimulator(text string) string { return replaceIDs(text, t.simulated) }
func (t *idTable) toGolden(text string) string    { return replaceIDs(text, t.golden) }

func replaceIDs(text string, replacements map[string]string) string {
	return uuid.ReplaceAllStringFunc(text, func(id string) string {
		if replacement, known := replacements[id]; known {
			return replacement
		}
		return id
	})
}

// translating serves the simulator under the golden IDs. All IDs have one length, so no length changes.
func (t *idTable) translating(simulator http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client has left.
		}
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(strings.NewReader(t.toSimulator(string(body))))
		r.URL.Path, r.URL.RawQuery = t.toSimulator(r.URL.Path), t.toSimulator(r.URL.RawQuery)

		reply := httptest.NewRecorder()
		simulator.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = io.WriteString(w, t.toGolden(reply.Body.String())) // It fails only if the client has left.
	}
}
