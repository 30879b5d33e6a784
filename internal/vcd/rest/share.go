package rest

import "context"

// Holder lets a public type share its Client with the other packages of this module, and with nobody else.
//
// spi.Client embeds a Holder. That gives it no exported field or method, but makes it a valid
// argument of ClientOf. A package for another part of VCD can so use the same login, throttle and task poller.
type Holder struct{ client *Client }

// NewHolder returns a Holder of the client.
func NewHolder(client *Client) Holder { return Holder{client: client} }

func (h Holder) heldClient() *Client { return h.client }

// ClientOf returns the Client of a value that embeds a Holder, such as a *spi.Client.
func ClientOf(holder interface{ heldClient() *Client }) *Client { return holder.heldClient() }

// Lifetime returns the context of work that several callers share, which must go on when one of them gives up.
func (c *Client) Lifetime() context.Context { return c.factory.lifetime }
