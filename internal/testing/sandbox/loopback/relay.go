package loopback

import (
	"context"
	"io"
	"net"
	"sync"
)

// Relay connects each client of the listener to the server at host:port. Stopping it closes the
// listener and every connection.
func Relay(listener net.Listener, server string) (stop func()) {
	return Serve(listener, func(ctx context.Context, client net.Conn) {
		if upstream, err := dial(server); err == nil {
			Splice(ctx, client, upstream)
		}
	})
}

// Serve calls handle for each client of the listener, and closes the connection afterwards.
// Stopping it closes the listener and every connection, and waits for the handlers.
func Serve(listener net.Listener, handle func(context.Context, net.Conn)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer client.Close()
				defer context.AfterFunc(ctx, func() { _ = client.Close() })()
				handle(ctx, client)
			})
		}
	})
	return func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	}
}

// Splice copies both ways until either side hangs up or ctx ends, and then closes both.
func Splice(ctx context.Context, client, server net.Conn) {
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
