package api

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// parseAddress reduces any address of a VCD, from a bare host name to a deep
// link into the tenant portal, to its origin and the org that it names, if any.
func parseAddress(text string) (origin, org string, err error) {
	u, err := parseURL(strings.Trim(text, "<>"), "https")
	switch {
	case err != nil:
		return "", "", errors.New("must be an address such as https://vcd.example.com")
	case u.Scheme != "https":
		return "", "", errors.New("must begin with https://, since credentials are sent to it")
	case u.User != nil:
		return "", "", errors.New("must not hold a user or password; use the keys username and password")
	}
	return "https://" + strings.TrimSuffix(strings.ToLower(u.Host), ":443"), orgInPortalURL(u), nil
}

// orgInPortalURL returns the org that a link into the tenant portal names, or "". Such a link
// is /tenant/ORG/..., or /login?service=tenant:ORG while the user is logged out.
func orgInPortalURL(u *url.URL) string {
	if rest, ok := strings.CutPrefix(u.Path, "/tenant/"); ok {
		org, _, _ := strings.Cut(rest, "/")
		return org
	}
	if org, ok := strings.CutPrefix(u.Query().Get("service"), "tenant:"); ok {
		return org
	}
	return ""
}

// parseProxy returns the URL of a proxy. An address without a scheme is taken for HTTP.
func parseProxy(text string) (string, error) {
	u, err := parseURL(text, "http")
	if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme) {
		return "", errors.New("must be an http, https or socks5 address such as http://proxy.example.com:3128, with any password percent-encoded")
	}
	return u.String(), nil
}

// parseURL parses an address that may lack its scheme. It does not pass on the error of url.Parse,
// which quotes the address and so any password in it.
func parseURL(text, defaultScheme string) (*url.URL, error) {
	if beforeQuery, _, _ := strings.Cut(text, "?"); !strings.Contains(beforeQuery, "://") {
		text = defaultScheme + "://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.HasSuffix(u.Host, ":") {
		return nil, errors.New("not an address")
	}
	return u, nil
}
