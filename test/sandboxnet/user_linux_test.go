package sandboxnet

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"meltemi/test/harness"
)

// user is a person with a repository, who answers their sessions' questions.
type user struct{ *harness.Box }

// newUser lets the test run beside others.
func newUser(t *testing.T) user {
	t.Parallel()
	u := user{harness.New(t)}
	u.Repository()
	return u
}

// install puts one of the machine's tools on the user's PATH, or skips the test.
func (u user) install(tool string) {
	path, err := filepath.EvalSymlinks(filepath.Join(harness.Bin, "real-"+tool))
	if err != nil {
		u.T.Skip(tool, "is not installed for every user")
	}
	u.Check(os.Symlink(path, u.Path("../bin/"+tool)))
}

// open starts a session in the background, of the demo agent unless the flags name another.
func (u user) open(name string, flags ...string) {
	u.T.Helper()
	u.Run(append([]string{"session", "-a", "demo", "-n", name, "--detach", "--sandbox", "required"}, flags...)...).
		Exits(0)
}

// The answers to a turn's questions.
var (
	yes = []string{"allow"}
	no  = []string{"deny"}
)

// turn is what happened in one.
type turn struct {
	t       testing.TB
	asked   []string // for each question, what a yes grants, joined by spaces
	notices []string
	output  string // of its commands, and of the agent
	events  string
}

type event struct {
	Type, Text string
	Request    struct {
		ID    int
		Needs []struct{ Thing string }
	}
	Update struct{ Content json.RawMessage }
}

// direct sends a prompt, and gives every question of its turn the same answer.
func (u user) direct(name string, answer []string, prompt string) turn {
	u.T.Helper()
	return u.follow(answer, "direct", name, "--ask-wait", "2m", prompt)
}

// follow runs a verb that takes a turn. It leaves out what the log held before the prompt.
func (u user) follow(answer []string, args ...string) (seen turn) {
	u.T.Helper()
	command := u.Command("meltemi", append(args, "--events")...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	u.Check(err)
	u.Check(command.Start())
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var e event
		u.Check(json.Unmarshal(lines.Bytes(), &e))
		if e.Type == "prompt" {
			seen = turn{}
		}
		seen.events += lines.Text() + "\n"
		seen.take(e)
		if e.Type == "request" && answer != nil {
			u.Run(append(slices.Clone(answer), strconv.Itoa(e.Request.ID))...).Exits(0)
		}
	}
	_ = command.Wait() // a turn with a denial has a status of its own
	seen.t = u.T
	seen.events += stderr.String()
	if !strings.Contains(seen.events, `"stop_reason":"end_turn"`) {
		u.T.Fatalf("the turn did not end well:\n%s", seen.events)
	}
	return seen
}

func (seen *turn) take(e event) {
	switch e.Type {
	case "notice":
		seen.notices = append(seen.notices, e.Text)
	case "update":
		seen.output += string(e.Update.Content)
	case "request":
		var things []string
		for _, need := range e.Request.Needs {
			things = append(things, need.Thing)
		}
		seen.asked = append(seen.asked, strings.Join(things, " "))
	}
}

// asks requires exactly these questions, in order.
func (seen turn) asks(things ...string) turn {
	seen.t.Helper()
	if !slices.Equal(seen.asked, things) {
		seen.t.Fatalf("want questions for %q, got %q:\n%s", things, seen.asked, seen.events)
	}
	return seen
}

func (seen turn) prints(texts ...string) turn {
	seen.t.Helper()
	for _, text := range texts {
		if !strings.Contains(seen.output, text) {
			seen.t.Fatalf("want %q in the output:\n%s", text, seen.events)
		}
	}
	return seen
}

// tells requires so many notices with a text.
func (seen turn) tells(times int, text string) {
	seen.t.Helper()
	if strings.Count(strings.Join(seen.notices, "\n"), text) != times {
		seen.t.Fatalf("want %d notices with %q:\n%s", times, text, seen.events)
	}
}

// server is one of the test's, outside every sandbox.
type server struct {
	port string // with its colon, as a grant names it
	hits atomic.Int32
}

func (u user) listen(address string) (listener net.Listener, port string) {
	u.T.Helper()
	listener, err := net.Listen("tcp", address)
	u.Check(err)
	u.T.Cleanup(func() { _ = listener.Close() })
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return listener, ":" + port
}

func (u user) serve(address string, handler http.Handler) *server {
	u.T.Helper()
	listener, port := u.listen(address)
	s := &server{port: port}
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Add(1)
		handler.ServeHTTP(w, r)
	})}
	go web.Serve(listener) //nolint:errcheck // it ends with the test
	u.T.Cleanup(func() { _ = web.Close() })
	return s
}

// site starts a server that says hello, on a free port of an address.
func (u user) site(address string) *server { return u.serve(address+":0", saying("hello")) }

const hello = "200 hello"

func (u user) wantHits(s *server, want int) {
	u.T.Helper()
	if got := int(s.hits.Load()); got != want {
		u.T.Fatalf("the server at %s had %d requests, want %d", s.port, got, want)
	}
}

type listed struct {
	Name    string `json:"name"`
	Sandbox string `json:"sandbox"`
	Ports   []struct {
		URL string `json:"url"`
	} `json:"ports"`
}

func (u user) session(name string) listed {
	u.T.Helper()
	var all []listed
	u.Run("sessions", "--json").Exits(0).JSON(&all)
	for _, session := range all {
		if session.Name == name {
			return session
		}
	}
	u.T.Fatalf("no session %s is among %v", name, all)
	return listed{}
}

// urlOf waits until a session shows one port, and returns where the person reaches it.
func (u user) urlOf(name string) (url string) {
	u.T.Helper()
	u.Eventually("the port of "+name, func() bool {
		ports := u.session(name).Ports
		if len(ports) == 1 {
			url = ports[0].URL
		}
		return url != ""
	})
	return url
}

func (u user) logHas(name, text string) bool {
	return strings.Contains(u.Run("export", name, "--json").Exits(0).Stdout, text)
}
