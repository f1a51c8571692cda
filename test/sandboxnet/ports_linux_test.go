package sandboxnet

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAPortOfTheUsersAsks(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		t.Run(host, func(t *testing.T) {
			u := newUser(t)
			trial, err := net.Listen("tcp", host+":0")
			if err != nil {
				t.Skip(err)
			}
			_ = trial.Close()
			early := u.site(host)
			u.open("a")
			u.direct("a", yes, "run probe many 5 "+host+early.port).asks(early.port).prints(hello)
			late := u.site(host)
			u.direct("a", yes, "run probe get localhost"+late.port).asks(late.port).prints(hello)
			u.direct("a", no, "run probe forced localhost"+late.port+" "+host+early.port).asks()
			u.wantHits(early, 6)
			u.wantHits(late, 2)
			refused := u.site(host)
			u.direct("a", no, "run probe get "+host+refused.port).asks(refused.port).
				tells(1, "meltemi grant a "+refused.port)
			u.wantHits(refused, 0)
		})
	}
}

func TestAPortThatOpensDuringATurnAsks(t *testing.T) {
	u := newUser(t)
	const port = ":4100"
	opened := make(chan *server, 1)
	opener := u.serve(publicAddress+":0", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		opened <- u.serve("127.0.0.1"+port, saying("hello"))
	}))
	u.Write("wait.sh", "#!/bin/sh\nprobe forced localhost"+port+" one.test"+opener.port+
		"\nuntil probe get localhost"+port+"; do sleep 0.1; done\n")
	u.open("a")
	u.Run("grant", "a", "one.test").Exits(0)
	u.direct("a", yes, "run ./wait.sh").asks(port).prints("502", hello)
	u.wantHits(<-opened, 1)
}

func TestFiveSessionsBindOnePort(t *testing.T) {
	u := newUser(t)
	users := u.serve("127.0.0.1:3000", saying("the user's"))
	u.Write("../config/config.toml", puppet)
	names := strings.Fields("a b c d e")
	for _, name := range names {
		u.open(name, "-a", "puppet")
		u.direct(name, no, "spawn probe serve :3000 "+name).asks()
	}
	for _, name := range names {
		if got := fetch(http.DefaultClient, u.urlOf(name)); got != "200 "+name {
			t.Errorf("the URL of %s answers %q", name, got)
		}
	}
	u.wantHits(users, 0)

	ofA := strings.TrimPrefix(u.urlOf("a"), "http://localhost")
	u.open("other")
	u.direct("other", no, "run probe get localhost"+ofA).asks(ofA).prints("failed")
	u.direct("other", yes, "run probe get localhost:3000").asks(":3000").prints("the user's")
	u.Run("grant", "other", ofA).Exits(0)
	u.direct("other", no, "run probe get localhost"+ofA).asks().prints("200 a")
}

// The end of a turn starts git, and a process that is starting holds a copy of every listener.
func TestAPortOfTheUsersIsFreeInsideWhileMeltemiStartsOtherPrograms(t *testing.T) {
	u := newUser(t)
	const first, count = 4600, 30
	u.Write("../config/config.toml", puppet)
	u.open("a", "-a", "puppet")
	var box struct {
		Temporary string `json:"tmp"`
	}
	u.Run("grant", "a", "--json").JSON(&box)
	failures := filepath.Join(box.Temporary, "failures")
	u.Write(failures, "")
	for port := first; port < first+count; port++ {
		u.listen(fmt.Sprint("127.0.0.1:", port))
		u.direct("a", no, fmt.Sprintf("spawn exec probe serve :%d up >>/tmp/failures", port))
	}
	u.Eventually("every server", func() bool { return len(u.session("a").Ports) == count || u.Read(failures) != "" })
	if said := u.Read(failures); said != "" {
		t.Error(said)
	}
}

func TestASessionReachesItsOwnServerUnasked(t *testing.T) {
	u := newUser(t)
	users := u.serve("127.0.0.1:4200", saying("the user's"))
	u.Write("own.sh", `#!/bin/sh
probe serve 127.0.0.1:4200 own /tmp/ready >/dev/null 2>&1 &
until [ -e /tmp/ready ]; do sleep 0.05; done
probe get localhost:4200 inward.test:4200 && probe forced localhost:4200 && echo all reached
kill $!
`)
	u.open("a")
	u.Run("grant", "a", "inward.test").Exits(0)
	u.direct("a", no, "run ./own.sh").asks().prints("200 own", "all reached")
	u.wantHits(users, 0)
}

func TestAServerThatRestartsKeepsItsURLAndIsToldOfOnce(t *testing.T) {
	u := newUser(t)
	u.Write("../config/config.toml", puppet)
	u.open("a", "-a", "puppet")
	const start = "spawn echo $$ >/tmp/pid; exec probe serve localhost:4300 up"
	u.direct("a", no, start)
	first := u.urlOf("a")
	u.direct("a", no, "spawn kill $(cat /tmp/pid)")
	u.Eventually("the port to go", func() bool { return len(u.session("a").Ports) == 0 })
	u.direct("a", no, start)
	if second := u.urlOf("a"); second != first {
		t.Errorf("the URL was %s, and is %s", first, second)
	}
	u.Run("close", "a").Exits(0)
	if log := u.Run("log", "a").Exits(0); strings.Count(log.Stdout+log.Stderr, first) != 1 {
		t.Errorf("want one notice of %s in %s", first, log)
	}
}

func TestExecSaysWhereItsServerIs(t *testing.T) {
	u := newUser(t)
	u.open("a")
	command := u.Command("meltemi", "exec", "a", "--", "probe", "serve", ":4400", "up")
	said, err := os.Create(u.Path("../said"))
	u.Check(err)
	defer said.Close()
	command.Stderr = said
	u.Check(command.Start())
	defer command.Wait()                          //nolint:errcheck // it is ended
	defer command.Process.Signal(syscall.SIGTERM) //nolint:errcheck // it may have ended
	var url string
	u.Eventually("the URL", func() (found bool) {
		_, url, found = strings.Cut(u.Read("../said"), "port 4400 is at ")
		return found
	})
	if got := fetch(http.DefaultClient, strings.TrimSpace(url)); got != "200 up" {
		t.Errorf("%s answers %q", url, got)
	}
}

// socketsOf counts a process's descriptors that lead to a network or a sandbox. Pipes are left out, since Go
// keeps a pool of them for copying.
func socketsOf(pid int) (count int) {
	descriptors, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		isOfSandbox := target == "/" || strings.Contains(target, "seccomp")
		if isOfSandbox || strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

func TestNothingOutlivesAClosedSession(t *testing.T) {
	u := newUser(t)
	u.Write("../config/config.toml", puppet)
	u.Write("../bin/go", "#!/bin/sh\necho off\n")
	silent, port := u.listen(":0") // which never answers, and never hangs up
	u.Write("hang.sh", "#!/bin/bash\n"+
		"meltemi __tunnel one.test "+port[1:]+" </dev/null &\n"+
		"probe get one.test"+port+" & probe get localhost"+port+" & probe get two.test"+port+" &\n"+
		"probe serve :4500 up\n")
	owner := u.Command("meltemi", "shell")
	typed, err := owner.StdinPipe()
	u.Check(err)
	wait := u.Start(owner)
	open := func(name, mode string) {
		fmt.Fprintln(typed, "session -a puppet --ask-wait 2m -n", name, "--sandbox", mode)
		u.Eventually(name, func() bool { return strings.Contains(u.Run("sessions", "--json").Stdout, `"idle"`) })
	}
	open("warm-up", "off")
	u.Run("close", "warm-up").Exits(0)
	before := socketsOf(owner.Process.Pid)

	open("a", "required")
	u.Run("grant", "a", "one.test", port).Exits(0)
	u.direct("a", nil, "spawn sleep 0.2; ./hang.sh")
	for range 3 {
		conn, err := silent.Accept()
		u.Check(err)
		defer conn.Close()
	}
	forward := strings.TrimPrefix(u.urlOf("a"), "http://")
	browser, err := net.Dial("tcp", forward)
	u.Check(err)
	defer browser.Close()
	if socketsOf(owner.Process.Pid) <= before {
		t.Fatal("the shell does not hold the session")
	}
	u.Run("close", "a").Exits(0)

	u.Eventually("the descriptors to be closed", func() bool { return socketsOf(owner.Process.Pid) <= before })
	if conn, err := net.Dial("tcp", forward); err == nil {
		_ = conn.Close()
		t.Errorf("%s still listens", forward)
	}
	u.Check(owner.Process.Signal(syscall.SIGQUIT))
	wait().Says("goroutine ").Omits("meltemi/runtime/sandbox.", "meltemi/internal/proxy.", "internal/enclosure.")
}
