package loopback

import (
	"context"
	"io"
	"net"
	"sync"
)

// Link relays TCP connections to a server, so that a test can take the server away from some
// clients and not from others.
type Link struct {
	port   *Port
	server string

	mu  sync.Mutex
	cut func() // nil while the link is down
}

// NewLink starts a relay to the server at host:port.
func NewLink(server string) (*Link, error) {
	port, err := Reserve()
	if err != nil {
		return nil, err
	}
	l := &Link{port: port, server: server}
	if err := l.Restore(); err != nil {
		port.Release()
		return nil, err
	}
	return l, nil
}

// Address returns the host:port that clients dial. It stays the same when the link is restored.
func (l *Link) Address() string { return l.port.Address() }

// Cut drops every live connection and refuses new ones.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut != nil {
		l.cut()
		l.cut = nil
	}
}

// Restore lets connections through again.
func (l *Link) Restore() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut != nil {
		return nil
	}
	listener, err := listen(l.Address())
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { l.relay(ctx, client) })
		}
	})
	l.cut = func() {
		_ = listener.Close()
		cancel()
		relays.Wait()
	}
	return nil
}

// Close cuts the link for good.
func (l *Link) Close() {
	l.Cut()
	l.port.Release()
}

// relay copies both ways until either side hangs up or the link is cut.
func (l *Link) relay(ctx context.Context, client net.Conn) {
	server, err := dial(l.server)
	if err != nil {
		_ = client.Close()
		return
	}

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var copies sync.WaitGroup
	copies.Go(func() { _, _ = io.Copy(server, client); hangUp() })
	copies.Go(func() { _, _ = io.Copy(client, server); hangUp() })
	<-ctx.Done()
	_ = client.Close()
	_ = server.Close()
	copies.Wait()
}
