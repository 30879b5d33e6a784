package main

import (
	"context"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

// newRule returns a disabled SNAT rule between two addresses of the test's own.
func (p *gatewayProbes) newRule() edge.NATRule {
	return edge.NATRule{Meta: p.meta("rule"), Type: edge.SNAT, External: p.egress.String(), Internal: p.loose.String()}
}

func (p *gatewayProbes) makeRules(ctx context.Context) error {
	if err := p.needNetwork(); err != nil {
		return err
	}
	p.hasRules = true
	path, rule := openAPI+"/edgeGateways/"+p.gateway.ID+"/nat/rules", p.newRule()
	ownerID, err := create(ctx, p, path, rule)
	if err != nil {
		return err
	}
	made, _, err := findListed(ctx, p.trial, rule.Name, p.gateway.NATRules)
	if err != nil {
		return err
	}
	p.answer(taskNamesRule, yesIf(strings.HasSuffix(ownerID, made.ID)), "its owner is %q", ownerID)
	p.leaveOpen(p.sendStaleRule(ctx, path, made.ID), staleRule)

	rule.Description, rule.Internal = rule.Description+", as a twin", p.loose.Next().String()
	_, err = p.gateway.CreateNATRule(ctx, rule)
	return p.answerAccepted(ruleNamesRepeat, err, "both were made")
}

func (p *gatewayProbes) sendStaleRule(ctx context.Context, path, id string) error {
	stale, err := p.rewrite(ctx, path+"/"+id)
	if err != nil {
		return err
	}
	if err := p.gateway.UpdateNATRule(ctx, id, func(rule *edge.NATRule) { rule.Priority++ }); err != nil {
		return err
	}
	// The same request must pass with the current version, or a refusal would say nothing about the old one.
	current, err := p.rewrite(ctx, path+"/"+id)
	if err != nil {
		return err
	}
	if _, err := p.changeInTurn(ctx, current); err != nil {
		return noAnswer(err)
	}
	switch _, err := p.changeInTurn(ctx, stale); {
	case err == nil:
		p.answer(staleRule, staleAccepted, "it replaced a later change")
	case rest.IsStale(err):
		p.answer(staleRule, staleIs409, "%v", err)
	case isRefusal(err):
		p.answer(staleRule, staleIs400, "%v", err)
	default:
		return err
	}
	return nil
}

func (p *gatewayProbes) repeatProfile(ctx context.Context) error {
	if _, err := p.gateway.PortProfiles(ctx, readcache.Fresh); err != nil {
		return skipIfForbidden(err, "see port profiles")
	}
	p.hasProfiles = true
	profile := edge.PortProfile{Meta: p.meta("profile"), Ports: []edge.ProtocolPorts{{Protocol: "TCP", Ports: []string{"80"}}}}
	if _, err := p.gateway.CreatePortProfile(ctx, profile); err != nil {
		return skipIfForbidden(err, "make a port profile")
	}
	profile.Description += ", as a twin"
	_, err := p.gateway.CreatePortProfile(ctx, profile)
	return p.answerAccepted(profileNamesRepeat, err, "both were made")
}
