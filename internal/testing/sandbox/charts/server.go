package charts

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
)

// Options says what a Server demands of its clients.
type Options struct {
	// Username and Password, if either is set, must come with every request as basic authentication.
	Username, Password string
	TLS                bool
}

// Server offers every version of every chart, both as a chart repository and as an OCI registry.
type Server struct {
	// RepositoryURL is the chart repository, where index.yaml lies.
	RepositoryURL string
	// RegistryURL is the read-only registry, as oci://host:port/charts.
	RegistryURL string
	// CAPEM verifies the server's certificate. It is empty without TLS.
	CAPEM string

	options   Options
	documents documents
	http      *httptest.Server
	requests  atomic.Int64
	down      atomic.Bool
}

// Serve starts a Server on a free loopback port. It runs until Close.
func Serve(o Options) (*Server, error) {
	published, err := publish()
	if err != nil {
		return nil, err
	}
	s := &Server{options: o, documents: published}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.ErrorLog = log.New(io.Discard, "", 0) // Clients without the CA are expected.
	if o.TLS {
		s.http.StartTLS()
		s.CAPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.http.Certificate().Raw}))
	} else {
		s.http.Start()
	}
	s.RepositoryURL = s.http.URL
	s.RegistryURL = "oci://" + s.http.Listener.Addr().String() + "/" + registryFolder
	return s, nil
}

// Requests counts all requests so far, refused ones included.
func (s *Server) Requests() int { return int(s.requests.Load()) }

// SetDown makes the server answer every request with 503, or work again.
func (s *Server) SetDown(down bool) { s.down.Store(down) }

// Close stops the server.
func (s *Server) Close() { s.http.Close() }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	found, exists := s.documents[r.URL.Path]
	switch {
	case s.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case !s.admits(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", found.mediaType)
		w.Header().Set("Content-Length", strconv.Itoa(len(found.body)))
		w.Header().Set("Docker-Content-Digest", found.digest())
		_, _ = w.Write(found.body)
	}
}

func (s *Server) admits(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	open := s.options.Username == "" && s.options.Password == ""
	return open || (username == s.options.Username && password == s.options.Password)
}
