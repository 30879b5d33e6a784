package vcdsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// maxBody is far above a VM's 1 MiB of VMX settings.
const maxBody = 8 << 20

// call is one VCD request on its way through the simulator.
type call struct {
	*http.Request
	// base is the scheme and host that links start with.
	base      string
	body      []byte
	requestID string
	route     route
	// target is the UUID in the path.
	target  string
	version string
	session *session
	// stallEnd is closed when the call, if it is stalled, is to be cut.
	stallEnd <-chan struct{}
}

// reply is the answer to a call. The zero value cuts the connection.
type reply struct {
	status int
	header http.Header
	body   []byte
	// truncated cuts the connection after half of the body.
	truncated bool
}

func newReply(status int, contentType string, body []byte) reply {
	r := reply{status: status, header: http.Header{}, body: body}
	if contentType != "" {
		r.header.Set("Content-Type", contentType)
	}
	return r
}

func jsonReply(status int, value any) reply {
	body, err := json.Marshal(value)
	if err != nil {
		return newReply(http.StatusInternalServerError, "text/plain", []byte(err.Error()))
	}
	return newReply(status, "application/json", body)
}

func (c *call) xmlReply(status int, kind string, root *element) reply {
	contentType := mediaType(kind)
	if c.version != "" {
		contentType += ";version=" + c.version
	}
	return newReply(status, contentType, root.declared().document())
}

// ok answers a read.
func (c *call) ok(kind string, root *element) (reply, *refusal) {
	return c.xmlReply(http.StatusOK, kind, root), nil
}

// speaksJSON reports whether the call is outside the XML API.
func (c *call) speaksJSON() bool {
	return strings.HasPrefix(c.URL.Path, "/cloudapi/") || strings.HasPrefix(c.URL.Path, "/oauth/")
}

func (c *call) refuse(no *refusal) reply {
	if c.speaksJSON() {
		return jsonReply(no.status, map[string]any{"minorErrorCode": no.minor, "message": no.text(c.requestID), "stackTrace": nil})
	}
	return c.xmlReply(no.status, "error", no.element(c.requestID))
}

// ServeHTTP serves VCD's API, and the simulator's own routes under /sim/.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := s.respond(r)
	if answer.status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.header)
	w.Header().Set("Content-Length", strconv.Itoa(len(answer.body)))
	w.WriteHeader(answer.status)
	// A write fails only when the client has left, and then there is nobody to tell.
	_, _ = w.Write(answer.delivered())
	if answer.truncated {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

// delivered is as much of the body as reaches the client.
func (r reply) delivered() []byte {
	if r.truncated {
		return r.body[:len(r.body)/2]
	}
	return r.body
}

func (s *Simulator) respond(r *http.Request) reply {
	if strings.HasPrefix(r.URL.Path, "/sim/") {
		return s.respondToControl(r)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil || !s.travel(r.Context()) {
		return reply{}
	}
	c := &call{Request: r, base: baseURL(r), body: body}
	answer, effect := s.process(c)
	if s.config.Observe != nil {
		s.config.Observe(Exchange{
			Login: c.login(), Method: r.Method, Path: r.URL.RequestURI(), Route: c.routeName(), RequestBody: body,
			Status: answer.status, ContentType: answer.header.Get("Content-Type"), ReplyBody: answer.body,
		})
	}
	if effect == Stall {
		select {
		case <-r.Context().Done():
		case <-c.stallEnd:
		case <-s.closed:
		}
	}
	if effect == LoseReply || !s.travel(r.Context()) {
		return reply{}
	}
	answer.truncated = effect == TruncateReply
	return answer
}

// process counts and answers a call, and returns the effect of the fault that
// struck it, if any.
func (s *Simulator) process(c *call) (reply, Effect) {
	s.mu.Lock()
	defer s.unlock()
	c.requestID, c.stallEnd = s.newID(), s.stallsEnd
	c.route, c.target = s.lookUp(c.Method, c.URL.Path)
	s.stats.Requests++
	s.stats.ByRoute[c.routeName()]++

	fault := s.requestFault(c)
	if fault.Effect == Drop || fault.Effect == Stall {
		return reply{}, fault.Effect
	}
	if fault.Effect == Refuse {
		return fault.reply(c), Refuse
	}
	answer, no := s.dispatch(c)
	if no != nil {
		answer = c.refuse(no)
		if no.violation {
			s.violations = append(s.violations, fmt.Sprintf("%s %s: %s", c.Method, c.URL.RequestURI(), no.message))
		}
	}
	answer.header.Set(requestIDHeader, c.requestID)
	return answer, fault.Effect
}

const requestIDHeader = "X-VMWARE-VCLOUD-REQUEST-ID"

func baseURL(r *http.Request) string {
	scheme := cmp.Or(r.URL.Scheme, "http")
	if r.TLS != nil {
		scheme = "https"
	}
	return scheme + "://" + cmp.Or(r.Host, r.URL.Host)
}
