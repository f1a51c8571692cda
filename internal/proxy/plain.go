package proxy

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// closeHeader tells both sides that a connection carries one request.
const closeHeader = "Connection: close"

// exchange passes on a request of plain HTTP and its answer. They overlap, as a server may answer before the body ends.
func (r *Request) exchange(client buffered, route Route) {
	switched := make(chan bool, 1) // says whether the server has changed to the protocol that the client offered
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		r.send(client, route, switched)
	}()
	server := bufio.NewReader(route)
	status, err := passOnHead(client, server)
	hasSwitched := status == "101" && r.offersUpgrade()
	switched <- hasSwitched
	if err != nil {
		respond(client, "502", r.Address()+" gave no answer: "+err.Error())
	} else {
		_, err = io.Copy(client, server)
	}
	_ = client.CloseWrite()
	if !hasSwitched || err != nil {
		_ = route.Close()
		_ = client.SetReadDeadline(time.Now().Add(lingerLimit))
	}
	<-sent
}

func (r *Request) offersUpgrade() bool { return r.header("upgrade") != "" }

// send passes on the request, and then reads until the client has said all.
func (r *Request) send(client buffered, route Route, switched <-chan bool) {
	defer closeWrite(route.Conn) //nolint:errcheck // the route is closed in any case
	if err := r.forward(client.reader, route); err != nil {
		_ = closeWrite(route.Conn) // so that the server waits for no more
	}
	if _, err := client.reader.Peek(1); err != nil {
		return
	}
	rest := io.Discard
	if r.offersUpgrade() && <-switched {
		rest = route
	}
	_, _ = io.Copy(rest, client)
}

// forward sends the request on, with its body.
func (r *Request) forward(body *bufio.Reader, to Route) error {
	headers := []string{"Host: " + r.authority} // the one that was judged
	for _, line := range withoutConnectionHeaders(r.headers) {
		if name, _ := splitHeader(line); name != "host" && !strings.HasPrefix(name, "proxy-") {
			headers = append(headers, line)
		}
	}
	if r.offersUpgrade() {
		headers = append(headers, "Connection: "+r.header("connection"))
	} else {
		headers = append(headers, closeHeader)
	}
	target := r.path
	if to.Onward != nil {
		target = "http://" + r.authority + r.path
		headers = append(headers, authorization(to.Onward)...)
	}
	if err := writeHead(to, r.method+" "+target+" "+r.version, headers); err != nil {
		return err
	}
	if r.header("transfer-encoding") != "" {
		return copyChunks(to, body)
	}
	size, _ := strconv.ParseInt(r.header("content-length"), 10, 64)
	_, err := io.CopyN(to, body, size)
	return err
}

func withoutConnectionHeaders(headers []string) []string {
	return slices.DeleteFunc(slices.Clone(headers), func(line string) bool {
		name, _ := splitHeader(line)
		return name == "connection" || name == "proxy-connection" || name == "keep-alive"
	})
}

// passOnHead copies the head of an answer, after any provisional ones such as "100 Continue". It tells the client
// not to use the connection again, which not every server does.
func passOnHead(client io.Writer, server *bufio.Reader) (status string, err error) {
	for {
		lines, err := readHead(server)
		if err != nil {
			return "", err
		}
		words := strings.Fields(lines[0])
		if len(words) < 2 || !strings.HasPrefix(words[0], "HTTP/") {
			return "", errMalformed
		}
		status = words[1]
		headers := lines[1:]
		isFinal := !strings.HasPrefix(status, "1")
		if isFinal {
			headers = append(withoutConnectionHeaders(headers), closeHeader)
		}
		err = writeHead(client, lines[0], headers)
		if err != nil || isFinal || status == "101" {
			return status, err
		}
	}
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
