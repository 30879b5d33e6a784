package servingcert

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	kubeletUserPrefix = "system:node:"
	kubeletGroup      = "system:nodes"
	// The API server adds this group to every user that it knows.
	authenticatedGroup = "system:authenticated"

	minRSABits   = 2048
	minECDSABits = 256

	// RFC 5280 tells the kinds of subject alternative name apart by these tags.
	dnsNameTag   = 2
	ipAddressTag = 7
)

var subjectAltNameOID = asn1.ObjectIdentifier{2, 5, 29, 17}

// checkServingRequest fails unless the request is exactly what the kubelet of that Node would send.
// It returns the addresses that the request asks for, which only VCD can confirm.
// Its errors cut short what they quote, since the requester has chosen that text.
func checkServingRequest(spec certificatesv1.CertificateSigningRequestSpec, node string) ([]netip.Addr, error) {
	kubelet := kubeletUserPrefix + node
	if spec.Username != kubelet {
		return nil, fmt.Errorf("its requester is %.100q, not %s", spec.Username, kubelet)
	}
	groups := sets.New(spec.Groups...).Delete(authenticatedGroup)
	if !groups.Equal(sets.New(kubeletGroup)) {
		return nil, fmt.Errorf("its requester is in the groups %.200s, but a kubelet is only in %s", fmt.Sprintf("%q", sets.List(groups)), kubeletGroup)
	}
	// A kubelet adds key encipherment if its key is RSA.
	usages := sets.New(spec.Usages...).Delete(certificatesv1.UsageKeyEncipherment)
	if !usages.Equal(sets.New(certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth)) {
		return nil, fmt.Errorf("it asks for the usages %q, but a kubelet asks for digital signature and server auth, and perhaps key encipherment", spec.Usages)
	}

	request, err := parseCSR(spec.Request)
	if err != nil {
		return nil, fmt.Errorf("it cannot be read: %w", err)
	}
	if err := request.CheckSignature(); err != nil {
		return nil, fmt.Errorf("its signature is not valid: %w", err)
	}
	if !hasStrongKey(request) {
		return nil, fmt.Errorf("its key is too weak; use RSA with %d bits, ECDSA with %d bits, or Ed25519", minRSABits, minECDSABits)
	}

	subject := request.Subject
	namesKubelet := subject.CommonName == kubelet && slices.Equal(subject.Organization, []string{kubeletGroup})
	hasFurtherNames := len(subject.Names) > 2
	if !namesKubelet || hasFurtherNames {
		return nil, fmt.Errorf("its subject is %.200q, but must hold only CN=%s and O=%s", subject, kubelet, kubeletGroup)
	}
	return checkAltNames(request, node)
}

func parseCSR(text []byte) (*x509.CertificateRequest, error) {
	block, rest := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, errors.New("there is no PEM block of the type CERTIFICATE REQUEST")
	}
	if len(bytes.TrimSpace(rest)) > 0 {
		return nil, errors.New("there is more after the first PEM block")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}

func hasStrongKey(request *x509.CertificateRequest) bool {
	switch key := request.PublicKey.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey:
		return key.Params().BitSize >= minECDSABits
	case ed25519.PublicKey:
		return true
	default:
		return false
	}
}

// checkAltNames reads the names from the raw extension. Go's parser skips the kinds of name that it
// does not know, and a signer that copies the extension would still put them into the certificate.
func checkAltNames(request *x509.CertificateRequest, node string) ([]netip.Addr, error) {
	var names []asn1.RawValue
	for _, extension := range request.Extensions { // The parser has refused an extension that comes twice.
		if !extension.Id.Equal(subjectAltNameOID) {
			return nil, fmt.Errorf("it asks for the extension %.100s, but a kubelet asks only for subject alternative names", extension.Id)
		}
		if rest, err := asn1.Unmarshal(extension.Value, &names); err != nil || len(rest) > 0 {
			return nil, errors.New("its subject alternative names cannot be read")
		}
	}
	if len(names) == 0 {
		return nil, errors.New("it asks for no DNS name and no IP address")
	}

	var addresses []netip.Addr
	for _, name := range names {
		isPlain := name.Class == asn1.ClassContextSpecific && !name.IsCompound
		switch {
		case isPlain && name.Tag == dnsNameTag:
			if string(name.Bytes) != node {
				return nil, fmt.Errorf("it asks for the DNS name %.100q, but the VM's only name is %s", name.Bytes, node)
			}
		case isPlain && name.Tag == ipAddressTag:
			address, _ := netip.AddrFromSlice(name.Bytes) // The parser has checked the length.
			addresses = append(addresses, address.Unmap())
		default:
			return nil, errors.New("it asks for a name that is neither a DNS name nor an IP address, such as a URI or an email address")
		}
	}
	return addresses, nil
}
