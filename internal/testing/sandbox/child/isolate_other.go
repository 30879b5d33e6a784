//go:build !linux

package child

import (
	"errors"
	"os/exec"
)

func isolate(cmd *exec.Cmd) { cmd.Err = errors.New("only Linux has namespaces") }
