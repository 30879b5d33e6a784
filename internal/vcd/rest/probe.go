package rest

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// Reach checks that VCD answers a request that needs no login, and does not retry.
func (c *Client) Reach(ctx context.Context) error {
	_, _, err := c.APIVersions(ctx)
	if errors.As(err, &tooOldError{}) {
		return nil // VCD has answered. The login will report its age.
	}
	return err
}

// Rights returns the names of the user's rights. Most users are not allowed to read them.
func (c *Client) Rights(ctx context.Context) ([]string, error) {
	return Retry(ctx, func() (names []string, _ error) {
		body, err := c.Send(ctx, Get(currentSessionPath))
		if err != nil {
			return nil, err
		}
		var info types.CurrentSessionInfo
		if json.Unmarshal(body, &info) != nil || len(info.RoleRefs) == 0 {
			return nil, Errorf(ErrForbidden, "VCD does not name the user's roles")
		}
		for _, role := range info.RoleRefs {
			rights, err := Values[types.Right](ctx, c, Get("/cloudapi/1.0.0/roles/urn:vcloud:role:"+UUIDOf(role.ID)+"/rights"))
			if err != nil {
				return nil, err
			}
			for _, right := range rights {
				names = append(names, right.Name)
			}
		}
		return names, nil
	})
}

// Ping checks that VCD answers a request that needs a login, and does not retry.
// It reuses a successful check that began at most maxAge ago.
func (c *Client) Ping(ctx context.Context, maxAge time.Duration) error {
	_, err := c.pings.Get(ctx, c.factory.lifetime, struct{}{}, maxAge, func(ctx context.Context) (User, error) {
		body, err := c.Send(ctx, Get(currentSessionPath))
		if err != nil {
			return User{}, err
		}
		return userOf(body)
	})
	return err
}
