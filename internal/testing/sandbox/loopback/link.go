package loopback

import "sync"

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
	l.cut = Relay(listener, l.server)
	return nil
}

// Close cuts the link for good.
func (l *Link) Close() {
	l.Cut()
	l.port.Release()
}
