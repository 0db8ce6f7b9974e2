package launcher

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports are chosen below the range that kernels use for outgoing connections, so that no connection takes
// a server's port while that server is starting or stopped.
const (
	firstPort = 15000
	portCount = 17000
)

// reservations keeps the sockets of reserve reachable, so that the garbage collector does not close them.
var reservations sync.Map

// FreePorts returns n loopback ports that nothing listens on. It never returns a port that it has given
// to another running process, so parallel test binaries do not collide.
func FreePorts(ctx context.Context, n int) ([]int, error) {
	var ports []int
	for range 100 * n {
		port := firstPort + rand.IntN(portCount)
		if !reserve(ctx, port) || !isPortFree(ctx, port) {
			continue
		}
		ports = append(ports, port)
		if len(ports) == n {
			return ports, nil
		}
	}
	return nil, errors.New("found no free port on 127.0.0.1")
}

// reserve binds the UDP port of that number until this process exits. That works as a lock between
// processes, and leaves the TCP port free for the server.
func reserve(ctx context.Context, port int) bool {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", loopback(port))
	if err != nil {
		return false
	}
	reservations.Store(port, socket)
	return true
}

func isPortFree(ctx context.Context, port int) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback(port))
	if err != nil {
		return false
	}
	return listener.Close() == nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
