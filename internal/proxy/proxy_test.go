package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

// patience is only reached on failure.
const patience = time.Minute

// listen serves each connection to a free port of loopback, and returns the address.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go Accept(listener, func(conn net.Conn) {
		defer conn.Close()
		serve(conn)
	})
	return listener.Addr().String()
}

// proxyTo starts a proxy that refuses denied.test, and sends every other request to one address.
func proxyTo(t *testing.T, address string) string {
	return listen(t, func(client net.Conn) {
		Serve(client, func(r *Request) (Route, error) {
			if r.Host == "denied.test" {
				return Route{}, Refusal("not\r\nthere")
			}
			conn, err := net.Dial("tcp", address)
			return Route{Conn: conn}, err
		})
	})
}

func clientOf(via string) *http.Client {
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: via}), ExpectContinueTimeout: 2 * patience}
	return &http.Client{Transport: transport, Timeout: patience}
}

func dial(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

// say sends all of a text, says that no more will come, and returns all of the answer.
func say(t *testing.T, address, text string) string {
	t.Helper()
	conn := dial(t, address)
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
	_ = closeWrite(conn)
	answer, err := io.ReadAll(conn)
	if err != nil {
		t.Fatal(err)
	}
	return string(answer)
}

// echoAtEnd answers only once the client has said all, with what it said.
func echoAtEnd(conn net.Conn) {
	heard, _ := io.ReadAll(conn)
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s", heard)
}

func TestBodiesPassBothWays(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	client := clientOf(proxyTo(t, server.Listener.Addr().String()))
	large := bytes.Repeat([]byte("0123456789abcde\n"), 1<<20)
	for name, change := range map[string]func(*http.Request){
		"of known length": func(*http.Request) {},
		"in chunks":       func(r *http.Request) { r.ContentLength = -1 },
		"once expected":   func(r *http.Request) { r.Header.Set("Expect", "100-continue") },
	} {
		request, _ := http.NewRequest(http.MethodPost, "http://a.test/", bytes.NewReader(large))
		change(request)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(name, err)
		}
		got, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil || !bytes.Equal(got, large) {
			t.Errorf("a body %s came back as %d bytes of %d: %v", name, len(got), len(large), err)
		}
	}
}

func TestAServerSeesOneRequestAsItWasJudged(t *testing.T) {
	got := say(t, proxyTo(t, listen(t, echoAtEnd)), "POST http://a.test:81/%zz{?q HTTP/1.1\r\nHost: b.test\r\n"+
		"Proxy-Authorization: x\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi"+
		"GET http://denied.test/ HTTP/1.1\r\n\r\n")
	const want = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" +
		"POST /%zz{?q HTTP/1.1\r\nHost: a.test:81\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi"
	if got != want {
		t.Errorf("got %q", got)
	}
}

func TestEachRequestOfAKeepAliveClientIsJudged(t *testing.T) {
	neverCloses := listen(t, func(conn net.Conn) {
		for from := bufio.NewReader(conn); ; {
			if _, err := readHead(from); err != nil {
				return
			}
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 0\r\n\r\n")
		}
	})
	client := clientOf(proxyTo(t, neverCloses))
	for _, upgrade := range []string{"", "h2c"} {
		for i, host := range []string{"a.test", "a.test", "denied.test"} {
			request, _ := http.NewRequest(http.MethodGet, "http://"+host, nil)
			request.Header.Set("Upgrade", upgrade)
			response, err := client.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			_ = response.Body.Close()
			if want := []int{200, 200, 403}[i]; response.StatusCode != want {
				t.Errorf("%s answered %s", host, response.Status)
			}
		}
	}
}

func TestAnUpgradeCarriesOnBothWays(t *testing.T) {
	const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	server := listen(t, func(conn net.Conn) {
		from := bufio.NewReader(conn)
		if request, err := http.ReadRequest(from); err == nil && request.Header.Get("Connection") == "Upgrade" {
			fmt.Fprint(conn, switching)
			_, _ = io.Copy(conn, from)
		}
	})
	direct := proxyTo(t, server)
	for _, via := range []string{direct, chainedTo(t, "http://"+direct)} {
		got := say(t, via, "GET http://a.test/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nframes")
		if got != switching+"frames" {
			t.Errorf("got %q", got)
		}
	}
}

func TestADeclinedUpgradeCarriesNothingMore(t *testing.T) {
	heard := make(chan []byte, 1)
	server := listen(t, func(conn net.Conn) {
		from := bufio.NewReader(conn)
		_, _ = readHead(from)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		rest, _ := io.ReadAll(from)
		heard <- rest
	})
	say(t, proxyTo(t, server), "GET http://a.test/ HTTP/1.1\r\nUpgrade: h2c\r\n\r\nGET http://b.test/ HTTP/1.1\r\n\r\n")
	if rest := <-heard; len(rest) > 0 {
		t.Errorf("the server also heard %q", rest)
	}
}

// chainedTo starts a proxy that goes through another.
func chainedTo(t *testing.T, next string) string {
	parsed, _ := url.Parse(next)
	return listen(t, func(client net.Conn) {
		Serve(client, func(r *Request) (Route, error) { return Through(context.Background(), parsed, r) })
	})
}

// socksEcho is a SOCKS5 proxy that wants the login me:decoy, and is itself the server at a.test.
func socksEcho(conn net.Conn) {
	for _, step := range []struct{ hear, answer string }{
		{"\x05\x02\x00\x02", "\x05\x02"},
		{"\x01\x02me\x05decoy", "\x01\x00"},
		{"\x05\x01\x00\x03\x06a.test\x00\x16", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
	} {
		heard := make([]byte, len(step.hear))
		if _, err := io.ReadFull(conn, heard); err != nil || string(heard) != step.hear {
			return
		}
		fmt.Fprint(conn, step.answer)
	}
	echoAtEnd(conn)
}

func TestATunnelEndsOneWayAtATime(t *testing.T) {
	direct := proxyTo(t, listen(t, echoAtEnd))
	for name, via := range map[string]string{
		"directly":      direct,
		"through HTTP":  chainedTo(t, "http://"+direct),
		"through SOCKS": chainedTo(t, "socks5://me:decoy@"+listen(t, socksEcho)),
	} {
		const ok = "HTTP/1.1 200 OK\r\n\r\n"
		if got := say(t, via, "CONNECT a.test:22 HTTP/1.1\r\n\r\nearly"); got != ok+ok+"early" {
			t.Errorf("%s: got %q", name, got)
		}
		var piped strings.Builder
		if err := Pipe(via, "a.test:22", strings.NewReader("piped"), &piped); piped.String() != ok+"piped" {
			t.Errorf("%s: got %q, %v", name, piped.String(), err)
		}
	}
}

func TestARefusalReachesAClientThatIsStillSending(t *testing.T) {
	const size = 16 << 20
	upload := fmt.Sprintf("PUT http://denied.test/ HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size))
	got := say(t, proxyTo(t, ""), upload)
	if !strings.HasPrefix(got, "HTTP/1.1 403 not there\r\n") || !strings.HasSuffix(got, "\r\n\r\nnot there\n") {
		t.Errorf("got %q", got)
	}
}

func TestAServerThatFailsIsABadGateway(t *testing.T) {
	notHTTP := listen(t, func(conn net.Conn) { fmt.Fprint(conn, "SSH-2.0\r\n\r\n") })
	for _, address := range []string{"", listen(t, func(net.Conn) {}), notHTTP} {
		got := say(t, proxyTo(t, address), "GET http://a.test/ HTTP/1.1\r\n\r\n")
		if !strings.HasPrefix(got, "HTTP/1.1 502 ") {
			t.Errorf("got %q", got)
		}
	}
}

func TestRequestsAreReadStrictly(t *testing.T) {
	via := listen(t, func(client net.Conn) {
		Serve(client, func(r *Request) (Route, error) { return Route{}, errors.New(r.Address()) })
	})
	const malformed = "400"
	const post = "POST http://a.test/ HTTP/1.1\r\n"
	for head, want := range map[string]string{
		"GET HTTP://me@A.Test.?q HTTP/1.0":                       "502 a.test:80",
		"CONNECT [::FFFF:10.0.0.1]:0443 HTTP/1.1":                "502 10.0.0.1:443",
		"CONNECT [fd00:0::1]:22 HTTP/1.1":                        "502 [fd00::1]:22",
		"":                                                       malformed,
		"\x16\x03\x01":                                           malformed,
		"GET / HTTP/1.1":                                         malformed,
		"GET https://a.test/ HTTP/1.1":                           malformed,
		"GET http:/// HTTP/1.1":                                  malformed,
		"GET http://a.test/ FTP":                                 malformed,
		"CONNECT a.test HTTP/1.1":                                malformed,
		"CONNECT a.test:0 HTTP/1.1":                              malformed,
		"CONNECT a.test:65536 HTTP/1.1":                          malformed,
		"CONNECT a.test:1/x HTTP/1.1":                            malformed,
		"CONNECT *.test:443 HTTP/1.1":                            malformed,
		"CONNECT a.test..:443 HTTP/1.1":                          malformed,
		"CONNECT \u0430.test:443 HTTP/1.1":                       malformed,
		post + "Content-Length: -1":                              malformed,
		post + "Content-Length : 1":                              malformed,
		post + "Content-Length: 1\r\nContent-Length: 2":          malformed,
		post + "Content-Length: 1\r\nTransfer-Encoding: chunked": malformed,
		post + "Transfer-Encoding: identity":                     malformed,
		post + "A: b\rHost: c":                                   malformed,
		post + "A: " + strings.Repeat("b", 1<<20):                malformed,
	} {
		if got := say(t, via, head+"\r\n\r\n"); !strings.HasPrefix(got, "HTTP/1.1 "+want) {
			t.Errorf("%.80q: want %s, got %q", head, want, got)
		}
	}
}

func TestTheUsersVariablesChooseTheNextProxy(t *testing.T) {
	for _, c := range []struct {
		env          map[string]string
		plain, other string
	}{
		{nil, "", ""},
		{map[string]string{"http_proxy": "p:1", "HTTP_PROXY": "q:1", "HTTPS_PROXY": "s:1"}, "p:1", "s:1"},
		{map[string]string{"ALL_PROXY": "socks5://all:1"}, "all:1", "all:1"},
		{map[string]string{"HTTPS_PROXY": "s:1"}, "", "s:1"},
		{map[string]string{"ALL_PROXY": "all:1", "no_proxy": ".test"}, "", ""},
	} {
		onward := OnwardOf(func(name string) string { return c.env[name] })
		for isTunnel, want := range map[bool]string{false: c.plain, true: c.other} {
			var got string
			if next := onward.For(&Request{Host: "a.test", Port: "80", Tunnel: isTunnel}); next != nil {
				got = next.Host
			}
			if got != want {
				t.Errorf("%v, tunnel %t: got %q, want %q", c.env, isTunnel, got, want)
			}
		}
	}
}
