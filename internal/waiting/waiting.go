// Package waiting defines the record of what a Machine waits for. The controller keeps
// it in an annotation on the Machine, and the vms command reads it from there.
package waiting

import (
	"encoding/json"
	"fmt"
	"time"
)

// Reason is what a Machine waits for. Its values are stored in the annotation and are labels of metrics, so they must not change.
type Reason string

// The reasons are listed in the order in which a Machine can meet them.
const (
	Class        Reason = "class"
	VCD          Reason = "vcd"
	Shoot        Reason = "shoot"
	Capacity     Reason = "capacity"
	Creation     Reason = "creation"
	VMwareTools  Reason = "vmware_tools"
	Join         Reason = "join"
	NodeReady    Reason = "node_ready"
	GPU          Reason = "gpu"
	MIGLayout    Reason = "mig_layout"
	Hold         Reason = "hold"
	Replacement  Reason = "replacement"
	Drain        Reason = "drain"
	Budget       Reason = "disruption_budget"
	LoadBalancer Reason = "load_balancer"
	Deletion     Reason = "deletion"
)

// WhileRunning reports whether a Machine in the phase Running can wait for this.
func (r Reason) WhileRunning() bool { return r == GPU || r == MIGLayout }

// Wait is the value of the annotation.
type Wait struct {
	For   Reason    `json:"for"`
	Since time.Time `json:"since"`
	// Deadline is when the controller stops waiting. It is zero where giving up would leak a VM or lose a node for good.
	Deadline time.Time `json:"deadline,omitzero"`
	// Message says what is known, and what to do.
	Message string `json:"message"`
}

// Decode reads the value of the annotation. It returns nil if that is empty or cannot be read.
func Decode(annotation string) *Wait {
	var w Wait
	if json.Unmarshal([]byte(annotation), &w) != nil || w.For == "" {
		return nil
	}
	return &w
}

// Encode returns the value for the annotation. It writes times in UTC and in whole seconds, so that
// the same wait always gives the same text, and the Machine is not updated for nothing.
func (w Wait) Encode() (string, error) {
	w.Since, w.Deadline = w.Since.UTC().Truncate(time.Second), w.Deadline.UTC().Truncate(time.Second)
	text, err := json.Marshal(w)
	return string(text), err
}

// String returns the message with its times, for a person to read.
func (w Wait) String() string {
	deadline := "no deadline"
	if !w.Deadline.IsZero() {
		deadline = "deadline " + w.Deadline.UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("%s (since %s, %s)", w.Message, w.Since.UTC().Format(time.RFC3339), deadline)
}
