package vcdsim

import (
	"fmt"
	"net/http"
	"strconv"
)

// refusal is VCD's "no", in a reply or in a failed task.
type refusal struct {
	status  int
	minor   string
	message string
	// violation marks a request that no correct client sends, whatever state
	// VCD is in.
	violation bool
}

func badRequest(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, minor: "BAD_REQUEST", message: fmt.Sprintf(format, args...)}
}

// invalid refuses a request and records it as a violation.
func invalid(format string, args ...any) *refusal {
	no := badRequest(format, args...)
	no.violation = true
	return no
}

// as changes the status and the minor code.
func (r *refusal) as(status int, minor string) *refusal {
	r.status, r.minor = status, minor
	return r
}

// forbidden is the answer for what is deleted, invisible or not permitted; a
// client cannot tell which (IsVmNotAvailable in
// vmware/cloud-provider-for-cloud-director).
func forbidden(operation, id string) *refusal {
	return badRequest("Either you need some or all of the following rights [Base] to perform operations [%s] "+
		"for %s or the target entity is invalid.", operation, id).
		as(http.StatusForbidden, "ACCESS_TO_RESOURCE_IS_FORBIDDEN")
}

// duplicateName is worded as in the recordings of astratto/vcloud-rest.
func duplicateName(name string) *refusal {
	return badRequest("The VCD entity %s already exists.", name).as(http.StatusBadRequest, "DUPLICATE_NAME")
}

// stillDeployed is worded as in the recordings of astratto/vcloud-rest.
func stillDeployed(noun, name string) *refusal {
	return badRequest(`The requested operation could not be executed on %[1]s "%[2]s". Stop the %[1]s and try again.`, noun, name)
}

func notRunning(noun, name string) *refusal {
	return badRequest(`The requested operation could not be executed since %s "%s" is not running.`, noun, name)
}

// backendFault is all that a tenant learns of trouble in vSphere (recordings of
// xlab-si/fog-vcloud-director).
func backendFault() *refusal {
	return badRequest("Unable to perform this action. Contact your cloud administrator.").
		as(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR")
}

// text starts with the request ID, as in vmware/terraform-provider-vcd#1298.
func (r *refusal) text(requestID string) string {
	return "[ " + requestID + " ] " + r.message
}

func (r *refusal) element(requestID string) *element {
	return el("Error", "majorErrorCode", strconv.Itoa(r.status), "message", r.text(requestID), "minorErrorCode", r.minor)
}
