package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const openAPI = "/cloudapi/1.0.0"

// gatewayProbes ask the open questions with objects of their own. Their virtual services and NAT rules are never enabled.
type gatewayProbes struct {
	*site
	// These say which kinds may exist. Others are not looked for, since the user may lack the right to.
	hasPools, hasRules, hasProfiles bool
	// madeService is true once VCD has realized an ordinary virtual service.
	madeService bool
}

// ask reports whether all that it has made is gone again.
func (s *site) ask(ctx context.Context) bool {
	p := &gatewayProbes{site: s}
	s.onCleanUp(s.onGateway("the virtual services, pools, NAT rules and port profiles"), p.tidy)
	return s.try(ctx, p.tidy,
		experiment{"Read the gateway", p.readGateway, []question{ipSpaces, groupOwns, defaultAllows}},
		experiment{"Read its service engine groups", p.readEngineGroups, []question{dedicatedGroup}},
		experiment{"Read the egress address's allocation", p.readAllocation, []question{markSurvivesUse, alwaysSuggested}},
		experiment{"Watch a pool come, change and go", p.watchPool, []question{realizedAtOnce, listedAtOnce, membersKept, missingIs404}},
		experiment{"Change pools at the same time", p.racePools, []question{poolBusyByTask, poolsSideBySide}},
		experiment{"Give a pool a long name", p.nameAtLength, []question{longName}},
		experiment{"Move a virtual service, and try to delete its pool", p.disturbService, []question{addressChanges, inUseByTask}},
		experiment{"Make a virtual service for UDP", p.serveUDP, []question{standardTakesUDP}},
		experiment{"Share an address between two ports", p.shareAddress, []question{sharedAddress}},
		experiment{"Share a port between TCP and UDP", p.sharePort, []question{sharedPort}},
		experiment{"Share an address between two engine groups", p.shareAcrossGroups, []question{sharedByGroups}},
		experiment{"Make a virtual service on the egress address", p.serveOnEgress, []question{serviceOnEgress}},
		experiment{"Make a virtual service inside the network", p.serveInNetwork, []question{serviceInNetwork}},
		experiment{"Make NAT rules", p.makeRules, []question{taskNamesRule, staleRule, ruleNamesRepeat}},
		experiment{"Make two port profiles of one name", p.repeatProfile, []question{profileNamesRepeat}},
		experiment{"Make a vApp on the network, and change the network", p.composeOnNetwork, []question{freeAfterCompose}},
	)
}

func (p *gatewayProbes) prefix() string { return p.id + "-probe-" }

func (p *gatewayProbes) meta(suffix string) edge.Meta {
	return edge.Meta{Name: p.prefix() + suffix, Description: "Made by make test-live"}
}

func (p *gatewayProbes) needNetwork() error {
	if !p.egress.IsValid() {
		return skip("it needs the test's own network, which was not made; see the checks")
	}
	return nil
}

// tidy deletes the probes' objects, those first that use others.
func (p *gatewayProbes) tidy(ctx context.Context) (err error) {
	g := p.gateway
	if p.hasPools {
		err = deleteNamed(ctx, p.prefix(), g.VirtualServices, g.DeleteVirtualService)
		err = errors.Join(err, deleteNamed(ctx, p.prefix(), g.Pools, g.DeletePool))
	}
	if p.hasRules {
		err = errors.Join(err, deleteNamed(ctx, p.prefix(), g.NATRules, g.DeleteNATRule))
	}
	if p.hasProfiles {
		err = errors.Join(err, deleteNamed(ctx, p.prefix(), g.PortProfiles, g.DeletePortProfile))
	}
	return err
}

type named interface{ Ref() edge.Ref }

type lister[T named] func(context.Context, time.Duration) ([]T, error)

func deleteNamed[T named](ctx context.Context, prefix string, list lister[T], remove func(context.Context, string) error) error {
	all, err := list(ctx, readcache.Fresh)
	for _, object := range all {
		if strings.HasPrefix(object.Ref().Name, prefix) {
			err = errors.Join(err, remove(ctx, object.Ref().ID))
		}
	}
	return err
}

// findListed waits until the list shows the name, and reports whether it did so at once.
func findListed[T named](ctx context.Context, t *trial, name string, list lister[T]) (found edge.Ref, atOnce bool, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, lagPatience, fmt.Errorf("%s is not listed after %s; if it appears later, delete it by hand", name, lagPatience))
	defer cancel()
	looks := 0
	err := t.poll(ctx, func() (bool, error) {
		looks++
		all, err := list(ctx, readcache.Fresh)
		i := slices.IndexFunc(all, func(object T) bool { return object.Ref().Name == name })
		if i >= 0 {
			found = all[i].Ref()
		}
		return i >= 0, err
	})
	return found, looks == 1, err
}

// change sends a request once and waits for its task. Package edge would hide what the probes look for, by its turns and retries.
func (p *gatewayProbes) change(ctx context.Context, request rest.Request) (taskID string, _ error) {
	taskID, err := p.gateway.Client().Start(ctx, request)
	if err != nil {
		return "", err
	}
	return taskID, p.gateway.Client().AwaitID(ctx, taskID, "")
}

// create makes an object by change, and returns the URN that its task names.
func create[T named](ctx context.Context, p *gatewayProbes, path string, object T) (ownerID string, _ error) {
	request, err := rest.WithJSON(http.MethodPost, path, object)
	if err != nil {
		return "", err
	}
	taskID, err := p.changeInTurn(ctx, request)
	if err != nil || taskID == "" {
		return "", err
	}
	outcome, err := p.gateway.Client().Outcome(ctx, taskID)
	return outcome.OwnerID, err
}

// changeInTurn is change that waits for the tasks of others on the gateway. It repeats nothing that may have happened.
func (p *gatewayProbes) changeInTurn(ctx context.Context, request rest.Request) (taskID string, _ error) {
	return rest.Retry(ctx, func() (string, error) {
		taskID, err := p.change(ctx, request)
		if err != nil && !errors.Is(err, rest.ErrBusy) {
			return taskID, rest.NoRetry(err)
		}
		return taskID, err
	})
}

// rewrite returns a request that sends an object back as VCD shows it now, but for the omitted fields.
func (p *gatewayProbes) rewrite(ctx context.Context, path string, omitted ...string) (rest.Request, error) {
	body, _, err := rest.ReadJSON[map[string]json.RawMessage](ctx, p.gateway.Client(), rest.Get(path))
	if err != nil {
		return rest.Request{}, err
	}
	for _, field := range omitted {
		delete(*body, field)
	}
	return rest.WithJSON(http.MethodPut, path, *body)
}

func (p *gatewayProbes) readGateway(ctx context.Context) error {
	p.answer(ipSpaces, yesIf(p.gateway.UsesIPSpaces), "edge gateway %q has %d ranges of its own", p.gateway.Name, len(p.gateway.Ranges))
	p.answer(groupOwns, yesIf(strings.Contains(p.gateway.Owner.ID, ":vdcGroup:")), "its owner is %q", p.gateway.Owner.Name)
	rules, err := p.gateway.Firewall(ctx, readcache.Fresh)
	if err != nil {
		return skipIfForbidden(err, "see the gateway's firewall")
	} else if len(rules.Default) == 0 {
		return errors.New("VCD shows no default rule")
	}
	last := rules.Default[len(rules.Default)-1]
	p.answer(defaultAllows, yesIf(last.Allows()), "that is the rule %q", last.Name)
	return nil
}

func (p *gatewayProbes) readEngineGroups(ctx context.Context) error {
	groups, err := p.needLoadBalancing(ctx, 0)
	if err == nil {
		unlimited := slices.ContainsFunc(groups, func(group edge.EngineGroup) bool { return group.Max == nil })
		p.answer(dedicatedGroup, yesIf(unlimited), "of the gateway's groups, %d could be read", len(groups))
	}
	return err
}

func (p *gatewayProbes) readAllocation(ctx context.Context) error {
	if !p.gateway.UsesIPSpaces {
		return skip("the gateway uses no IP Space")
	} else if err := p.needNetwork(); err != nil {
		return err
	}
	spaces, err := p.gateway.IPSpaces(ctx, readcache.Fresh)
	if err != nil {
		return err
	}
	for _, space := range spaces {
		all, err := space.Allocations(ctx, readcache.Fresh)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(a edge.Allocation) bool { return a.Address == p.egress })
		if i < 0 {
			continue
		}
		p.answer(markSurvivesUse, yesIf(all[i].Description != ""), "the egress address is %s", all[i].Usage)
		if slices.ContainsFunc(all, func(a edge.Allocation) bool { return a.Usage == edge.Unused }) {
			return skip("IP Space %q has an unused allocation, which is not the test's to release", space.Name)
		}
		p.answer(alwaysSuggested, yesIf(space.Suggested), "IP Space %q has none", space.Name)
		return nil
	}
	return fmt.Errorf("no IP Space lists the egress address %s", p.egress)
}
