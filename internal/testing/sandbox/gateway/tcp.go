package gateway

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"
)

const connectTimeout = 10 * time.Second

// forwardTCP resets a connection that goes nowhere. The kernel has accepted it by then, so a client
// fails sooner than behind a firewall that drops packets.
func (g *Gateway) forwardTCP(ctx context.Context, e entrance, client *net.TCPConn) {
	source := client.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()
	r, err := g.choose(source, e)
	if err == nil {
		err = g.connect(ctx, client, r)
		r.done()
	}
	if err != nil {
		g.log.Info("Connection is reset", "from", source, "to", e, "reason", err)
		_ = client.SetLinger(0) // It fails only if the client has gone.
	}
}

func (g *Gateway) connect(ctx context.Context, client stream, r route) error {
	if r.certificate != nil {
		pair, err := tls.X509KeyPair([]byte(r.certificate.PEM), []byte(r.certificate.KeyPEM))
		if err != nil {
			return err
		}
		client = tls.Server(client, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	}
	dialing, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	member, err := g.lab.Dial(dialing, "tcp4", r.target)
	if err != nil {
		return err
	}
	hangUp := func() {
		_ = client.Close()
		_ = member.Close()
	}
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	defer context.AfterFunc(r.cut, hangUp)()

	// A side that has finished sending still gets the other's answer.
	pass := func(to, from stream) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			hangUp()
		}
	}
	var upstream sync.WaitGroup
	upstream.Go(func() { pass(member.(stream), client) })
	pass(client, member.(stream))
	upstream.Wait()
	return nil
}

// stream is a TCP or TLS connection.
type stream interface {
	net.Conn
	CloseWrite() error
}
