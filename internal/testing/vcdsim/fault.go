package vcdsim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Effect is what a [Fault] does.
type Effect string

// The effects on a request.
const (
	// Refuse answers with an error, and nothing happens.
	Refuse Effect = "Refuse"
	// Drop cuts the connection, and nothing happens.
	Drop Effect = "Drop"
	// LoseReply lets the request take effect, then cuts the connection.
	LoseReply Effect = "LoseReply"
	// Stall never answers, and nothing happens.
	Stall Effect = "Stall"
	// TruncateReply lets the request take effect and sends half of the body.
	TruncateReply Effect = "TruncateReply"
)

// The effects on a task. They match only requests that start one.
const (
	// FailTask ends the task in error, without its effect.
	FailTask Effect = "FailTask"
	// AbortTask ends the task as aborted, without its effect or an error.
	AbortTask Effect = "AbortTask"
	// HoldTask keeps the task running until the faults are cleared.
	HoldTask Effect = "HoldTask"
)

func (e Effect) onRequest() bool {
	return slices.Contains([]Effect{Refuse, Drop, LoseReply, Stall, TruncateReply}, e)
}

func (e Effect) onTask() bool {
	return slices.Contains([]Effect{FailTask, AbortTask, HoldTask}, e)
}

// Fault is a rule for making requests or tasks go wrong. Of the rules that
// would fire, the oldest does and the others keep their count.
type Fault struct {
	// Method is an HTTP method. Empty matches all.
	Method string `json:"method,omitempty"`
	// Path is a regular expression to find in the path, "?" and raw query; the
	// "?" is there only with a query. Empty matches all.
	Path string `json:"path,omitempty"`
	// VM restricts the rule to requests that concern the VM of this name: its own
	// routes, a composition that adds or removes it, and reads of their tasks.
	// FailTask then fails only that member of a composition.
	VM string `json:"vm,omitempty"`
	// Skip is how many matches pass before the rule first fires.
	Skip int `json:"skip,omitempty"`
	// Count is how often it fires. Zero means for ever.
	Count  int    `json:"count,omitempty"`
	Effect Effect `json:"effect"`

	// Status, MinorCode and Message make the VCD error of Refuse and FailTask.
	// The default is a 500 that says nothing.
	Status    int    `json:"status,omitempty"`
	MinorCode string `json:"minorCode,omitempty"`
	Message   string `json:"message,omitempty"`
	// Body or ContentType makes Refuse answer as a proxy would, not as VCD.
	Body        string `json:"body,omitempty"`
	ContentType string `json:"contentType,omitempty"`
	// Header is added to the answer of Refuse.
	Header map[string]string `json:"header,omitempty"`
}

// rule is a fault in force.
type rule struct {
	Fault
	path          *regexp.Regexp
	passed, fired int
	cleared       bool
	// held are the ends of the tasks that wait for the rule to be cleared.
	held []func()
}

func newRule(f Fault) (*rule, error) {
	path, err := regexp.Compile(f.Path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the fault's path: %w", err)
	case !f.Effect.onRequest() && !f.Effect.onTask():
		return nil, fmt.Errorf("unknown fault effect %q", f.Effect)
	case f.Skip < 0 || f.Count < 0:
		return nil, errors.New("a fault's skip and count cannot be negative")
	case f.Status != 0 && (f.Status < 200 || f.Status > 599):
		return nil, fmt.Errorf("the fault's status %d is not a final HTTP status", f.Status)
	}
	return &rule{Fault: f, path: path}, nil
}

// AddFault puts a fault in force.
func (s *Simulator) AddFault(f Fault) error {
	return s.addFaults([]Fault{f})
}

// addFaults adds all of the faults or none.
func (s *Simulator) addFaults(faults []Fault) error {
	rules := make([]*rule, len(faults))
	for i, f := range faults {
		var err error
		if rules[i], err = newRule(f); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.unlock()
	s.rules = append(s.rules, rules...)
	return nil
}

// ClearFaults removes all faults and lets held tasks end.
func (s *Simulator) ClearFaults() {
	s.mu.Lock()
	defer s.unlock()
	for _, r := range s.rules {
		r.cleared = true
		for _, finish := range r.held {
			s.after(0, finish)
		}
	}
	s.rules = nil
}

// CutStalled cuts the connection of every request that is stalled now, as the
// timeout of a load balancer would.
func (s *Simulator) CutStalled() {
	s.mu.Lock()
	defer s.unlock()
	close(s.stallsEnd)
	s.stallsEnd = make(chan struct{})
}

// armed counts a request against the rule and reports whether it would fire.
func (r *rule) armed(c *call, vmNames func() []string) bool {
	switch {
	case r.Count > 0 && r.fired == r.Count,
		r.Method != "" && !strings.EqualFold(r.Method, c.Method),
		!r.path.MatchString(c.URL.RequestURI()),
		r.VM != "" && !slices.Contains(vmNames(), r.VM):
		return false
	case r.passed < r.Skip:
		r.passed++
		return false
	}
	return true
}

// requestFault returns the fault that strikes a request, or the zero Fault.
func (s *Simulator) requestFault(c *call) Fault {
	var struck Fault
	for _, r := range s.rules {
		if r.Effect.onRequest() && r.armed(c, func() []string { return s.concerned(c) }) && struck.Effect == "" {
			r.fired++
			s.stats.Faults[r.Effect]++
			struck = r.Fault
		}
	}
	return struck
}

// taskFaults returns the rules that strike a new task: one per effect and VM,
// so that a task can be held and then fail, or lose several members.
func (s *Simulator) taskFaults(c *call, t *task) []*rule {
	var struck []*rule
	for _, r := range s.rules {
		if r.Effect.onTask() && r.armed(c, t.vmNames) &&
			find(struck, func(other *rule) bool { return other.Effect == r.Effect && other.VM == r.VM }) == nil {
			r.fired++
			s.stats.Faults[r.Effect]++
			struck = append(struck, r)
		}
	}
	return struck
}

// concerned returns the names of the VMs that a request is about.
func (s *Simulator) concerned(c *call) []string {
	if v := s.vms[c.target]; v != nil {
		return []string{v.name}
	}
	if t := s.tasks[c.target]; t != nil {
		return t.vmNames()
	}
	var names []string
	if c.route.name == composeRoute || c.route.name == recomposeRoute {
		params, _ := decode[composeParams](c)
		for _, item := range params.Items {
			names = append(names, item.vmName())
		}
		for _, item := range params.DeleteItems {
			if v := s.vms[item.id()]; v != nil {
				names = append(names, v.name)
			}
		}
	}
	return names
}

func (t *task) vmNames() []string {
	if t.vm != nil {
		return []string{t.vm.name}
	}
	names := make([]string, len(t.members))
	for i, v := range t.members {
		names[i] = v.name
	}
	return names
}

func (t *task) struckBy(effect Effect) *rule {
	return find(t.faults, func(r *rule) bool { return r.Effect == effect })
}

// injectedFailure returns why a fault fails the task's work on v or, if v is
// nil, its work as a whole.
func (t *task) injectedFailure(v *vm) *refusal {
	r := find(t.faults, func(r *rule) bool {
		return r.Effect == AbortTask || (r.Effect == FailTask && (r.VM == "" || (v != nil && r.VM == v.name)))
	})
	if r == nil {
		return nil
	}
	return r.refusal()
}

func (f Fault) refusal() *refusal {
	no := backendFault()
	no.status, no.message = cmp.Or(f.Status, no.status), cmp.Or(f.Message, no.message)
	usual := strings.ToUpper(strings.ReplaceAll(http.StatusText(no.status), " ", "_"))
	if no.status == http.StatusForbidden {
		usual = "ACCESS_TO_RESOURCE_IS_FORBIDDEN"
	}
	no.minor = cmp.Or(f.MinorCode, usual, no.minor)
	return no
}

func (f Fault) reply(c *call) reply {
	no := f.refusal()
	answer := newReply(no.status, f.ContentType, []byte(f.Body))
	if f.Body == "" && f.ContentType == "" {
		answer = c.refuse(no)
		answer.header.Set(requestIDHeader, c.requestID)
	}
	for key, value := range f.Header {
		answer.header.Set(key, value)
	}
	return answer
}
