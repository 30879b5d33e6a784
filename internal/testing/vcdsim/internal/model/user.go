package model

import (
	"crypto/rand"
	"maps"
	"time"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/query"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// The lockout is an org setting (VCD 9.1 schema, OrgPasswordPolicySettingsType).
const (
	lockoutFailures = 5
	lockoutTime     = 10 * time.Minute
)

// User is a user of the tenant's org.
type User struct {
	ID, Name, Password string
	Admin              bool
	failures           int
	lockedUntil        time.Time
}

// Sees reports whether u may see what belongs to owner. Things without an owner
// are visible to all.
func (u *User) Sees(owner *User) bool {
	return u.Admin || owner == nil || owner == u
}

// SeesRow is Sees for the query service's copy of an object.
func (u *User) SeesRow(row *query.Row) bool {
	return u.Admin || row.OwnerID == "" || row.OwnerID == u.ID
}

// CheckPassword reports whether the user may log in with the password. Too many failures in a row lock the user out.
func (u *User) CheckPassword(password string) bool {
	if time.Now().Before(u.lockedUntil) {
		return false
	}
	if password == u.Password {
		u.failures = 0
		return true
	}
	u.failures++
	if u.failures == lockoutFailures {
		u.failures, u.lockedUntil = 0, time.Now().Add(lockoutTime)
	}
	return false
}

func (u *User) Ref() xmldoc.Ref {
	return xmldoc.Ref{Path: "/api/admin/user/" + u.ID, Name: u.Name, URN: "urn:vcloud:user:" + u.ID}
}

// Session is one login.
type Session struct {
	ID, Token string
	User      *User
	expires   time.Time
	// Login is the user name as the client spelt it, without the org.
	Login string
}

// OpenSession logs a user in.
func (w *World) OpenSession(u *User) *Session {
	maps.DeleteFunc(w.Sessions, func(_ string, old *Session) bool { return time.Now().After(old.expires) })
	// go-vcloud-director takes only tokens of over 32 characters for bearer tokens.
	token := rand.Text() + rand.Text()
	w.Sessions[token] = &Session{ID: w.NewID(), Token: token, User: u, expires: time.Now().Add(w.SessionIdleTimeout)}
	w.Stats.Logins++
	return w.Sessions[token]
}

// ResumeSession returns the session of a token and restarts its idle timeout. It returns nil for an unknown or expired one.
func (w *World) ResumeSession(token string) *Session {
	session := w.Sessions[token]
	if session == nil || time.Now().After(session.expires) {
		return nil
	}
	session.expires = time.Now().Add(w.SessionIdleTimeout)
	return session
}
