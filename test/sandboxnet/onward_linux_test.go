package sandboxnet

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"meltemi/internal/proxy"
)

// The user's proxies here answer for every host themselves. No name under .invalid resolves.

func TestTheUsersHTTPProxyKeepsWorking(t *testing.T) {
	u := newUser(t)
	direct := u.site(publicAddress)
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("me:de@coy"))
	theirs := u.serve("127.0.0.1:0", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != login:
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method == http.MethodConnect:
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			answerOnce(conn, "tunnelled to "+r.Host)
		default:
			fmt.Fprint(w, "proxied to ", r.URL)
		}
	}))
	address := "http://me:de%40coy@127.0.0.1" + theirs.port
	u.Env = append(u.Env, "http_proxy="+address, "HTTPS_PROXY="+address, "NO_PROXY=one.test")
	u.open("a")
	seen := u.direct("a", yes,
		"run probe get far.invalid/x one.test"+direct.port+"; probe tunnel far.invalid:443; env | grep -c coy")
	seen.asks("far.invalid", "one.test").
		prints("proxied to http://far.invalid/x", hello, `tunnelled to far.invalid:443\n0\n`)
	u.direct("a", no, "run probe get other.invalid").asks("other.invalid").prints("403")
	u.wantHits(theirs, 2)

	// A program that knows no proxy is judged by the name that it looked up.
	u.direct("a", no, "run probe plain far.test").asks("far.test").prints("failed")
	u.direct("a", yes, "run probe plain wide.test nowhere.invalid").asks("wide.test").
		prints("tunnelled to wide.test:80", "no such host")
	u.wantHits(theirs, 3)
}

func answerOnce(conn net.Conn, text string) {
	defer conn.Close()
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(text), text)
	}
}

func TestTheUsersSOCKSProxyKeepsWorking(t *testing.T) {
	for _, scheme := range []string{"socks5", "socks5h", "socks"} {
		t.Run(scheme, func(t *testing.T) {
			u := newUser(t)
			listener, port := u.listen("127.0.0.1:0")
			go proxy.Accept(listener, func(conn net.Conn) {
				read := func(size int) []byte {
					got := make([]byte, size)
					_, _ = io.ReadFull(conn, got)
					return got
				}
				read(int(read(2)[1])) // the ways to log in
				_, _ = conn.Write([]byte{5, 0})
				name := read(int(read(5)[4]))
				read(2) // the port
				_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
				answerOnce(conn, "socks to "+string(name))
			})
			u.Env = append(u.Env, "ALL_PROXY="+scheme+"://127.0.0.1"+port)
			u.open("a")
			u.direct("a", yes, "run probe get far.invalid; probe tunnel next.invalid:443").
				asks("far.invalid", "next.invalid").prints("socks to far.invalid", "socks to next.invalid")
		})
	}
}

func TestAProxyOverTLSMeansNoSandbox(t *testing.T) {
	u := newUser(t)
	u.Env = append(u.Env, "HTTPS_PROXY=https://127.0.0.1:1")
	u.Run("session", "-a", "demo", "-n", "a", "say hi").Exits(0).Says("your proxy is reached over https")
	if tier := u.session("a").Sandbox; tier != "none" {
		t.Errorf("the tier is %s", tier)
	}
}
