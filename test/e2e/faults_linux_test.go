package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"meltemi/test/harness"
)

func processesOf(b *harness.Box) (lines []string) {
	for _, pid := range b.Processes() {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		lines = append(lines, strings.ReplaceAll(string(line), "\x00", " "))
	}
	return lines
}

func awaitNoProcess(b *harness.Box) {
	b.T.Helper()
	b.Eventually("every process to end", func() bool { return len(processesOf(b)) == 0 })
}

// escapees are a plain child, one in a new session, and a daemon that ignores SIGTERM.
const escapees = "spawn exec sleep 1001\nspawn exec setsid sleep 1002\nspawn (trap '' TERM; setsid sleep 1003 &)\n"

func TestNothingOutlivesItsSession(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"close", "SIGKILL", "SIGTERM", "SIGHUP"} {
		b := puppetBox(t)
		owner := b.Command("meltemi", "session", "-n", "s", escapees+"stream 10")
		wait := b.Start(owner)
		b.Eventually("three children", func() bool {
			return strings.Count("\n"+strings.Join(processesOf(b), "\n"), "\nsleep 100") == 3
		})
		if ending == "close" {
			b.Run("close", "s").Exits(0)
		} else {
			b.Check(owner.Process.Signal(unix.SignalNum(ending)))
		}
		wait()
		if ending != "SIGKILL" && len(processesOf(b)) > 0 {
			t.Errorf("after %s these remain: %q", ending, processesOf(b))
		}
		awaitNoProcess(b)
	}
}

// killAtRandom runs meltemi and kills it at a random point of the time that a whole run takes.
func killAtRandom(b *harness.Box, random *rand.Rand, whole time.Duration, args ...string) harness.Outcome {
	cmd := b.Command("meltemi", args...)
	wait := b.Start(cmd)
	time.Sleep(time.Duration(random.Float64() * 1.1 * float64(whole)))
	_ = cmd.Process.Kill()
	return wait()
}

func TestKillsDuringTurnsLoseNothing(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Write("../config/permissions.toml", "[[rule]]\neffect = \"allow\"\ncommand = \"make\"\n")
	const work = "spawn exec setsid sleep 1002\nask 20 make\nflood 2000\nask 20 make"
	began := time.Now()
	b.Run("session", "-n", "s", work).Exits(0)
	whole := time.Since(began)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range killsToTry() {
		marker := fmt.Sprintf("say round %d.", i)
		shown := killAtRandom(b, random, whole, "direct", "s", "--events", marker+"\n"+work).Stdout
		awaitNoProcess(b)
		log := rawLog(b, "s")
		round := log[max(0, strings.LastIndex(log, marker)):]
		if strings.Contains(shown, marker) && !strings.Contains(log, marker) {
			t.Fatalf("kill %d: an acknowledged prompt is not in the log", i)
		}
		shown, _, _ = strings.Cut(shown, `"type":"result"`) // a run that finishes repeats its answer
		if strings.Count(round,
			`"type":"decision"`) < max(strings.Count(shown, `"type":"decision"`), 20*strings.Count(shown, `optionId`)) {
			t.Fatalf("kill %d: an acknowledged decision is not in the log", i)
		}
		b.Run("direct", "s", "say next").Exits(0).Says("next")
	}
	if left, _ := filepath.Glob(b.Path("../data/*/*.sock")); len(left) > 0 {
		t.Errorf("dead sockets remain: %q", left)
	}
}

// A limit on file size stands in for a full disk: writes past it fail in the same way.
func TestADecisionThatCannotBeLoggedIsNotAnAllow(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	owner := b.Command("meltemi", "session", "-a", "demo", "-n", "s", "--ask-wait", "1h", "run touch made")
	wait := b.Start(owner)
	id := awaitRequest(b, "s")
	awaitInLog(b, "s", `"type":"request"`)
	size := uint64(len(rawLog(b, "s")) + 20)
	b.Check(unix.Prlimit(owner.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: size}, nil))
	b.Run("allow", id).Exits(1).Says("log cannot be written")
	wait().Exits(1).Says("log cannot be written")
	if b.Exists("made") {
		t.Error("the command ran")
	}
	b.Run("direct", "s", "say back").Exits(0).Says("back")
}

func TestOpeningAndClosingSessionsLeaksNoDescriptor(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	serve := b.Command("meltemi", "serve")
	wait := b.Start(serve)
	client := dial(b, statusOf(b).Endpoint)
	client.call("initialize", "{}")
	cycle := func(n int) int {
		for range n {
			client.expect("session", `{"name":"s","prompt":"hello"}`, `"text":"ok"`)
			client.expect("close", `["s"]`, `"closed"`)
		}
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", serve.Process.Pid))
		b.Check(err)
		return len(open)
	}
	before := cycle(3)
	after := cycle(40)
	if after > before {
		t.Errorf("%d descriptors became %d", before, after)
	}
	b.Run("stop").Exits(0)
	wait().Exits(0)
}
