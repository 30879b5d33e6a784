package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/rest"
)

const poolsPath = openAPI + "/loadBalancer/pools"

// newPool returns one that is yet to be made, or why none can be.
func (p *gatewayProbes) newPool(ctx context.Context, suffix string) (edge.Pool, error) {
	if _, err := p.needLoadBalancing(ctx, 0); err != nil {
		return edge.Pool{}, err
	}
	p.hasPools = true
	return edge.Pool{
		Meta: p.meta(suffix), Gateway: p.gateway.Ref(), Enabled: true, DefaultPort: 80,
		Members: []edge.Member{{Address: p.loose.Prev().String(), Port: 80, Enabled: true}},
	}, nil
}

func (p *gatewayProbes) addPool(ctx context.Context, suffix string) (edge.Ref, error) {
	pool, err := p.newPool(ctx, suffix)
	if err != nil {
		return edge.Ref{}, err
	}
	made, err := p.gateway.CreatePool(ctx, pool)
	if err != nil {
		return edge.Ref{}, skipIfForbidden(err, "make a pool")
	}
	return made.Ref(), p.gateway.AwaitPool(ctx, made.ID)
}

func (p *gatewayProbes) watchPool(ctx context.Context) error {
	pool, err := p.newPool(ctx, "watched")
	if err != nil {
		return err
	}
	ownerID, err := create(ctx, p, poolsPath, pool)
	if err != nil {
		return skipIfForbidden(err, "make a pool")
	}
	// The list may lag, so the pool's ID is taken from the task.
	if read, err := p.gateway.Pool(ctx, ownerID, readcache.Fresh); err == nil {
		p.answer(realizedAtOnce, yesIf(read.Status == edge.Realized), "the first read after the task showed %s", read.Status)
	} else {
		p.leaveOpen(err, realizedAtOnce)
	}
	made, atOnce, err := findListed(ctx, p.trial, pool.Name, p.gateway.Pools)
	if err != nil {
		return err
	}
	p.answer(listedAtOnce, yesIf(atOnce), "that is by the first list after the task")

	write, err := p.rewrite(ctx, poolsPath+"/"+made.ID, "members")
	if err != nil {
		return err
	}
	if _, err := p.changeInTurn(ctx, write); err != nil {
		return err
	}
	if pool, err = p.gateway.Pool(ctx, made.ID, readcache.Fresh); err != nil {
		return err
	}
	p.answer(membersKept, yesIf(len(pool.Members) > 0), "it had 1, and then %d", len(pool.Members))

	if err := p.gateway.DeletePool(ctx, made.ID); err != nil {
		return err
	}
	if _, err = p.gateway.Pool(ctx, made.ID, readcache.Fresh); !rest.IsMissing(err) {
		return cmp.Or(err, errors.New("the deleted pool can still be read"))
	}
	p.answer(missingIs404, yesIf(!errors.Is(err, rest.ErrForbidden)), "%v", err)
	return nil
}

func (p *gatewayProbes) racePools(ctx context.Context) error {
	var writes [2]rest.Request
	for i, suffix := range []string{"first", "second"} {
		pool, err := p.addPool(ctx, suffix)
		if err != nil {
			return err
		}
		if writes[i], err = p.rewrite(ctx, poolsPath+"/"+pool.ID); err != nil {
			return err
		}
	}

	refused, err := p.overlap(ctx, writes[0], writes[0])
	if p.leaveOpen(err, poolBusyByTask); err == nil {
		p.answerByTask(poolBusyByTask, refused)
	}
	if refused, err = p.overlap(ctx, writes[0], writes[1]); err != nil {
		return err
	}
	if refused != nil {
		p.answer(poolsSideBySide, no, "%v", refused)
	} else {
		p.answer(poolsSideBySide, yes, "the second change was accepted while the first ran")
	}
	return nil
}

// overlap sends the second request while the task of the first runs. It returns VCD's refusal as busy, or nil if both have passed.
func (p *gatewayProbes) overlap(ctx context.Context, first, second rest.Request) (busy, _ error) {
	client := p.gateway.Client()
	firstID, err := rest.Retry(ctx, func() (string, error) { return client.Start(ctx, first) })
	if err != nil {
		return nil, err
	}
	secondID, outcome := client.Start(ctx, second)
	_, firstState := client.Outcome(ctx, firstID)
	if outcome == nil {
		outcome = client.AwaitID(ctx, secondID, "")
	}
	switch err := client.AwaitID(ctx, firstID, ""); {
	case err != nil:
		return nil, err
	case errors.Is(outcome, rest.ErrBusy):
		return outcome, nil
	case outcome == nil && !errors.Is(firstState, rest.ErrBusy):
		return nil, errors.New("the first change may have ended before the second began")
	}
	return nil, outcome
}

func (p *gatewayProbes) nameAtLength(ctx context.Context) error {
	// Without an ordinary pool, a refusal would say nothing about the name.
	if _, err := p.addPool(ctx, "short"); err != nil {
		return noAnswer(err)
	}
	_, err := p.addPool(ctx, strings.Repeat("x", 128-len(p.prefix())))
	return p.answerAccepted(longName, err, "the pool was made; the programs use at most 64")
}
