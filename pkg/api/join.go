package api

import (
	"errors"
	"net"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// JoinMethod is the way in which the provider joins a node to the cluster.
type JoinMethod string

// JoinKubeadm installs what a node needs, and runs kubeadm join.
const JoinKubeadm JoinMethod = "kubeadm"

// OS is an operating system on which the provider can install a node.
type OS string

// These are the operating systems that the installer knows.
const (
	OSUbuntu  OS = "ubuntu"
	OSDebian  OS = "debian"
	OSFlatcar OS = "flatcar"
)

// Join is the key join of a providerSpec. An empty field leaves the choice to the cluster or the template.
type Join struct {
	Method JoinMethod
	// Endpoint is the host and port at which nodes reach the API server.
	Endpoint string
	// Version is the kubelet's version, such as v1.34.3.
	Version string
	// Mirror is a URL without a final slash. A file at https://HOST/PATH is fetched from Mirror/HOST/PATH.
	Mirror string
	// MirrorCABundle holds the PEM certificates against which downloads are verified.
	MirrorCABundle string
	// OS is what the template runs, if VCD does not know or is wrong.
	OS OS
	// ExternalCloudProvider makes the kubelet wait for a cloud controller.
	ExternalCloudProvider bool
}

func (j *Join) reader() reader {
	method := oneOf(&j.Method, JoinKubeadm)
	return object([]key{
		{name: "method", required: true, hint: "how a node joins: kubeadm", read: method},
		{name: "endpoint", otherToolsWord: "server", read: scalar(&j.Endpoint, parseEndpoint)},
		{name: "version", read: scalar(&j.Version, parseKubernetesVersion)},
		{name: "mirror", read: sensitive(&j.Mirror, parseMirror)},
		{name: "mirrorCABundle", otherToolsWord: "cabundle", read: sensitive(&j.MirrorCABundle, parseCABundle)},
		{name: "os", read: oneOf(&j.OS, OSUbuntu, OSDebian, OSFlatcar)},
		{name: "externalCloudProvider", otherToolsWord: "cloud", read: boolean(&j.ExternalCloudProvider)},
	}).orShortForm(method)
}

// parseEndpoint returns the host and port of an API server. It takes them as kubeadm join prints them, or as the URL in a kubeconfig.
func parseEndpoint(text string) (string, error) {
	u, err := parseURL(text, "https")
	if err != nil || u.Scheme != "https" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return "", errors.New("must be the API server's host and port, such as api.example.com:6443")
	}
	if u.Port() == "" {
		// kubeadm would assume 6443 and a browser 443, so either guess could be wrong.
		return "", errors.New("needs a port, as in " + net.JoinHostPort(u.Hostname(), "6443"))
	}
	return strings.ToLower(u.Host), nil
}

// parseKubernetesVersion demands the patch number for two reasons: downloads are named by it, and YAML
// would turn a version without it, such as 1.30, into the number 1.3.
func parseKubernetesVersion(text string) (string, error) {
	parsed, err := version.ParseSemantic(strings.ToLower(text))
	if err != nil {
		return "", errors.New("must be a whole Kubernetes version, such as v1.34.3")
	}
	return "v" + parsed.WithBuildMetadata("").String(), nil
}

func parseMirror(text string) (string, error) {
	u, err := parseURL(text, "https")
	if err != nil || !slices.Contains([]string{"http", "https"}, u.Scheme) || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("must be an http or https address such as https://mirror.example.com/files, with any password percent-encoded")
	}
	return strings.TrimRight(u.String(), "/"), nil
}
