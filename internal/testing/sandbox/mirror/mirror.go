// Package mirror serves the programs of a node under the paths of their makers' download sites, as
// a mirror at a site without internet does. A test can see its requests and make it misbehave.
package mirror

import (
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Request is a download, and the status that the mirror answered with.
type Request struct {
	Path   string
	Status int
}

// Mirror is an HTTP handler.
type Mirror struct {
	// URL and TLSURL are where clients find it, and CAPEM is the private CA behind the latter.
	// Whoever serves the mirror sets them.
	URL, TLSURL string
	CAPEM       []byte

	downloads []*download

	mu        sync.Mutex
	requests  []Request
	failures  int
	corrupted []string
}

// New returns a mirror of the programs in a guest's root folder. It serves Kubernetes only in the
// version given, such as v1.34.3, and the other programs under any version.
func New(root fs.FS, kubernetesVersion string) *Mirror {
	return &Mirror{downloads: downloads(root, kubernetesVersion)}
}

// Requests returns those since the last Reset, oldest first.
func (m *Mirror) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// FailNext answers that many requests with 503.
func (m *Mirror) FailNext(count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failures = count
}

// Corrupt changes the first byte of each file whose path ends with suffix, such as "/kubelet".
// The file's checksum stays that of the intact file.
func (m *Mirror) Corrupt(suffix string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.corrupted = append(m.corrupted, suffix)
}

// Reset ends all misbehaviour, and forgets the requests so far.
func (m *Mirror) Reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests, m.failures, m.corrupted = nil, 0, nil
}

func (m *Mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, body := m.reply(r.URL.Path)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:gosec // It is served as a download, not as a page. The client may have gone.
}

func (m *Mirror) reply(path string) (status int, body []byte) {
	body, err := m.read(path)

	m.mu.Lock()
	defer m.mu.Unlock()
	status = http.StatusOK
	switch {
	case m.failures > 0:
		m.failures--
		status, body = http.StatusServiceUnavailable, nil
	case errors.Is(err, fs.ErrNotExist):
		status, body = http.StatusNotFound, nil
	case err != nil:
		status, body = http.StatusInternalServerError, []byte(err.Error())
	case slices.ContainsFunc(m.corrupted, func(suffix string) bool { return strings.HasSuffix(path, suffix) }):
		body = slices.Clone(body)
		body[0]++
	}
	m.requests = append(m.requests, Request{Path: path, Status: status})
	return status, body
}
