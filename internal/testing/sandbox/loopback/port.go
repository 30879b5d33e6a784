// Package loopback hands out ports on 127.0.0.1, and relays between them that can be cut.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
)

// Host is the only address on which the sandbox listens.
const Host = "127.0.0.1"

// Port is a port kept for a server that will listen on it later, perhaps more than once.
//
// Asking the kernel for a free port and closing it again is a race: any other process may be given
// the same one next. So a Port keeps a connection open on it. The kernel gives no one a port that
// is in use, yet lets a server with SO_REUSEADDR, as every Go server has, listen there.
type Port struct {
	Number         int
	dialed, served net.Conn
}

// Reserve returns a free port, which stays ours until Release.
func Reserve() (*Port, error) {
	listener, err := listen(net.JoinHostPort(Host, "0"))
	if err != nil {
		return nil, fmt.Errorf("reserve a port: %w", err)
	}
	defer listener.Close()

	p := &Port{Number: listener.Addr().(*net.TCPAddr).Port}
	if p.dialed, err = dial(p.Address()); err != nil {
		return nil, fmt.Errorf("reserve a port: %w", err)
	}
	if p.served, err = listener.Accept(); err != nil {
		return nil, errors.Join(fmt.Errorf("reserve a port: %w", err), p.dialed.Close())
	}
	return p, nil
}

// Address returns the port as host:port.
func (p *Port) Address() string { return net.JoinHostPort(Host, strconv.Itoa(p.Number)) }

// Release gives the port back.
func (p *Port) Release() {
	_ = p.dialed.Close()
	_ = p.served.Close()
}

func listen(address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

func dial(address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(context.Background(), "tcp", address)
}
