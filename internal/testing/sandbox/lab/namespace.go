package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// Namespace is a network namespace with no name. Only this process and the processes in it keep it
// alive, so the kernel removes it, with its devices, however they end.
type Namespace struct {
	handle netns.NsHandle
	links  *netlink.Handle
}

// newNamespace returns a namespace in which only the loopback device is up.
func newNamespace() (*Namespace, error) {
	n := &Namespace{handle: netns.None()}
	err := onOwnThread(func() (err error) {
		if n.handle, err = netns.New(); err != nil {
			return err
		}
		n.links, err = newRouteHandle()
		return err
	})
	if err == nil {
		err = n.links.LinkSetUp(named("lo"))
	}
	if err != nil {
		n.close()
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	return n, nil
}

// Do calls f inside the namespace. The sockets that f opens and the programs that it starts stay
// there. Goroutines that it starts do not run there.
func (n *Namespace) Do(f func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(n.handle); err != nil {
			return fmt.Errorf("enter a network namespace: %w", err)
		}
		return f()
	})
}

// Listen listens inside the namespace, on an IP address or an abstract Unix socket.
func (n *Namespace) Listen(network, address string) (listener net.Listener, err error) {
	err = n.Do(func() error {
		listener, err = new(net.ListenConfig).Listen(context.Background(), network, address)
		return err
	})
	return listener, err
}

// Path returns the file by which `nsenter --net=FILE` enters the namespace, as long as this process runs.
func (n *Namespace) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), int(n.handle)) }

// DialFrom connects to an address and port, over "tcp" or "udp", from one of the namespace's
// addresses. If source is not valid, the kernel chooses.
func (n *Namespace) DialFrom(ctx context.Context, network string, source netip.Addr, target netip.AddrPort) (conn net.Conn, err error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: source.AsSlice()}}
	if network == "udp" {
		dialer.LocalAddr = &net.UDPAddr{IP: source.AsSlice()}
	}
	err = n.Do(func() error {
		conn, err = dialer.DialContext(ctx, network, target.String())
		return err
	})
	return conn, err
}

func (n *Namespace) close() {
	if n.links != nil {
		n.links.Close()
	}
	if n.handle.IsOpen() {
		_ = n.handle.Close()
	}
}

// onOwnThread calls f, which may move its thread to another namespace, and then moves the thread
// back. If that fails the thread stays locked, and so ends with its goroutine.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err != nil {
			done <- err
			return
		}
		defer home.Close()
		err = f()
		returnErr := netns.Set(home)
		if returnErr == nil {
			runtime.UnlockOSThread()
		}
		done <- errors.Join(err, returnErr)
	}()
	return <-done
}

// named stands for the existing device of that name.
func named(name string) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}}
}

// newRouteHandle opens a netlink socket for devices, addresses and routes. By default the library
// also opens others, for which the kernel would load modules.
func newRouteHandle() (*netlink.Handle, error) {
	const netlinkRoute = 0
	return netlink.NewHandle(netlinkRoute)
}
