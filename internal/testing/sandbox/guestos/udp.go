package guestos

import (
	"context"
	"net"
)

// answerUDP replies to every datagram with the text. Pods run it, since BusyBox has no UDP server.
func answerUDP(port, text string) error {
	socket, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp4", ":"+port)
	if err != nil {
		return err
	}
	for buffer := make([]byte, 1500); ; {
		_, client, err := socket.ReadFrom(buffer)
		if err != nil {
			return err
		}
		_, _ = socket.WriteTo([]byte(text), client) // The client asks again.
	}
}
