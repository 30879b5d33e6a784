package vcdsim

import (
	"crypto/rand"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// The lockout is an org setting (VCD 9.1 schema, OrgPasswordPolicySettingsType).
const (
	lockoutFailures = 5
	lockoutTime     = 10 * time.Minute
)

type user struct {
	id, name, password string
	admin              bool
	failures           int
	lockedUntil        time.Time
}

// sees reports whether u may see what belongs to owner. Things without an owner
// are visible to all.
func (u *user) sees(owner *user) bool {
	return u.admin || owner == nil || owner == u
}

// admits checks a password and counts the failures in a row.
func (u *user) admits(password string) bool {
	if time.Now().Before(u.lockedUntil) {
		return false
	}
	if password == u.password {
		u.failures = 0
		return true
	}
	if u.failures++; u.failures == lockoutFailures {
		u.failures, u.lockedUntil = 0, time.Now().Add(lockoutTime)
	}
	return false
}

func (u *user) ref() ref {
	return ref{path: "/api/admin/user/" + u.id, name: u.name, urn: "urn:vcloud:user:" + u.id}
}

type session struct {
	id, token string
	user      *user
	expires   time.Time
	// login is the user name as the client spelt it, without the org.
	login string
}

// ExpireSessions ends every login.
func (s *Simulator) ExpireSessions() {
	s.mu.Lock()
	defer s.unlock()
	clear(s.sessions)
}

// SetPassword changes a user's password. Logins and a lockout stay as they are.
// An unknown name adds a user who sees only the vApps that it makes.
func (s *Simulator) SetPassword(name, password string) {
	s.mu.Lock()
	defer s.unlock()
	name = strings.ToLower(name)
	if s.users[name] == nil {
		s.users[name] = &user{id: s.newID(), name: name}
	}
	s.users[name].password = password
}

func (s *Simulator) openSession(u *user) *session {
	maps.DeleteFunc(s.sessions, func(_ string, old *session) bool { return time.Now().After(old.expires) })
	// go-vcloud-director takes only tokens of over 32 characters for bearer tokens.
	token := rand.Text() + rand.Text()
	s.sessions[token] = &session{id: s.newID(), token: token, user: u, expires: time.Now().Add(s.config.SessionIdleTimeout)}
	s.stats.Logins++
	return s.sessions[token]
}

func (s *Simulator) authenticate(c *call) bool {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	found := s.sessions[token]
	if !strings.EqualFold(scheme, "bearer") || found == nil || time.Now().After(found.expires) {
		return false
	}
	found.expires = time.Now().Add(s.config.SessionIdleTimeout)
	c.session = found
	return true
}

func (c *call) login() string {
	if c.session == nil {
		return ""
	}
	return c.session.login
}

// unauthenticated has no body under /api (vmware/terraform-provider-vcd#482)
// and JSON under /cloudapi (vmware/terraform-provider-vcd#1298).
func (c *call) unauthenticated() reply {
	if c.speaksJSON() {
		return c.refuse(badRequest("This operation is denied.").as(http.StatusUnauthorized, "NOT_AUTHENTICATED"))
	}
	return newReply(http.StatusUnauthorized, "", nil)
}

func (s *Simulator) logIn(c *call) (reply, *refusal) {
	login, password, _ := c.BasicAuth()
	name, inOrg := strings.CutSuffix(strings.ToLower(login), "@"+Org)
	u := s.users[name]
	if !inOrg || u == nil || !u.admits(password) {
		s.stats.FailedLogins++
		return newReply(http.StatusUnauthorized, "", nil), nil
	}
	c.session = s.openSession(u)
	c.session.login, _, _ = strings.Cut(login, "@")
	answer, _ := s.getSession(c)
	answer.header.Set("X-VMWARE-VCLOUD-ACCESS-TOKEN", c.session.token)
	answer.header.Set("X-VMWARE-VCLOUD-TOKEN-TYPE", "Bearer")
	return answer, nil
}

func (s *Simulator) logOut(c *call) (reply, *refusal) {
	delete(s.sessions, c.session.token)
	return newReply(http.StatusNoContent, "", nil), nil
}

func (s *Simulator) getSession(c *call) (reply, *refusal) {
	named := func(r ref) map[string]string { return map[string]string{"name": r.name, "id": r.urn} }
	role := "vApp Author"
	if c.session.user.admin {
		role = "Organization Administrator"
	}
	return jsonReply(http.StatusOK, map[string]any{
		"id":                        "urn:vcloud:session:" + c.session.id,
		"user":                      named(c.session.user.ref()),
		"org":                       named(s.org.ref()),
		"operatingOrg":              named(s.org.ref()),
		"roles":                     []string{role},
		"roleRefs":                  []map[string]string{{"name": role, "id": "urn:vcloud:role:" + c.session.user.id}},
		"sessionIdleTimeoutMinutes": int(s.config.SessionIdleTimeout.Minutes()),
	}), nil
}

// tokenReply is the answer of RFC 6749, section 5.1.
type tokenReply struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	// ExpiresIn says nothing about the idle timeout.
	ExpiresIn    int     `json:"expires_in"`
	RefreshToken *string `json:"refresh_token"`
}

// exchangeToken trades an API token for a login. A service account's token
// works once (SetServiceAccountApiToken in go-vcloud-director).
func (s *Simulator) exchangeToken(c *call) (reply, *refusal) {
	media, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type"))
	form, err := url.ParseQuery(string(c.body))
	if err != nil || media != "application/x-www-form-urlencoded" || form.Get("grant_type") != "refresh_token" {
		return reply{}, invalid("Expected a form with grant_type=refresh_token.")
	}
	token := form.Get("refresh_token")
	if !strings.EqualFold(c.target, Org) || (token != APIToken && token != s.serviceToken) {
		s.stats.FailedLogins++
		return jsonReply(http.StatusBadRequest, map[string]string{"error": "invalid_grant", "error_description": "Invalid refresh token"}), nil
	}
	answer := tokenReply{AccessToken: s.openSession(s.users[User]).token, TokenType: "Bearer", ExpiresIn: 30 * 24 * 60 * 60}
	if token == s.serviceToken {
		s.serviceToken = rand.Text()
		answer.RefreshToken = &s.serviceToken
	}
	return jsonReply(http.StatusOK, answer), nil
}
