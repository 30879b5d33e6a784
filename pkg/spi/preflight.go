package spi

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/vmware/go-vcloud-director/v2/types/v56"
)

// Reach makes one attempt at a request that needs no login, which tells a fault
// of the network or of TLS from one of the credentials.
func (c *Client) Reach(ctx context.Context) error {
	_, _, err := c.apiVersions(ctx)
	if errors.As(err, &tooOld{}) {
		return nil
	}
	return err
}

// APIVersions returns the API version that the client uses, and the newest that VCD offers.
func (c *Client) APIVersions(ctx context.Context) (used, newest string, err error) {
	return c.apiVersions(ctx)
}

// Rights returns the names of the user's rights. Most users are not allowed to read them.
func (c *Client) Rights(ctx context.Context) ([]string, error) {
	return retry(ctx, func() (names []string, _ error) {
		body, err := c.send(ctx, get(currentSessionPath))
		if err != nil {
			return nil, err
		}
		var info types.CurrentSessionInfo
		if json.Unmarshal(body, &info) != nil || len(info.RoleRefs) == 0 {
			return nil, newFault(ErrForbidden, "VCD does not name the user's roles")
		}
		for _, role := range info.RoleRefs {
			rights, err := values[types.Right](ctx, c, "/cloudapi/1.0.0/roles/urn:vcloud:role:"+uuidOf(role.ID)+"/rights")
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
