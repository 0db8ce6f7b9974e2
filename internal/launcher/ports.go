package launcher

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// reservations keeps the garbage collector from closing the sockets of reserve.
var reservations sync.Map

// FreePorts returns n loopback ports that nothing listens on, and that no running process
// has got from it. They lie below the range that kernels give to outgoing connections,
// so that none is taken by chance while its server is starting or stopped.
func FreePorts(ctx context.Context, n int) ([]int, error) {
	var ports []int
	for range 100 * n {
		if port := 15000 + rand.IntN(17000); reserve(ctx, port) && portFree(ctx, port) {
			if ports = append(ports, port); len(ports) == n {
				return ports, nil
			}
		}
	}
	return nil, errors.New("found no free port on 127.0.0.1")
}

// reserve holds the UDP port of that number until this process ends. Only one
// process can, and that leaves the TCP port to the server.
func reserve(ctx context.Context, port int) bool {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", loopback(port))
	if err == nil {
		reservations.Store(port, socket)
	}
	return err == nil
}

func portFree(ctx context.Context, port int) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
