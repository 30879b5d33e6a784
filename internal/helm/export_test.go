package helm

import "time"

func (c *Client) SetHookTimeout(d time.Duration)   { c.hookTimeout = d }
func (c *Client) SetMaxPendingAge(d time.Duration) { c.maxPendingAge = d }
