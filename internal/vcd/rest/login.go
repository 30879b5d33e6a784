package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vmware/go-vcloud-director/v2/govcd"
	"github.com/vmware/go-vcloud-director/v2/types/v56"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/readcache"
)

// oldestAPIVersion is that of VCD 10.4.0, and the one that the SDK's types describe.
const oldestAPIVersion = "37.0"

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
}

// Login logs in, unless that has been done, and returns the user.
func (c *Client) Login(ctx context.Context) (User, error) {
	s, err := Retry(ctx, func() (*session, error) { return c.session(ctx) })
	if err != nil {
		return User{}, err
	}
	return s.user, nil
}

func (c *Client) session(ctx context.Context) (*session, error) {
	s, err := c.sessions.Get(ctx, c.factory.lifetime, struct{}{}, readcache.Forever, func(ctx context.Context) (*session, error) {
		if err := c.loginHold.check(); err != nil {
			return nil, err
		}
		s, err := c.login(ctx)
		c.loginHold.note(err)
		c.factory.options.Meter.Login(resultOf(err))
		return s, err
	})
	return s, Wrap(err, "log in to org %q at %s", c.credentials.Org, c.wire.origin.Host)
}

func (c *Client) login(ctx context.Context) (*session, error) {
	use, newest, err := c.APIVersions(ctx)
	if err != nil {
		return nil, err
	}

	// NewVCDClient is avoided: it reads the environment, and can panic over it.
	transport := &loginTransport{advice: c.credentials.advice(), ctx: ctx, wire: c.wire}
	vcd := &govcd.VCDClient{Client: govcd.Client{
		APIVersion: use,
		VCDHREF:    *c.wire.origin.JoinPath("api"),
		UserAgent:  c.factory.options.UserAgent,
		Http:       http.Client{Transport: transport},
	}}
	if err := c.authenticate(vcd); err != nil {
		return nil, transport.explain(err, c.wire.secrets)
	}
	if vcd.Client.VCDToken == "" {
		return nil, Errorf(ErrUnavailable, "the reply to the login holds no token; a proxy may have removed the header %s", govcd.BearerTokenHeader)
	}

	s := &session{sdk: &vcd.Client, features: Features{HidesExtraConfig: newest == oldestAPIVersion, SetsFirmware: use != oldestAPIVersion}}
	if s.user, err = c.currentUser(ctx, s); err != nil {
		return nil, err
	}
	c.wire.logger.Info("Logged in to VCD", "host", c.wire.origin.Host, "org", c.credentials.Org, "user", s.user.Name, "apiVersion", use)
	return s, nil
}

func (c *Client) authenticate(vcd *govcd.VCDClient) error {
	credentials := c.credentials
	if credentials.APIToken == "" {
		return vcd.Authenticate(credentials.Username, credentials.Password, credentials.Org)
	}
	granted, err := vcd.SetApiToken(credentials.Org, credentials.APIToken)
	if err == nil && granted.RefreshToken != "" && granted.RefreshToken != credentials.APIToken {
		// Carrying on would work until the next restart, and then strand the cluster.
		return Errorf(ErrUnauthenticated, "apiToken belongs to a service account, whose tokens work only once; use a user's API token")
	}
	return err
}

// advice names the credentials that a login sends.
func (c Credentials) advice() string {
	if c.APIToken == "" {
		return "check the Secret's org, username and password"
	}
	return "the Secret's apiToken was used and refused, and any password is ignored while it is set; " +
		"remove it, or check the org and give a current token that is a user's and not a service account's"
}

// tooOld is the error of a VCD that answers, but not in a version that will do.
type tooOld struct{ error }

func (e tooOld) Unwrap() error { return e.error }

// apiVersions returns the version to use, and the newest on offer. It uses the oldest that
// knows a VM's firmware, or else the oldest that will do.
func (c *Client) APIVersions(ctx context.Context) (use, newest string, err error) {
	anonymous := &session{sdk: &govcd.Client{UserAgent: c.factory.options.UserAgent}}
	body, err := c.sendAs(ctx, anonymous, Get("/api/versions"))
	if errors.Is(err, ErrUnauthenticated) {
		return "", "", Errorf(ErrUnavailable, "something in front of VCD demands a login of its own: %v", err)
	} else if err != nil {
		return "", "", err
	}
	offered, err := Decode[govcd.SupportedVersions](body, "SupportedVersions")
	if err != nil {
		return "", "", err
	}

	var usable []*version.Version
	for _, info := range offered.VersionInfos {
		v, err := version.ParseGeneric(info.Version)
		// Comparing the text leaves out previews, such as 39.0.0-alpha.
		if err == nil && v.String() == info.Version && v.AtLeast(version.MustParseGeneric(oldestAPIVersion)) {
			usable = append(usable, v)
		}
	}
	if len(usable) == 0 {
		return "", "", tooOld{Errorf(ErrInvalid, "this VCD does not offer API version %s or later; VCD 10.4 or later is needed", oldestAPIVersion)}
	}
	slices.SortFunc(usable, func(a, b *version.Version) int {
		order, _ := a.Compare(b.String())
		return order
	})
	if len(usable) > 1 && usable[0].LessThan(version.MustParseGeneric(FirmwareAPIVersion)) {
		usable = usable[1:]
	}
	return usable[0].String(), usable[len(usable)-1].String(), nil
}

func (c *Client) currentUser(ctx context.Context, s *session) (User, error) {
	body, err := c.sendAs(ctx, s, Get(currentSessionPath))
	if errors.Is(err, ErrUnauthenticated) {
		// The credentials were accepted a moment ago, so they must not be put on hold.
		return User{}, Errorf(ErrUnavailable, "VCD does not know the login that it has just granted: %v", err)
	} else if err != nil {
		return User{}, err
	}
	return userOf(body)
}

func userOf(body []byte) (User, error) {
	var info types.CurrentSessionInfo
	if json.Unmarshal(body, &info) != nil || info.User.Name == "" {
		return User{}, Errorf(ErrUnavailable, "expected a session from VCD, but got %s", Excerpt(body))
	}
	return User{ID: UUIDOf(info.User.ID), Name: info.User.Name}, nil
}

// loginTransport binds the SDK's login to a context and to the configured
// host. It keeps the last failure, which the SDK flattens to text or, for any
// status but 401, takes for success.
type loginTransport struct {
	ctx  context.Context
	wire *wire
	// advice says which credentials to check if VCD refuses them.
	advice  string
	failure error
}

func (t *loginTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	answer, err := t.wire.exchange(req.WithContext(t.ctx))
	if err == nil {
		return &http.Response{StatusCode: answer.status, Header: answer.header, Body: io.NopCloser(bytes.NewReader(answer.body)), Request: req}, nil
	}

	t.failure = err
	refused := errors.Is(err, ErrUnauthenticated) || errors.Is(err, ErrForbidden) || errors.Is(err, ErrRejected)
	switch {
	case refused && req.Method == http.MethodPost: // the request that carries the credentials
		t.failure = Errorf(ErrUnauthenticated, "Authentication failed: %v; %s", err, t.advice)
	case refused:
		t.failure = Errorf(ErrUnavailable, "%v", err)
	}
	return nil, err
}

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

// loginHolds space out logins that VCD refuses. An org can lock an account,
// which other clusters may share, after a few failures in a row.
var loginHolds = [...]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute}

// loginHold needs no lock, since only one login per client runs at a time.
type loginHold struct {
	refusals int
	until    time.Time
	reason   error
}

func (h *loginHold) check() error {
	if time.Now().Before(h.until) {
		return Errorf(ErrUnauthenticated, "%v; to keep the account from being locked, it is not tried again before %s unless the credentials change",
			h.reason, h.until.UTC().Format(time.RFC3339))
	}
	return nil
}

func (h *loginHold) note(err error) {
	switch {
	case err == nil:
		*h = loginHold{}
	case errors.Is(err, ErrUnauthenticated):
		h.until, h.reason = time.Now().Add(loginHolds[min(h.refusals, len(loginHolds)-1)]), err
		h.refusals++
	}
}

// firmwareAPIVersion is that of VCD 10.4.1, the first to show and set a VM's firmware.
const FirmwareAPIVersion = "37.1"

// Features says what the VCD behind a login can do.
type Features struct {
	// HidesExtraConfig is true of VCD 10.4.0, which stores ExtraConfig but does not report it.
	HidesExtraConfig bool
	// SetsFirmware is true if the API version in use can show and set a VM's firmware.
	SetsFirmware bool
}

// Features logs in, unless that has been done, and returns what VCD can do. It does not retry.
func (c *Client) Features(ctx context.Context) (Features, error) {
	s, err := c.session(ctx)
	if err != nil {
		return Features{}, err
	}
	return s.features, nil
}
