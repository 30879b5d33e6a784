// Package pki makes the private certificate authorities of a sandbox, and their certificates.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Lifetime outlasts any sandbox.
const Lifetime = 365 * 24 * time.Hour

// Certificate is a certificate with its key.
type Certificate struct {
	CertPEM, KeyPEM []byte

	parsed *x509.Certificate
	key    *ecdsa.PrivateKey
}

// Files are the paths of a certificate and its key.
type Files struct{ Cert, Key string }

// NewCA returns a new authority.
func NewCA(name string) (*Certificate, error) {
	return issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
}

// IssueServer signs a certificate for a server with these addresses and DNS names.
func (c *Certificate) IssueServer(hosts ...string) (*Certificate, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: hosts[0]}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, c)
}

// IssueClient signs a certificate for a Kubernetes user in a group.
func (c *Certificate) IssueClient(user, group string) (*Certificate, error) {
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: []string{group}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, c)
}

// Write saves the certificate as base.crt and its key as base.key.
func (c *Certificate) Write(base string) (Files, error) {
	files := Files{Cert: base + ".crt", Key: base + ".key"}
	return files, errors.Join(os.WriteFile(files.Cert, c.CertPEM, 0o600), os.WriteFile(files.Key, c.KeyPEM, 0o600))
}

// issue makes a key and its certificate, which signs itself if there is no issuer.
func issue(template *x509.Certificate, issuer *Certificate) (*Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &Certificate{parsed: template, key: key}
	}
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(Lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	parsed, parseErr := x509.ParseCertificate(der)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return &Certificate{CertPEM: certPEM, KeyPEM: keyPEM, parsed: parsed, key: key}, errors.Join(parseErr, keyErr)
}
