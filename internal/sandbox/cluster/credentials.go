package cluster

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
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/sandbox/loopback"
)

// lifetime outlasts any sandbox.
const lifetime = 365 * 24 * time.Hour

// credentials are what one API server needs on disk, and what its administrator needs to reach it.
type credentials struct {
	// The key signs ServiceAccount tokens too.
	certFile, keyFile, tokenFile string

	certPEM    []byte
	adminToken string
}

// writeCredentials makes new ones in dir. Left to itself, kube-apiserver would spend up to a second
// on RSA keys.
func writeCredentials(dir string) (credentials, error) {
	certPEM, keyPEM, err := selfSigned()
	if err != nil {
		return credentials{}, err
	}
	c := credentials{
		certFile:   filepath.Join(dir, "tls.crt"),
		keyFile:    filepath.Join(dir, "tls.key"),
		tokenFile:  filepath.Join(dir, "tokens.csv"),
		certPEM:    certPEM,
		adminToken: rand.Text(),
	}
	return c, errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(c.certFile, certPEM, 0o600),
		os.WriteFile(c.keyFile, keyPEM, 0o600),
		os.WriteFile(c.tokenFile, []byte(c.adminToken+",admin,admin,system:masters\n"), 0o600),
	)
}

func selfSigned() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sandbox"},
		IPAddresses:           []net.IP{net.ParseIP(loopback.Host)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), keyPEM, err
}
