package exporter

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections limits each of the two kinds of connection. It keeps clients from taking the descriptors that
// a scan needs, of which a service may have only 1,024.
const maxConnections = 128

// connections tracks the open connections, and makes room for a new one by
// closing the oldest of its kind. To keep the new one waiting would let clients that
// send or read nothing hold up the scrapes, which take only milliseconds.
type connections struct {
	mu sync.Mutex // guards the lists, each of which has its oldest first
	// asking is the connections that have not sent a whole request, and answering those that have.
	asking, answering []net.Conn
}

// track is an [http.Server]'s ConnState.
func (c *connections) track(connection net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isThis := func(other net.Conn) bool { return other == connection }
	c.asking, c.answering = slices.DeleteFunc(c.asking, isThis), slices.DeleteFunc(c.answering, isThis)
	switch state {
	case http.StateNew:
		c.asking = admit(c.asking, connection)
	case http.StateActive:
		c.answering = admit(c.answering, connection)
	default: // it has ended, since none is kept alive
	}
}

func admit(open []net.Conn, connection net.Conn) []net.Conn {
	if len(open) == maxConnections {
		_ = open[0].Close() // it may have just closed by itself
		open = slices.Delete(open, 0, 1)
	}
	return append(open, connection)
}
