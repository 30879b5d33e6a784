// Package fault makes chosen requests and tasks go wrong. It decides which fault hits what; package rest carries out
// the effects on requests, and package model those on tasks.
package fault

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
)

// Effect is what a [Fault] does.
type Effect string

// These effects act on a request.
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

// These effects act on a task. They match only requests that start one.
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

// Refusal returns the VCD error of a fault whose effect is Refuse or FailTask.
func (f Fault) Refusal() *refusal.Refusal {
	refused := refusal.BackendFault()
	refused.Status, refused.Message = cmp.Or(f.Status, refused.Status), cmp.Or(f.Message, refused.Message)
	usual := strings.ToUpper(strings.ReplaceAll(http.StatusText(refused.Status), " ", "_"))
	if refused.Status == http.StatusForbidden {
		usual = "ACCESS_TO_RESOURCE_IS_FORBIDDEN"
	}
	refused.MinorCode = cmp.Or(f.MinorCode, usual, refused.MinorCode)
	return refused
}
