//go:build !linux

package guestos

import "errors"

func powerOn() error { return errors.New("a real guest needs Linux") }

func protectUsr() error { return powerOn() }
