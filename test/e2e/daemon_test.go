//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"meltemi/test/harness"
)

const hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"version":1}}` + "\n"

type statusReport struct {
	Endpoint  string `json:"endpoint"`
	Serving   bool   `json:"serving"`
	Processes []struct {
		PID      int    `json:"pid"`
		Role     string `json:"role"`
		Endpoint string `json:"endpoint"`
	} `json:"processes"`
}

func statusOf(b *harness.Box) (s statusReport) {
	b.T.Helper()
	b.Run("status", "--json").Exits(0).JSON(&s)
	return s
}

// socketClient makes one call at a time.
type socketClient struct {
	net.Conn
	box     *harness.Box
	answers *bufio.Reader
}

func dial(b *harness.Box, endpoint string) *socketClient {
	b.T.Helper()
	var conn net.Conn
	b.Eventually("the socket", func() bool {
		conn, _ = net.Dial("unix", endpoint)
		return conn != nil
	})
	b.T.Cleanup(func() { _ = conn.Close() })
	return &socketClient{conn, b, bufio.NewReader(conn)}
}

func (c *socketClient) call(method, params string) string {
	c.box.T.Helper()
	fmt.Fprintf(c, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
	answer, err := c.answers.ReadString('\n')
	c.box.Check(err)
	return answer
}

func (c *socketClient) expect(method, params, want string) {
	c.box.T.Helper()
	if answer := c.call(method, params); !strings.Contains(answer, want) {
		c.box.T.Fatalf("%s %s: want %s in %s", method, params, want, answer)
	}
}

func TestServeBridgeAndStop(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	// Far longer than a socket's address can be.
	b.Env = append(b.Env, "MELTEMI_DATA_DIR="+filepath.Join(b.Root, strings.Repeat("long-ñame/", 30)))
	served := b.Start(b.Command("meltemi", "serve"))
	client := dial(b, statusOf(b).Endpoint)
	client.expect("sessions", "{}", "came before initialize")
	client.expect("initialize", `{"version":0}`, `"kind":"contract"`)
	client.expect("initialize", `{"version":99}`, `"version":1,`)
	client.expect("session", `{"name":"s","prompt":"say over the socket"}`, `"text":"over the socket"`)
	client.expect("direct", `["s","say by position"]`, `"text":"by position"`)
	client.expect("direct", `{"sesion":"s"}`, `did you mean \"session\"`)
	client.expect("shell", `{}`, `"kind":"usage"`)
	b.Run("serve").Exits(3).Says("already running")

	b.Pipe(hello+`{"id":1,"method":"direct","params":["s","say bridged"]}`+"\nnot json\n", "bridge").Exits(0).
		Says(`"role":"serve"`, `"text":"bridged"`, "-32700")
	b.Run("direct", "s", "say from a terminal").Exits(0).Says("from a terminal")
	b.Run("stop").Exits(0).Says("stopped serve")
	if state := listing(b, "s").State; state != "closed" {
		t.Errorf("after stop the session is %s", state)
	}
	served().Exits(0)

	withEvents := strings.Replace(hello, `"version":1`, `"events":true`, 1)
	b.Pipe(withEvents+`{"id":1,"method":"direct","params":["s","say alone"]}`+"\n", "bridge").Exits(0).
		Says(`"role":"bridge"`, `"method":"event"`, `"text":"alone"`)
}

func TestAOneShotRunsWhatWasQueuedOnIt(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	first := b.Start(b.Command("meltemi", "session", "-n", "s", "--ask-wait", "1h", "ask 1 make"))
	id := awaitRequest(b, "s")
	b.Run("session", "-n", "s", "hello").Exits(3).Says("already called s")
	b.Run("direct", "s", "--no-wait", "say dropped").Exits(0)
	third := b.Start(b.Command("meltemi", "direct", "s", "say third"))
	b.Eventually("two queued prompts", func() bool { return listing(b, "s").Queued == 2 })
	b.Run("queue", "s", "--drop", "2").Exits(0).Says("3  say third").Omits("dropped")
	b.Run("wait", "s", "--timeout", "10ms").Exits(4).Says("still working")
	b.Run("deny", id).Exits(0)
	if got := third().Exits(0).Stdout; got != "third\n" {
		t.Errorf("the second terminal got %q", got)
	}
	first().Exits(0).Omits("third")
	b.Run("log", listing(b, "s").Session[:5]).Says("third").Omits("dropped")
}

func TestEventsStreamAsJSONLines(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	lines := strings.Split(strings.TrimSpace(b.Run("session", "-n", "s", "--events", "say hi").Exits(0).Stdout), "\n")
	last := lines[len(lines)-1]
	if !strings.Contains(last, `"text":"hi","stop_reason":"end_turn"`) ||
		!strings.Contains(lines[0], `"type":"header"`) {
		t.Error(lines)
	}
	b.Run("direct", "s", "--no-wait", "stream 50").Exits(0)
	followed := b.Start(b.Command("meltemi", "log", "s", "--follow"))
	awaitInLog(b, "s", "w3")
	b.Run("close", "s").Exits(0)
	followed().Exits(0).Says("hi", "w0 w1 w2 w3", "cancelled")
}

func TestCtrlCCancelsAOneShotAndAForwardedTurn(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "far", "--detach").Exits(0)
	for name, args := range map[string][]string{"near": {"session", "-n", "near"}, "far": {"direct", "far"}} {
		cmd := b.Command("meltemi", append(args, "--json", "stream 50")...)
		wait := b.Start(cmd)
		awaitInLog(b, name, "w1")
		b.Check(cmd.Process.Signal(os.Interrupt))
		wait().Exits(130).Says(`"stop_reason":"cancelled"`, `"text":"w0 w1`)
	}
	awaitState(b, "far", "idle")
}

func TestManyTerminalsResumeOneSessionAtOnce(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "hello").Exits(0)
	outcomes := make([]harness.Outcome, 8)
	var all sync.WaitGroup
	for i := range outcomes {
		wait := b.Start(b.Command("meltemi", "direct", "s", fmt.Sprint("say answer", i)))
		all.Go(func() { outcomes[i] = wait() })
	}
	all.Wait()
	for i, outcome := range outcomes {
		if outcome.Exits(0).Stdout != fmt.Sprint("answer", i, "\n") {
			t.Error(outcome)
		}
	}
	b.Run("sessions").Says("9 turns")
}

func TestAKilledOwnerLeavesAnInterruptedSessionWithItsQueue(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	owner := b.Command("meltemi", "session", "-n", "s", "say working\ndeaf")
	wait := b.Start(owner)
	awaitInLog(b, "s", `"text":"working"`)
	b.Run("direct", "s", "--no-wait", "say never one").Exits(0)
	b.Run("direct", "s", "--no-wait", "say never two").Exits(0)
	b.Check(owner.Process.Kill())
	wait()
	awaitState(b, "s", "interrupted")
	b.Run("queue", "s").Exits(0).Says("never one", "never two")
	b.Run("queue", "s", "--drop", "2").Exits(0).Omits("never one")
	b.Run("wait", "s").Exits(1).Says("interrupted")

	logs, _ := filepath.Glob(b.Path("../data/sessions/*/*.jsonl"))
	b.Write(logs[0], b.Read(logs[0])+`{"type":"update","t":1,"update":{"sessionUp`)
	b.Run("log", "s").Exits(0).Says("working")
	resumed := b.Run("direct", "s", "say back").Exits(0).Says("is not sent now: say never two")
	if resumed.Stdout != "back\n" {
		t.Error(resumed)
	}
	b.Run("log", "s").Exits(0).Says("working", "back")
}

func TestDataIsPrivate(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "--detach", "ask 1 make").Exits(0)
	awaitRequest(b, "s")
	b.Check(filepath.Walk(b.Path("../data"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}

func TestAStuckOrSuspendedPeerHoldsNothingUp(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "--detach").Exits(0)
	owner := statusOf(b).Processes[0]
	stuck := dial(b, owner.Endpoint)
	stuck.call("initialize", `{"events":true,"dir":`+strconv.Quote(b.Dir)+`}`)
	fmt.Fprintln(stuck, `{"id":2,"method":"log","params":{"session":"s","follow":true}}`) // and never reads again
	b.Run("direct", "s", "flood 30000").Exits(0).Says("w0 ")

	b.Check(syscall.Kill(owner.PID, syscall.SIGSTOP))
	b.Run("sessions").Exits(0).Says("idle")
	b.Run("pending").Exits(0)
	b.Run("log", "s").Exits(0)
	suspended := b.Run("direct", "s", "say lost")
	b.Check(syscall.Kill(owner.PID, syscall.SIGCONT))
	suspended.Exits(1).Says("does not answer", "fg")
	b.Run("stop").Exits(0)
	b.Eventually("the owner to leave", func() bool { return len(statusOf(b).Processes) == 0 })
	b.Run("log", "s", "--turns", "1").Omits("lost")
}
