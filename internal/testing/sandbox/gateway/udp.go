package gateway

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// flowTimeout is how long a client's datagrams keep going to one member after the last of them.
	flowTimeout     = 10 * time.Second
	largestDatagram = 65535
)

// udpListener keeps a flow for each address and port of a client.
type udpListener struct {
	gateway  *Gateway
	entrance entrance
	socket   *net.UDPConn

	// flows holds the connection to the member, by the client's netip.AddrPort.
	flows   sync.Map
	running sync.WaitGroup
}

func (g *Gateway) listenUDP(e entrance) (stop func(), _ error) {
	l := &udpListener{gateway: g, entrance: e}
	err := g.lab.Do(func() (err error) {
		l.socket, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(e.address))
		return err
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.running.Go(func() { l.serve(ctx) })
	return func() {
		_ = l.socket.Close()
		cancel()
		l.running.Wait()
	}, nil
}

func (l *udpListener) serve(ctx context.Context) {
	for buffer := make([]byte, largestDatagram); ; {
		size, client, err := l.socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		member, err := l.flowOf(ctx, client)
		if err == nil {
			_ = member.SetReadDeadline(time.Now().Add(flowTimeout)) // If it is closed, the write says so.
			_, err = member.Write(buffer[:size])
		}
		if err != nil {
			l.gateway.log.Info("Datagram is dropped", "from", client.Addr(), "to", l.entrance, "reason", err)
		}
	}
}

func (l *udpListener) flowOf(ctx context.Context, client netip.AddrPort) (net.Conn, error) {
	if member, exists := l.flows.Load(client); exists {
		return member.(net.Conn), nil
	}
	r, err := l.gateway.choose(client.Addr(), l.entrance)
	if err != nil {
		return nil, err
	}
	member, err := l.gateway.lab.Dial(ctx, "udp4", r.target)
	if err != nil {
		r.done()
		return nil, err
	}
	l.flows.Store(client, member)
	l.running.Go(func() {
		end := func() { _ = member.Close() }
		defer r.done()
		defer end()
		defer l.flows.Delete(client)
		defer context.AfterFunc(ctx, end)()
		defer context.AfterFunc(r.cut, end)()
		for buffer := make([]byte, largestDatagram); ; {
			size, err := member.Read(buffer)
			if err != nil {
				return
			}
			_, _ = l.socket.WriteToUDPAddrPort(buffer[:size], client) // A datagram may be lost.
		}
	})
	return member, nil
}
