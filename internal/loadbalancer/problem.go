package loadbalancer

import (
	"errors"
	"fmt"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// Reason sorts the problems of load balancers. Callers use its values as the reasons of Events, so they must not change.
type Reason string

const (
	// ReasonInvalid means that no VCD can give what the Spec asks for.
	ReasonInvalid Reason = "LoadBalancerInvalid"
	// ReasonUnsupported means that this gateway cannot: it has no load balancing, or its feature set lacks something.
	ReasonUnsupported Reason = "LoadBalancerUnsupported"
	// ReasonEngineGroupFull means that no service engine group has room for the virtual services.
	ReasonEngineGroupFull Reason = "ServiceEngineGroupFull"
	// ReasonNoAddress means that no address is free, or that the requested one cannot be had.
	ReasonNoAddress Reason = "AddressUnavailable"
	// ReasonUnknownCertificate means that the org's library has no certificate of that alias.
	ReasonUnknownCertificate Reason = "CertificateNotFound"
	// ReasonMissingRight means that the VCD user's role lacks a right.
	ReasonMissingRight Reason = "MissingRight"
	// ReasonNotExposed means that the source ranges cannot be enforced, so nothing leads to the members.
	ReasonNotExposed Reason = "SourceRangesNotEnforced"
	// ReasonFirewallRuleNeeded is a warning that the gateway's firewall may drop the traffic until somebody adds a rule.
	ReasonFirewallRuleNeeded Reason = "FirewallRuleNeeded"
	// ReasonTooManyMembers is a warning that a pool cannot list all members.
	ReasonTooManyMembers Reason = "TooManyMembers"
	// ReasonTakeOverRefused means that objects have the Predecessor's names, but may be another load balancer's.
	ReasonTakeOverRefused Reason = "TakeOverRefused"
	// ReasonNotRealized means that VCD has accepted an object, but has not put it to work.
	ReasonNotRealized Reason = "LoadBalancerNotRealized"
)

// Problem is something that a person must know or mend. As an error it is a *Problem; find it with errors.As.
// Any other error is a failure of VCD or of the way there, and is worth a retry.
type Problem struct {
	Reason Reason
	// Message says what is wrong and what to do. It does not name the load balancer.
	Message string

	cause error
}

func (p *Problem) Error() string { return p.Message }

// Unwrap returns VCD's refusal, if the problem rests on one.
func (p *Problem) Unwrap() error { return p.cause }

// problemf formats its message as fmt.Errorf does.
func problemf(reason Reason, format string, args ...any) *Problem {
	err := fmt.Errorf(format, args...)
	return &Problem{Reason: reason, Message: err.Error(), cause: errors.Unwrap(err)}
}

func isProblem(err error) bool {
	_, found := errors.AsType[*Problem](err)
	return found
}

// These are the rights that messages name.
const (
	rightViewLoadBalancer = "the right Organization vDC Gateway: View Load Balancer"
	rightLoadBalancer     = "the right Organization vDC Gateway: Configure Load Balancer"
	rightViewNAT          = "the rights Organization vDC Gateway: View and View NAT"
	rightNAT              = "the right Organization vDC Gateway: Configure NAT"
	rightFirewall         = "the right Organization vDC Gateway: Configure Firewall"
	rightCertificates     = "the right Certificate Library: View"
	rightAddresses        = "the rights Organization vDC Gateway: View, IP Spaces: Allocate, and Private IP Spaces: View and Manage"
)

// needs turns VCD's 403 into a Problem that names the right. It returns any other error as it is.
func needs(right string, err error) error {
	if !errors.Is(err, rest.ErrForbidden) || isProblem(err) {
		return err
	}
	return problemf(ReasonMissingRight, "the VCD user's role needs %s: %w", right, err)
}

// insist asks a second time after a 403. It is for what a user may lack the right to, so that a single odd reply does not count as that.
func insist(ask func() error) error {
	if err := ask(); !errors.Is(err, rest.ErrForbidden) {
		return err
	}
	return ask()
}
