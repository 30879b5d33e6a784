// Package gateway carries real traffic in the lab as the simulator's edge gateway would: by its
// present NAT rules, firewall, virtual services and pools. It is a proxy, and decides anew for each
// connection. Like VCD's load balancer, it never tries a second member when the first one fails.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/lab"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loopback"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	lookInterval = 50 * time.Millisecond

	tcp, udp = "TCP", "UDP"
)

// Gateway forwards the traffic of one lab.
type Gateway struct {
	vcd *vcdsim.Simulator
	lab *lab.Lab
	log *slog.Logger

	// listeners holds the function that closes each one. Only Run uses it.
	listeners map[entrance]func()
	pools     pools
}

// entrance is where the gateway takes traffic.
type entrance struct {
	address  netip.AddrPort
	protocol string
}

func (e entrance) String() string { return e.address.String() + "/" + e.protocol }

// New returns a gateway that forwards nothing yet. It logs what it drops, and why.
func New(vcd *vcdsim.Simulator, network *lab.Lab, log *slog.Logger) *Gateway {
	return &Gateway{vcd: vcd, lab: network, log: log, listeners: map[entrance]func(){}, pools: pools{dial: network.Dial, log: log}}
}

// Run follows the simulator until ctx ends, and then cuts every connection.
func (g *Gateway) Run(ctx context.Context) {
	var monitors sync.WaitGroup
	wait.Until(func() {
		traffic := g.vcd.Traffic()
		g.pools.follow(ctx, traffic.LoadBalancers, &monitors)
		g.listenOn(entrancesOf(traffic))
	}, lookInterval, ctx.Done())
	g.listenOn(nil)
	monitors.Wait()
}

// entrancesOf leaves most of a range of ports out, since each port takes a socket. It keeps those at which a virtual service listens.
func entrancesOf(traffic vcdsim.Traffic) map[entrance]bool {
	entrances := map[entrance]bool{}
	for _, l := range traffic.Listeners() {
		ports := []int{l.First}
		for _, lb := range traffic.LoadBalancers {
			if l.First < lb.Port && lb.Port <= l.Last {
				ports = append(ports, lb.Port)
			}
		}
		for _, port := range ports {
			if address, err := netip.ParseAddrPort(net.JoinHostPort(l.Address, strconv.Itoa(port))); err == nil {
				entrances[entrance{address, l.Protocol}] = true
			}
		}
	}
	return entrances
}

func (g *Gateway) listenOn(wanted map[entrance]bool) {
	inUse := map[netip.Addr]bool{}
	for e := range wanted {
		inUse[e.address.Addr()] = true
		if g.listeners[e] != nil {
			continue
		}
		stop, err := g.listen(e)
		if err != nil {
			g.log.Error("Gateway cannot listen", "at", e, "reason", err)
			stop = func() {}
		}
		g.listeners[e] = stop
	}
	for e, stop := range g.listeners {
		if wanted[e] {
			continue
		}
		stop()
		delete(g.listeners, e)
		if !inUse[e.address.Addr()] {
			_ = g.lab.Release(e.address.Addr()) // Another port of the address may have done so.
		}
	}
}

func (g *Gateway) listen(e entrance) (stop func(), _ error) {
	if err := g.lab.Claim(e.address.Addr()); err != nil {
		return nil, err
	}
	if e.protocol == udp {
		return g.listenUDP(e)
	}
	listener, err := g.lab.Listen("tcp4", e.address.String())
	if err != nil {
		return nil, err
	}
	return loopback.Serve(listener, func(ctx context.Context, client net.Conn) { g.forwardTCP(ctx, e, client.(*net.TCPConn)) }), nil
}

// route is where one connection goes.
type route struct {
	target string
	// certificate is set if the gateway ends TLS.
	certificate *vcdsim.Certificate
	// cut ends when the connection must, because its member has left the pool.
	cut context.Context
	// done must be called when the connection has ended.
	done func()
}

// choose decides where a new connection goes. The error says why it goes nowhere.
func (g *Gateway) choose(client netip.Addr, e entrance) (route, error) {
	path := g.vcd.Trace(client.Unmap().String(), e.address.Addr().String(), int(e.address.Port()), e.protocol)
	switch {
	case path.Dropped != "":
		return route{}, errors.New(path.Dropped)
	case path.LoadBalancer == nil:
		return route{target: path.Targets[0], cut: context.Background(), done: func() {}}, nil
	}
	r, err := g.pools.pick(path.LoadBalancer.Pool, client)
	if certificate := path.LoadBalancer.Certificate; certificate.PEM != "" {
		r.certificate = &certificate
	}
	return r, err
}
