// Package refusal holds the errors with which the simulated VCD turns a request down or fails a task.
package refusal

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// Refusal is an error of VCD's, in a reply or in a failed task. A nil Refusal means that all is well, so cmp.Or picks
// the first of several.
type Refusal struct {
	Status    int
	MinorCode string
	Message   string
	// Violation marks a request that no correct client sends, whatever state
	// VCD is in.
	Violation bool
}

// BadRequest refuses a request that a correct client may send, but that the current state does not allow.
func BadRequest(format string, args ...any) *Refusal {
	return &Refusal{Status: http.StatusBadRequest, MinorCode: "BAD_REQUEST", Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a request that no correct client sends. The simulator records it as a violation.
func Invalid(format string, args ...any) *Refusal {
	refused := BadRequest(format, args...)
	refused.Violation = true
	return refused
}

// WithStatus changes the status and the minor code.
func (r *Refusal) WithStatus(status int, minor string) *Refusal {
	r.Status, r.MinorCode = status, minor
	return r
}

// Forbidden is the refusal for an object that is deleted, invisible or not permitted. A client cannot tell which of
// these it is (IsVmNotAvailable in vmware/cloud-provider-for-cloud-director).
func Forbidden(operation, id string) *Refusal {
	return BadRequest("Either you need some or all of the following rights [Base] to perform operations [%s] "+
		"for %s or the target entity is invalid.", operation, id).
		WithStatus(http.StatusForbidden, "ACCESS_TO_RESOURCE_IS_FORBIDDEN")
}

// DuplicateName is worded as in the recordings of astratto/vcloud-rest.
func DuplicateName(name string) *Refusal {
	return BadRequest("The VCD entity %s already exists.", name).WithStatus(http.StatusBadRequest, "DUPLICATE_NAME")
}

// BackendFault is all that a tenant learns of trouble in vSphere (recordings of
// xlab-si/fog-vcloud-director).
func BackendFault() *Refusal {
	return BadRequest("Unable to perform this action. Contact your cloud administrator.").
		WithStatus(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR")
}

// Text returns the message as VCD sends it, after the ID of the request (vmware/terraform-provider-vcd#1298).
func (r *Refusal) Text(requestID string) string {
	return "[ " + requestID + " ] " + r.Message
}

// Element returns the refusal as XML.
func (r *Refusal) Element(requestID string) *xmldoc.Element {
	return xmldoc.New("Error", "majorErrorCode", strconv.Itoa(r.Status), "message", r.Text(requestID), "minorErrorCode", r.MinorCode)
}

// Unless returns the refusal, or nil if the condition holds.
func Unless(condition bool, refused *Refusal) *Refusal {
	if condition {
		return nil
	}
	return refused
}
