package vcdsim

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Server is a simulator listening on loopback.
type Server struct {
	// URL is https://127.0.0.1:port.
	URL string
	// CAPEM is the private CA that signed the server's certificate.
	CAPEM []byte

	server *http.Server
	done   chan struct{}
}

// Serve serves HTTPS on a free port of 127.0.0.1, under a new private CA.
func (s *Simulator) Serve() (*Server, error) {
	certificate, caPEM, err := loopbackCertificate()
	if err != nil {
		return nil, fmt.Errorf("making the simulator's certificate: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the simulator: %w", err)
	}
	server := &Server{
		URL:   "https://" + listener.Addr().String(),
		CAPEM: caPEM,
		done:  make(chan struct{}),
		server: &http.Server{
			Handler:           s,
			ReadHeaderTimeout: time.Minute,
			// Clients that distrust the CA or hang up are part of the tests.
			ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		},
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	go func() {
		defer close(server.done)
		_ = server.server.Serve(tls.NewListener(listener, config))
	}()
	return server, nil
}

// Close stops listening and cuts all connections. The simulator carries on.
func (s *Server) Close() {
	_ = s.server.Close()
	<-s.done
}

func loopbackCertificate() (certificate tls.Certificate, caPEM []byte, err error) {
	ca, err := issueCertificate(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "VCD simulator CA"},
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	certificate, err = issueCertificate(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "VCD simulator"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}, &ca)
	return certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Certificate[0]}), err
}

// issueCertificate makes a key and its certificate, self-signed if there is no issuer.
func issueCertificate(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	parsed, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: parsed}, err
}
