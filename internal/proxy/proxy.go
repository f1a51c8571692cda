// Package proxy is an HTTP proxy that only passes bytes on. It opens no TLS, and so sees nothing of an encrypted
// connection but where it goes.
package proxy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Route is an open connection on which a request goes on.
type Route struct {
	net.Conn
	// Onward is set if the connection is to another proxy, which is still to be sent the request.
	Onward *url.URL
}

// Refusal is the error of a route that is not allowed. Its text is one line, for the client.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// lingerLimit is how long a client that has had its answer may go on sending. A connection that is closed with
// something unread is reset, and the client may then lose the answer.
const lingerLimit = 5 * time.Second

// Serve takes one request from a client, passes it along the route that open returns, and closes both.
// It takes no second request, since that might be for another host.
func Serve(client net.Conn, open func(*Request) (Route, error)) {
	defer client.Close()
	from := buffered{client, bufio.NewReader(client)}
	request, err := readRequest(from.reader)
	if err != nil {
		turnAway(from, "400", "this is a proxy, and that was no request for one")
		return
	}
	route, err := open(request)
	if errors.As(err, new(Refusal)) {
		turnAway(from, "403", err.Error())
		return
	}
	if err != nil {
		turnAway(from, "502", err.Error())
		return
	}
	defer route.Close()
	if request.Tunnel {
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		Join(from, route.Conn)
		return
	}
	request.exchange(from, route)
}

func turnAway(client buffered, status, reason string) {
	respond(client, status, reason)
	_ = client.CloseWrite()
	_ = client.SetReadDeadline(time.Now().Add(lingerLimit))
	_, _ = io.Copy(io.Discard, client)
}

// respond puts the reason in the status line too, since that is all that many programs show.
func respond(client io.Writer, status, reason string) {
	reason = strings.Join(strings.Fields(reason), " ")
	body := reason + "\n"
	_ = writeHead(client, "HTTP/1.1 "+status+" "+reason, []string{
		"Content-Type: text/plain", "Content-Length: " + strconv.Itoa(len(body)), closeHeader,
	})
	fmt.Fprint(client, body)
}
