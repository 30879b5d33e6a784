package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

// VCD lets nobody choose a monitor's times, so these are assumptions.
const (
	// A member that has died gets connections until two checks in a row have failed. These times
	// are not divided by the sandbox's speed, which would hide a VM that stops while it is a member.
	upInterval   = 10 * time.Second
	checkTimeout = 4 * time.Second
	failedChecks = 2
	// A member that is down is checked often, because the steps that follow a node's start are
	// much quicker here than in a real cluster.
	downInterval = 200 * time.Millisecond
	// refusalWait is how long a datagram's refusal may take.
	refusalWait = 200 * time.Millisecond
)

// monitor checks a member until ctx ends. A new member is down until it has passed once.
func (p *pools) monitor(ctx context.Context, m *member) {
	for failures := failedChecks; ; {
		p.mu.Lock()
		pool := m.pool
		p.mu.Unlock()

		var err error
		for _, kind := range pool.Monitors {
			err = errors.Join(err, check(ctx, p.dial, kind, m.target))
		}
		if failures++; err == nil {
			failures = 0
		}
		up := failures < failedChecks

		p.mu.Lock()
		changed := m.up != up
		m.up = up
		p.mu.Unlock()
		if changed {
			p.log.Info("Member's health has changed", "pool", pool.Name, "member", m.target, "up", up, "reason", err)
		}

		interval := downInterval
		if up {
			interval = upInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

func check(ctx context.Context, dial dialer, kind, target string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	network := "tcp4"
	if kind == udp {
		network = "udp4"
	}
	conn, err := dial(ctx, network, target)
	if kind == "PING" && errors.Is(err, syscall.ECONNREFUSED) {
		return nil // A host that refuses a connection would answer a ping.
	} else if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	switch kind {
	case udp:
		return checkUDP(conn)
	case "HTTP":
		return checkHTTP(conn)
	case "HTTPS":
		return checkHTTP(tls.Client(conn, &tls.Config{InsecureSkipVerify: true})) //nolint:gosec // A monitor asks only whether the member answers.
	default:
		return nil
	}
}

// checkUDP fails only if the port is refused. Silence counts as health, as the manual of VMware's
// load balancer says of its monitor System-UDP.
func checkUDP(conn net.Conn) error {
	_, err := conn.Write([]byte("check"))
	if err = errors.Join(err, conn.SetReadDeadline(time.Now().Add(refusalWait))); err != nil {
		return err
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}

func checkHTTP(conn net.Conn) error {
	if _, err := io.WriteString(conn, "HEAD / HTTP/1.0\r\n\r\n"); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodHead})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("it answers %s", response.Status)
	}
	return nil
}
