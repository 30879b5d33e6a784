package guestos

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guestos/systemd"
)

// ToolsReply is the host's answer to a command of VMware Tools, such as "info-get guestinfo.userdata".
// Both travel over ToolsSocket as JSON.
type ToolsReply struct{ Value, Error string }

// call sends one request over a Unix socket, and reads the reply.
func call[Request, Reply any](socket string, request Request) (reply Reply, _ error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		return reply, err
	}
	err = json.NewDecoder(conn).Decode(&reply)
	return reply, err
}

// Answer reads one request from a connection, and writes the reply.
func Answer[Request, Reply any](conn net.Conn, reply func(Request) Reply) {
	var request Request
	if json.NewDecoder(conn).Decode(&request) == nil {
		_ = json.NewEncoder(conn).Encode(reply(request)) // The client may have gone.
	}
}

func askTools(command string) (string, error) {
	reply, err := call[string, ToolsReply](ToolsSocket, command)
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply.Value, err
}

// guestInfo returns the value of guestinfo.NAME, or "" if it has none.
func guestInfo(name string) string {
	value, _ := askTools("info-get guestinfo." + name) // A key without a value is an error to VMware Tools.
	return value
}

func printToolsReply(command string) error {
	value, err := askTools(command)
	if err == nil {
		fmt.Println(value)
	}
	return err
}

func systemctl(args []string) int {
	result, err := call[[]string, systemd.Result](managerSocket, args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Failed to reach the service manager:", err)
		return 1
	}
	fmt.Print(result.Stdout)
	fmt.Fprint(os.Stderr, result.Stderr)
	return result.Status
}

// serveSystemctl answers systemctl in the background, for as long as the guest runs.
func serveSystemctl(manager *systemd.Manager) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: managerSocket})
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				Answer(conn, manager.Systemctl)
			}()
		}
	}()
	return nil
}
