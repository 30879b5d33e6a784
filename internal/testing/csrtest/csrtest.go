// Package csrtest makes the certificate signing requests of kubelets, for tests.
package csrtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"

	"github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
)

// Request is a request before it is signed, so that a test can change any part of it.
type Request struct {
	Spec certificatesv1.CertificateSigningRequestSpec
	X509 x509.CertificateRequest
	Key  crypto.Signer
}

// Serving returns what the kubelet of a Node sends to get its serving certificate.
func Serving(node string, addresses ...string) *Request {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	gomega.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred())
	r := &Request{
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: certificatesv1.KubeletServingSignerName,
			Username:   "system:node:" + node,
			Groups:     []string{"system:nodes", "system:authenticated"},
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		},
		X509: x509.CertificateRequest{
			Subject:  pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
			DNSNames: []string{node},
		},
		Key: key,
	}
	for _, address := range addresses {
		r.X509.IPAddresses = append(r.X509.IPAddresses, net.ParseIP(address))
	}
	return r
}

// Sign returns the request as an object of that name.
func (r *Request) Sign(name string) *certificatesv1.CertificateSigningRequest {
	der, err := x509.CreateCertificateRequest(rand.Reader, &r.X509, r.Key)
	gomega.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred())
	csr := &certificatesv1.CertificateSigningRequest{Spec: r.Spec}
	csr.Name = name
	csr.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	return csr
}
