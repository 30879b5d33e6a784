package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"strconv"
	"sync"
	"time"

	// These feed the client, reflector and workqueue metrics that every MCM provider serves.
	_ "github.com/gardener/machine-controller-manager/pkg/util/client/metrics/prometheus"
	_ "github.com/gardener/machine-controller-manager/pkg/util/reflector/prometheus"
	_ "github.com/gardener/machine-controller-manager/pkg/util/workqueue/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
)

func (o *Options) listenAddress() string {
	return net.JoinHostPort(o.mcm.Address, strconv.Itoa(int(o.mcm.Port)))
}

// serve starts the HTTP endpoints, which a replica must answer even while it is not the leader.
func (c *Controller) serve(ctx context.Context, failed func(error)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.options.listenAddress())
	if err != nil {
		return fmt.Errorf("serve on --address and --port: %w", err)
	}
	server := &http.Server{Handler: c.endpoints(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { failed(fmt.Errorf("serve HTTP: %w", server.Serve(listener))) }()
	return nil
}

func (c *Controller) endpoints() http.Handler {
	mux := http.NewServeMux()
	// Liveness does not depend on VCD or an API server, since restarting this process would not bring them back.
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.Handle("/readyz", &c.readiness)
	mux.Handle("/metrics", promhttp.Handler())
	mux.HandleFunc("/configz", c.options.serveFlags)

	if c.options.mcm.EnableProfiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	if c.options.mcm.EnableContentionProfiling {
		runtime.SetBlockProfileRate(1)
		runtime.SetMutexProfileFraction(1)
	}
	return mux
}

// serveFlags shows the value in force of every flag. No flag holds a secret.
func (o *Options) serveFlags(w http.ResponseWriter, _ *http.Request) {
	values := map[string]string{}
	for _, section := range o.flags.FlagSets {
		section.VisitAll(func(flag *pflag.Flag) { values[flag.Name] = flag.Value.String() })
	}
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(values) // This fails only if the client has gone.
}

// readiness answers /readyz. The zero value is not ready.
type readiness struct {
	mu    sync.Mutex
	ready bool
	state string
}

func (r *readiness) set(ready bool, state string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ready, r.state = ready, state
}

// standBy marks a replica that is not the leader as ready. Otherwise a rolling update would wait for ever for the new pod.
func (r *readiness) standBy(holder string) {
	r.set(true, "standing by; the Lease is held by "+holder)
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.mu.Lock()
	ready, state := r.ready, r.state
	r.mu.Unlock()

	if state == "" {
		state = "waiting for the Lease"
	}
	if !ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = fmt.Fprintln(w, state)
}
