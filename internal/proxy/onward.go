package proxy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"
)

// Onward is the proxies that the user's environment names.
type Onward struct {
	choose func(*url.URL) (*url.URL, error)
}

// OnwardOf reads the usual variables.
func OnwardOf(getenv func(string) string) Onward {
	get := func(name string) string { return cmp.Or(getenv(strings.ToLower(name)), getenv(name)) }
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY"), get("HTTP_PROXY")),
		NoProxy:    get("NO_PROXY"),
	}
	return Onward{config.ProxyFunc()}
}

// directHeader marks the tunnel of a program that, outside a sandbox, would go through no proxy.
const directHeader = "proxy-direct"

// For returns the proxy that a request must go through, or nil.
func (o Onward) For(r *Request) *url.URL {
	if r.header(directHeader) != "" {
		return nil
	}
	scheme := "http"
	if r.Tunnel {
		scheme = "https"
	}
	next, _ := o.choose(&url.URL{Scheme: scheme, Host: r.Address()})
	return next
}

// NeedsTLS reports whether one of them is reached over TLS, which this package does not speak.
func (o Onward) NeedsTLS() bool {
	for _, tunnel := range []bool{true, false} {
		next := o.For(&Request{Host: "any.invalid", Port: "443", Tunnel: tunnel})
		if next != nil && next.Scheme == "https" {
			return true
		}
	}
	return false
}

// Through opens a route for a request by way of another proxy, which resolves its host.
func Through(ctx context.Context, next *url.URL, r *Request) (route Route, err error) {
	if strings.HasPrefix(next.Scheme, "socks") {
		route.Conn, err = throughSOCKS(ctx, next, r.Address())
		return route, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(next.Hostname(), cmp.Or(next.Port(), "80")))
	if err != nil || !r.Tunnel {
		return Route{conn, next}, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	route.Conn, err = tunnel(conn, r.Address(), authorization(next))
	if err != nil {
		_ = conn.Close()
	}
	return route, err
}

// throughSOCKS speaks version 5, which is also what desktops mean by socks://.
func throughSOCKS(ctx context.Context, next *url.URL, address string) (net.Conn, error) {
	if strings.HasPrefix(next.Scheme, "socks4") {
		return nil, errors.New("your proxy speaks SOCKS4, which Meltemi does not")
	}
	var login *socks.Auth
	if next.User != nil {
		password, _ := next.User.Password()
		login = &socks.Auth{User: next.User.Username(), Password: password}
	}
	at := net.JoinHostPort(next.Hostname(), cmp.Or(next.Port(), "1080"))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", at)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	dialer, err := socks.SOCKS5("tcp", at, login, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", address)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// dialled hands package socks a connection that is open already. One of its own could not be ended one way.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }

func authorization(next *url.URL) []string {
	if next.User == nil {
		return nil
	}
	password, _ := next.User.Password()
	login := next.User.Username() + ":" + password
	return []string{"Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(login))}
}

// tunnel asks the proxy at the other end of conn for a connection to address.
func tunnel(conn net.Conn, address string, headers []string) (net.Conn, error) {
	if err := writeHead(conn, "CONNECT "+address+" HTTP/1.1", append(headers, "Host: "+address)); err != nil {
		return nil, err
	}
	from := bufio.NewReader(conn)
	lines, err := readHead(from)
	if err != nil {
		return nil, fmt.Errorf("the proxy gave no answer: %w", err)
	}
	if _, status, _ := strings.Cut(lines[0], " "); !strings.HasPrefix(status, "2") {
		return nil, fmt.Errorf("the proxy said %s", status)
	}
	return buffered{conn, from}, nil
}

// Pipe joins in and out to address, through the proxy at via, until the far end has said all.
// That proxy is asked to connect directly, and not through the user's.
func Pipe(via, address string, in io.Reader, out io.Writer) error {
	conn, err := net.Dial("tcp", via)
	if err != nil {
		return err
	}
	defer conn.Close()
	far, err := tunnel(conn, address, []string{directHeader + ": yes"})
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(far, in)
		_ = closeWrite(conn)
	}()
	_, err = io.Copy(out, far)
	return err
}
