package workload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/lab"
)

const (
	// HTTPPort and UDPPort are a pod's.
	HTTPPort, UDPPort = 8080, 8053
	// ServicePort is that of ServiceManifest.
	ServicePort = 80
)

const (
	requestTimeout = 10 * time.Second
	// datagramTimeout is short, since silence is the only way in which a datagram fails.
	datagramTimeout = 2 * time.Second
	requestInterval = 20 * time.Millisecond
)

// ServiceManifest puts a load balancer in front of the pods.
var ServiceManifest = fmt.Sprintf(`apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  type: LoadBalancer
  selector: {app: %[1]s}
  ports: [{name: http, port: %[3]d, targetPort: %[2]d}]
`, Name, HTTPPort, ServicePort)

// Client asks the pods for their greeting from a host in the lab. Each request has a
// connection of its own, and none is tried twice.
type Client struct {
	Host *lab.Namespace
	// Source is one of the host's addresses. If it is not valid, the host chooses.
	Source netip.Addr
	// Wrap, if it is set, is laid over each TCP connection, as for TLS.
	Wrap func(net.Conn) net.Conn
}

// Get returns the name of the node whose pod has answered an HTTP request.
func (c Client) Get(ctx context.Context, target netip.AddrPort) (node string, _ error) {
	return c.ask(ctx, "tcp", target, requestTimeout, func(conn net.Conn) ([]byte, error) {
		if c.Wrap != nil {
			conn = c.Wrap(conn)
		}
		if _, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	})
}

// Send returns the name of the node whose pod has answered a datagram.
func (c Client) Send(ctx context.Context, target netip.AddrPort) (node string, _ error) {
	return c.ask(ctx, "udp", target, datagramTimeout, func(conn net.Conn) ([]byte, error) {
		answer := make([]byte, 512)
		if _, err := io.WriteString(conn, "hello"); err != nil {
			return nil, err
		}
		size, err := conn.Read(answer)
		return answer[:size], err
	})
}

func (c Client) ask(ctx context.Context, network string, target netip.AddrPort, timeout time.Duration, exchange func(net.Conn) ([]byte, error)) (node string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := c.Host.DialFrom(ctx, network, c.Source, target)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	answer, err := exchange(conn)
	if err != nil {
		return "", err
	}
	node, greeted := strings.CutPrefix(strings.TrimSpace(string(answer)), Greeting)
	if !greeted {
		return "", fmt.Errorf("the answer is no greeting: %q", answer)
	}
	return node, nil
}

// Tally is what came of steady requests.
type Tally struct {
	// Answered counts the requests by the node whose pod answered.
	Answered map[string]int
	// Failed holds an error for each of the others.
	Failed []error
}

// Total returns the number of requests.
func (t Tally) Total() int {
	total := len(t.Failed)
	for _, count := range t.Answered {
		total += count
	}
	return total
}

// Err is nil if no request has failed.
func (t Tally) Err() error {
	if len(t.Failed) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d requests failed, first: %w", len(t.Failed), t.Total(), errors.Join(t.Failed[:min(len(t.Failed), 5)]...))
}

// KeepAsking sends one request after another until stop is called or ctx ends.
func (c Client) KeepAsking(ctx context.Context, target netip.AddrPort) (stop func() Tally) {
	tally := Tally{Answered: map[string]int{}}
	asking, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ; asking.Err() == nil; time.Sleep(requestInterval) {
			if node, err := c.Get(ctx, target); err != nil {
				tally.Failed = append(tally.Failed, fmt.Errorf("at %s: %w", time.Now().Format("15:04:05.000"), err))
			} else {
				tally.Answered[node]++
			}
		}
	})
	return func() Tally {
		cancel()
		running.Wait()
		return tally
	}
}
