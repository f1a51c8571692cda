package sandboxnet

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/internal/proxy"
	"meltemi/test/harness"
)

const push = "git push origin HEAD:refs/heads/pushed"

// bare makes a repository for a session to push to.
func (u user) bare() (path string) {
	path = u.Path("../remote.git")
	u.Git("init", "-q", "--bare", path)
	return path
}

func (u user) hasPushed(bare string) bool {
	return u.Git("-C", bare, "branch", "--list", "pushed") != ""
}

// gitServer serves a bare repository to whoever has the decoy password, which the user's git has stored.
func (u user) gitServer(address, host string) (bare, origin string) {
	bare = u.bare()
	backend := &cgi.Handler{
		Path: filepath.Join(harness.Bin, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + u.Root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me", "PATH=" + harness.Bin},
	}
	remote := u.serve(address+":0", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "decoy" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	origin = host + remote.port
	u.Git("config", "--global", "credential.helper", "store")
	u.Write("../home/.git-credentials", "http://me:decoy@"+origin+"\n")
	u.Git("remote", "add", "origin", "http://"+origin+"/remote.git")
	return bare, origin
}

func TestAYesPushesToALocalRepository(t *testing.T) {
	u := newUser(t)
	bare := u.bare()
	u.Git("remote", "add", "origin", bare)
	u.open("a")
	u.direct("a", no, "run "+push).asks("write:" + bare)
	if u.hasPushed(bare) {
		t.Fatal("it pushed after a no")
	}
	seen := u.direct("a", yes, "run "+push).asks("write:" + bare)
	if !u.hasPushed(bare) {
		t.Fatal(seen.events)
	}
}

func TestAYesPushesOverHTTP(t *testing.T) {
	for host, address := range map[string]string{
		"localhost": "127.0.0.1", "one.test": publicAddress, "intranet.test": privateAddress,
	} {
		t.Run(host, func(t *testing.T) {
			u := newUser(t)
			bare, _ := u.gitServer(address, host)
			u.open("a")
			seen := u.direct("a", yes, "run "+push).asks("git")
			if !u.hasPushed(bare) {
				t.Fatal(seen.events)
			}
		})
	}
}

func TestAScriptDoesNotInheritAPushsPass(t *testing.T) {
	u := newUser(t)
	_, origin := u.gitServer(publicAddress, "one.test")
	site := u.site(publicAddress)
	u.Write("script.sh", "#!/bin/sh\nprobe get \"$@\"\n")
	u.Git("add", "-A")
	u.Git("commit", "-qm", "script")
	u.open("a")
	u.direct("a", yes, "run "+push+" && ./script.sh two.test"+site.port+" ;; run ./script.sh three.test"+site.port).
		asks("git", "two.test", "three.test")
	u.direct("a", no, "run ./script.sh "+origin).asks("one.test")
}

func TestAYesLetsSSHConnect(t *testing.T) {
	u := newUser(t)
	u.install("ssh")
	listener, port := u.listen(publicAddress + ":0")
	greetings := make(chan string, 8)
	go proxy.Accept(listener, func(conn net.Conn) {
		defer conn.Close()
		fmt.Fprint(conn, "SSH-2.0-test\r\n")
		line, _ := bufio.NewReader(conn).ReadString('\n')
		greetings <- line
	})
	webProxy := u.serve("127.0.0.1:0", http.NotFoundHandler()) // which ssh, alone, would not use
	u.Env = append(u.Env, "HTTPS_PROXY=http://127.0.0.1"+webProxy.port)
	u.Write("../home/.ssh/id_ed25519", "decoy")
	u.Git("remote", "add", "origin", "ssh://git@one.test"+port+"/remote.git")
	u.open("a")
	seen := u.direct("a", yes, "run "+push).asks("ssh")
	if len(greetings) == 0 || !strings.HasPrefix(<-greetings, "SSH-2.0-") {
		t.Fatal(seen.events)
	}
}

func TestAYesGivesGHItsLogin(t *testing.T) {
	u := newUser(t)
	api := u.site(publicAddress)
	u.Env = append(u.Env, "GH_TOKEN=decoy-variable-0123456789")
	u.Write("../home/.config/gh/hosts.yml", "decoy-file\n")
	u.Write("../bin/gh",
		"#!/bin/bash\ncat ~/.config/gh/hosts.yml\necho ${GH_TOKEN:0:14}\nprobe get one.test"+api.port+"\n")
	u.open("a")
	u.direct("a", yes, "run gh pr create --fill").asks("gh").prints("decoy-file", "decoy-variable", hello)
}
