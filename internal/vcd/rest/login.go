package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/vmware/go-vcloud-director/v2/govcd"
	"github.com/vmware/go-vcloud-director/v2/types/v56"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
)

const currentSessionPath = "/cloudapi/1.0.0/sessions/current"

// User is who VCD takes a login to be.
type User struct {
	ID   string
	Name string
}

// session is one login. It never changes, so requests read it without a lock.
type session struct {
	sdk      *govcd.Client
	user     User
	features Features
	// newest is the newest API version that VCD offers.
	newest string
}

// Login logs in, unless that has been done, and returns the user.
func (c *Client) Login(ctx context.Context) (User, error) {
	s, err := Retry(ctx, func() (*session, error) { return c.session(ctx) })
	if err != nil {
		return User{}, err
	}
	return s.user, nil
}

// session returns the current login, and logs in if there is none.
func (c *Client) session(ctx context.Context) (*session, error) {
	s, err := c.sessions.Get(ctx, c.factory.lifetime, struct{}{}, readcache.Forever, func(ctx context.Context) (*session, error) {
		if err := c.loginBackoff.check(); err != nil {
			return nil, err
		}
		s, err := c.login(ctx)
		c.loginBackoff.record(err)
		c.factory.options.Meter.Login(resultOf(err))
		return s, err
	})
	return s, Wrap(err, "log in to org %q at %s", c.credentials.Org, c.conn.origin.Host)
}

func (c *Client) login(ctx context.Context) (*session, error) {
	used, newest, err := c.APIVersions(ctx)
	if err != nil {
		return nil, err
	}

	// govcd.NewVCDClient is not used, because it reads environment variables and panics at some of their values.
	transport := &loginTransport{advice: c.credentials.advice(), ctx: ctx, conn: c.conn}
	vcd := &govcd.VCDClient{Client: govcd.Client{
		APIVersion: used,
		VCDHREF:    *c.conn.origin.JoinPath("api"),
		UserAgent:  c.factory.options.UserAgent,
		Http:       http.Client{Transport: transport},
	}}
	if err := c.authenticate(vcd); err != nil {
		return nil, transport.explain(err, c.conn.secrets)
	}
	if vcd.Client.VCDToken == "" {
		return nil, Errorf(ErrUnavailable, "the reply to the login holds no token; a proxy may have removed the header %s", govcd.BearerTokenHeader)
	}

	s := &session{sdk: &vcd.Client, newest: newest, features: Features{HidesExtraConfig: newest == oldestAPIVersion, SetsFirmware: used != oldestAPIVersion}}
	if s.user, err = c.currentUser(ctx, s); err != nil {
		return nil, err
	}
	c.conn.logger.Info("Logged in to VCD", "host", c.conn.origin.Host, "org", c.credentials.Org, "user", s.user.Name, "apiVersion", used)
	return s, nil
}

func (c *Client) authenticate(vcd *govcd.VCDClient) error {
	credentials := c.credentials
	if credentials.APIToken == "" {
		return vcd.Authenticate(credentials.Username, credentials.Password, credentials.Org)
	}
	granted, err := vcd.SetApiToken(credentials.Org, credentials.APIToken)
	if err != nil {
		return err
	}
	if granted.RefreshToken != "" && granted.RefreshToken != credentials.APIToken {
		// VCD has replaced the token, and the Secret holds the used one. No login would work after the next restart.
		return Errorf(ErrUnauthenticated, "apiToken belongs to a service account, whose tokens work only once; use a user's API token")
	}
	return nil
}

// advice says what to check when VCD refuses the credentials.
func (c Credentials) advice() string {
	if c.APIToken == "" && c.Password != strings.TrimSpace(c.Password) {
		return "the password begins or ends with a space, which was sent as part of it; remove that, or check the Secret's org, username and password"
	}
	if c.APIToken == "" {
		return "check the Secret's org, username and password"
	}
	return "the Secret's apiToken was used and refused, and any password is ignored while it is set; " +
		"remove it, or check the org and give a current token that is a user's and not a service account's"
}

func (c *Client) currentUser(ctx context.Context, s *session) (User, error) {
	response, err := c.sendAs(ctx, s, Get(currentSessionPath))
	if errors.Is(err, ErrUnauthenticated) {
		// The credentials were accepted a moment ago, so this must not count as a refusal of them.
		return User{}, Errorf(ErrUnavailable, "VCD does not know the login that it has just granted: %v", err)
	} else if err != nil {
		return User{}, err
	}
	return userOf(response.body)
}

func userOf(body []byte) (User, error) {
	var info types.CurrentSessionInfo
	if json.Unmarshal(body, &info) != nil || info.User.Name == "" {
		return User{}, Errorf(ErrUnavailable, "expected a session from VCD, but got %s", Excerpt(body))
	}
	return User{ID: UUIDOf(info.User.ID), Name: info.User.Name}, nil
}

// loginTransport carries the requests of the SDK's login, with our context and over our connection.
//
// It keeps the last failure, because the SDK loses it: the SDK turns errors into
// plain text, and takes any status but 401 for a success.
type loginTransport struct {
	ctx  context.Context
	conn *connection
	// advice says which credentials to check if VCD refuses them.
	advice  string
	failure error
}

func (t *loginTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.conn.exchange(req.WithContext(t.ctx))
	if err == nil {
		return &http.Response{StatusCode: response.status, Header: response.header, Body: io.NopCloser(bytes.NewReader(response.body)), Request: req}, nil
	}

	t.failure = err
	refused := errors.Is(err, ErrUnauthenticated) || errors.Is(err, ErrForbidden) || errors.Is(err, ErrRejected)
	switch {
	case refused && req.Method == http.MethodPost: // Only the POST carries the credentials.
		t.failure = Errorf(ErrUnauthenticated, "Authentication failed: %v; %s", err, t.advice)
	case refused:
		t.failure = Errorf(ErrUnavailable, "%v", err)
	}
	return nil, err
}

// explain returns the real reason behind an error of the SDK's login.
func (t *loginTransport) explain(err error, secrets []string) error {
	switch {
	case t.failure != nil:
		return t.failure
	case errors.Is(err, ErrUnauthenticated):
		return err
	}
	// What follows the first line may be a dump of the reply.
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return Errorf(ErrUnavailable, "unexpected reply to the login: %s", Scrub(reason, secrets...))
}

// loginDelays are the times to wait after the first, second and any later refusal of a login.
// An org can lock an account after a few failures in a row, and other clusters may use the same account.
var loginDelays = [...]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute}

// loginBackoff keeps a client from logging in again too soon after a refusal.
// It needs no lock, since a client runs one login at a time.
type loginBackoff struct {
	refusals int
	until    time.Time
	reason   error
}

func (b *loginBackoff) check() error {
	if time.Now().Before(b.until) {
		return Errorf(ErrUnauthenticated, "%v; to keep the account from being locked, it is not tried again before %s unless the credentials change",
			b.reason, b.until.UTC().Format(time.RFC3339))
	}
	return nil
}

func (b *loginBackoff) record(err error) {
	switch {
	case err == nil:
		*b = loginBackoff{}
	case errors.Is(err, ErrUnauthenticated):
		delay := loginDelays[min(b.refusals, len(loginDelays)-1)]
		b.until, b.reason = time.Now().Add(delay), err
		b.refusals++
	}
}
