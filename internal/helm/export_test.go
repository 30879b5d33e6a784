package helm

import "time"

func (c *Client) SetHookTimeout(d time.Duration) { c.hookTimeout = d }
func (c *Client) SetPatience(d time.Duration)    { c.patience = d }
