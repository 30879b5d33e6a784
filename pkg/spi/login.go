package spi

import (
	"context"
	"time"
)

// Login logs in, unless that has been done, and returns the user.
func (c *Client) Login(ctx context.Context) (User, error) { return c.rest.Login(ctx) }

// Ping checks that VCD answers a request that needs a login, and does not retry.
// It reuses a successful check that began at most maxAge ago.
func (c *Client) Ping(ctx context.Context, maxAge time.Duration) error {
	return c.rest.Ping(ctx, maxAge)
}

// Reach checks that VCD answers a request that needs no login, and does not retry.
// That tells a problem with the network or with TLS from one with the credentials.
func (c *Client) Reach(ctx context.Context) error { return c.rest.Reach(ctx) }

// APIVersions returns the API version that the client uses, and the newest that VCD offers.
func (c *Client) APIVersions(ctx context.Context) (used, newest string, err error) {
	return c.rest.APIVersions(ctx)
}

// Rights returns the names of the user's rights. Most users are not allowed to read them.
func (c *Client) Rights(ctx context.Context) ([]string, error) { return c.rest.Rights(ctx) }
