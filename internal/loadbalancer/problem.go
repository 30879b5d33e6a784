package loadbalancer

import "fmt"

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
}

func (p *Problem) Error() string { return p.Message }

func problemf(reason Reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
