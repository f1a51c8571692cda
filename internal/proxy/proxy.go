// Package proxy is an HTTP proxy that only passes bytes on. It opens no TLS, and so sees nothing of an encrypted
// connection but where it goes.
package proxy

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Request is where a client wants to go.
type Request struct {
	Host, Port string // the host in lower case, without brackets
	// Tunnel says that the client speaks some protocol of its own. Otherwise this is one request of plain HTTP.
	Tunnel bool

	method, version string
	target          *url.URL
	headers         []string
}

// Address is HOST:PORT.
func (r *Request) Address() string { return net.JoinHostPort(r.Host, r.Port) }

// Route is an open connection on which a request goes on.
type Route struct {
	net.Conn
	// Onward is set if the connection is to another proxy, which is still to be sent the request.
	Onward *url.URL
}

// Refusal is the error of a route that is not allowed. Its text is one line, for the client.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Serve takes one request from a client, passes it along the route that open returns, and closes both.
func Serve(client net.Conn, open func(*Request) (Route, error)) {
	defer client.Close()
	from := bufio.NewReader(client)
	request, err := readRequest(from)
	if err != nil {
		respond(client, "400", "this is a proxy, and that was no request for one")
		return
	}
	route, err := open(request)
	if err != nil {
		status := "502"
		if errors.As(err, new(Refusal)) {
			status = "403"
		}
		respond(client, status, err.Error())
		return
	}
	defer route.Close()
	if request.Tunnel {
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		Join(buffered{client, from}, route.Conn)
		return
	}
	go func() {
		_ = request.forward(from, route)
		_, _ = io.Copy(io.Discard, from) // a second request might be for another host
		_ = route.Close()
	}()
	_, _ = io.Copy(client, route.Conn)
}

// respond puts the reason in the status line too, since that is all that many programs show.
func respond(client io.Writer, status, reason string) {
	reason = strings.Join(strings.Fields(reason), " ")
	fmt.Fprintf(client, "HTTP/1.1 %s %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n",
		status, reason, len(reason)+1)
}

var errMalformed = errors.New("the message is malformed")

// readHead reads the lines of a message up to the empty one.
func readHead(from *bufio.Reader) (lines []string, err error) {
	const largest = 256 << 10
	var line []byte
	for size := 0; size < largest; {
		part, continues, err := from.ReadLine()
		if err != nil {
			return nil, err
		}
		size += len(part) + 1
		line = append(line, part...)
		if continues {
			continue
		}
		if len(line) == 0 {
			return lines, nil
		}
		lines = append(lines, string(line))
		line = line[:0]
	}
	return nil, errMalformed
}

func readRequest(from *bufio.Reader) (*Request, error) {
	lines, err := readHead(from)
	if err != nil || len(lines) == 0 {
		return nil, errMalformed
	}
	words := strings.Fields(lines[0])
	if len(words) != 3 {
		return nil, errMalformed
	}
	r := &Request{method: words[0], version: words[2], headers: lines[1:], Tunnel: words[0] == "CONNECT"}
	if r.Tunnel {
		words[1] = "http://" + words[1]
	}
	r.target, err = url.Parse(words[1])
	if err != nil || r.target.Scheme != "http" || r.target.Hostname() == "" {
		return nil, errMalformed
	}
	port, err := strconv.ParseUint(cmp.Or(r.target.Port(), "80"), 10, 16)
	r.Host = strings.TrimSuffix(strings.ToLower(r.target.Hostname()), ".")
	r.Port = strconv.FormatUint(port, 10)
	return r, err
}

func splitHeader(line string) (name, value string) {
	name, value, _ = strings.Cut(line, ":")
	return strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
}

func (r *Request) header(wanted string) string {
	for _, line := range r.headers {
		if name, value := splitHeader(line); name == wanted {
			return value
		}
	}
	return ""
}

// forward sends a plain request on, with its body, and has the server close the connection after its answer.
func (r *Request) forward(body *bufio.Reader, to Route) error {
	upgrades := r.header("upgrade") != "" && to.Onward == nil
	target := r.target.RequestURI()
	headers := slices.DeleteFunc(slices.Clone(r.headers), func(line string) bool {
		name, _ := splitHeader(line)
		return name == "host" || strings.HasPrefix(name, "proxy-") || (name == "connection" && !upgrades)
	})
	headers = slices.Insert(headers, 0, "Host: "+r.target.Host) // the one that was judged
	if !upgrades {
		headers = append(headers, "Connection: close")
	}
	if to.Onward != nil {
		target = "http://" + r.target.Host + target
		headers = append(headers, authorization(to.Onward)...)
	}
	if err := writeHead(to, r.method+" "+target+" "+r.version, headers); err != nil {
		return err
	}
	if upgrades {
		_, err := io.Copy(to, body)
		return err
	}
	if r.header("transfer-encoding") != "" {
		return copyChunks(to, body)
	}
	size, _ := strconv.ParseInt(r.header("content-length"), 10, 64)
	_, err := io.CopyN(to, body, size)
	return err
}

func writeHead(to io.Writer, first string, headers []string) error {
	_, err := io.WriteString(to, strings.Join(append([]string{first}, headers...), "\r\n")+"\r\n\r\n")
	return err
}

// copyChunks copies a chunked body as it is, but for any trailer.
func copyChunks(to io.Writer, from *bufio.Reader) error {
	for {
		line, err := from.ReadSlice('\n')
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(strings.TrimSpace(string(line)), ";")
		size, err := strconv.ParseUint(digits, 16, 62)
		if err != nil {
			return err
		}
		if size == 0 {
			_, err := io.WriteString(to, "0\r\n\r\n")
			return err
		}
		if _, err := fmt.Fprintf(to, "%x\r\n", size); err != nil {
			return err
		}
		if _, err := io.CopyN(to, from, int64(size)+int64(len("\r\n"))); err != nil {
			return err
		}
	}
}
