package proxy

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// Request is where a client wants to go.
type Request struct {
	Host, Port string // the host is an address without brackets, or a plain name in lower case
	// Tunnel says that the client speaks some protocol of its own. Otherwise this is one request of plain HTTP.
	Tunnel bool

	method, version string
	authority       string // the host and the port, as the client wrote them
	path            string // with the query
	headers         []string
}

// Address is HOST:PORT.
func (r *Request) Address() string { return net.JoinHostPort(r.Host, r.Port) }

var errMalformed = errors.New("the message is malformed")

func readRequest(from *bufio.Reader) (*Request, error) {
	lines, err := readHead(from)
	if err != nil {
		return nil, err
	}
	words := strings.Fields(lines[0])
	if len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/1.") {
		return nil, errMalformed
	}
	r := &Request{method: words[0], version: words[2], headers: lines[1:], Tunnel: words[0] == "CONNECT"}
	if !r.takeTarget(words[1]) || !r.hasClearEnd() {
		return nil, errMalformed
	}
	return r, nil
}

// takeTarget reads the HOST:PORT of a tunnel, or the URL of a plain request.
func (r *Request) takeTarget(target string) (ok bool) {
	if !r.Tunnel {
		scheme, rest, _ := strings.Cut(target, "://")
		if !strings.EqualFold(scheme, "http") {
			return false
		}
		target = rest
	}
	if end := strings.IndexAny(target, "/?#"); end >= 0 {
		r.path = target[end:]
		target = target[:end]
	}
	parsed, err := url.Parse("http://" + target)
	if err != nil {
		return false
	}
	if r.Tunnel && (r.path != "" || parsed.Port() == "") {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "80"), 10, 16)
	r.path = "/" + strings.TrimPrefix(r.path, "/")
	r.authority = parsed.Host
	r.Host = plainHost(parsed.Hostname())
	r.Port = strconv.FormatUint(port, 10)
	return err == nil && port != 0 && r.Host != ""
}

// plainHost returns the one spelling of a host, or nothing if it is no host. A name is shown to a person and then
// granted, so it must hold no wildcard, and no letter that only looks like another.
func plainHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().WithZone("").String()
	}
	isOdd := func(r rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789.-_", r) }
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	hasEmptyLabel := strings.Contains("."+name+".", "..")
	if hasEmptyLabel || strings.ContainsFunc(name, isOdd) {
		return ""
	}
	return name
}

// hasClearEnd reports whether every reader would agree on where the body ends. If not, a proxy further on might
// take a part of it for a request that was never judged.
func (r *Request) hasClearEnd() bool {
	lengths := 0
	for _, line := range r.headers {
		name, value := splitHeader(line)
		if !strings.Contains(line, ":") || strings.ContainsAny(name, " \t") {
			return false
		}
		_, notANumber := strconv.ParseUint(value, 10, 63)
		switch {
		case name == "content-length" && notANumber != nil:
			return false
		case name == "transfer-encoding" && !strings.EqualFold(value, "chunked"):
			return false
		case name == "content-length", name == "transfer-encoding":
			lengths++
		}
	}
	return lengths <= 1
}

func (r *Request) header(wanted string) string {
	for _, line := range r.headers {
		if name, value := splitHeader(line); name == wanted {
			return value
		}
	}
	return ""
}

func splitHeader(line string) (name, value string) {
	name, value, _ = strings.Cut(line, ":")
	return strings.ToLower(name), strings.TrimSpace(value)
}

// readHead reads the lines of a message up to the empty one. There is at least one.
func readHead(from *bufio.Reader) (lines []string, err error) {
	const largest = 256 << 10
	var line string
	for size := 0; size < largest; {
		part, continues, err := from.ReadLine()
		if err != nil {
			return nil, err
		}
		size += len(part) + 1
		line += string(part)
		switch {
		case continues:
		case strings.ContainsAny(line, "\r\x00"):
			return nil, errMalformed
		case line != "":
			lines = append(lines, line)
			line = ""
		case len(lines) > 0:
			return lines, nil
		}
	}
	return nil, errMalformed
}

func writeHead(to io.Writer, first string, headers []string) error {
	_, err := io.WriteString(to, strings.Join(append([]string{first}, headers...), "\r\n")+"\r\n\r\n")
	return err
}
