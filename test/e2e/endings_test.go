//go:build unix

package e2e

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"meltemi/test/harness"
)

// headOf runs meltemi as `meltemi ARGS | head -1` does, and checks that it leaves without a complaint.
func headOf(b *harness.Box, args ...string) {
	b.T.Helper()
	reader, writer, err := os.Pipe()
	b.Check(err)
	var said strings.Builder
	cmd := b.Command("meltemi", args...)
	cmd.Stdout = writer
	cmd.Stderr = &said
	b.Check(cmd.Start())
	b.Check(writer.Close())
	_, err = bufio.NewReader(reader).ReadString('\n')
	b.Check(err)
	b.Check(reader.Close())
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 141 || said.Len() > 0 {
		b.T.Errorf("%v ended with %v, saying %q", args, err, said.String())
	}
}

func TestAClosedPipeEndsAVerbInGoodOrder(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	headOf(b, "session", "-n", "own", "stream 500")
	if state := listing(b, "own").State; state != "closed" {
		t.Errorf("the one-shot's session is %s", state)
	}
	b.Run("session", "-n", "far", "--detach").Exits(0)
	headOf(b, "direct", "far", "stream 500")
	headOf(b, "log", "far", "--follow")
	if state := listing(b, "far").State; state != "running" {
		t.Errorf("the other process's session is %s", state)
	}
	for _, write := range []string{`print("x")`, `io.write("x\n")`, `io.stdout:write("x\n")`} {
		b.Write("loop.lua", "while true do "+write+" end")
		headOf(b, "run", "loop.lua")
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Write("out", "")
	for _, line := range []string{"session -n s hello", "log s", "export s", "sessions --json"} {
		readOnly := b.Command("/bin/sh", "-c", "meltemi "+line+" 1<out")
		b.Start(readOnly)().Exits(1).Says("the output is incomplete")
	}
}

func TestOneCtrlCEndsAWaitOnTheTerminal(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "far", "--detach", "say so far").Exits(0)
	for shown, args := range map[string][]string{
		"Ctrl-D":      {"session", "-"},
		"so far":      {"log", "far", "--follow"},
		`allow \d+\?`: {"session", "ask 1 make"},
	} {
		terminal := b.Terminal(args...)
		terminal.Await(shown)
		terminal.Type(ctrlC)
		status := terminal.Wait()
		if status != 130 || (args[0] == "log" && strings.Contains(terminal.Text(), "error")) {
			t.Errorf("%v ended with %d:\n%s", args, status, terminal.Text())
		}
	}
}

func TestTheShellOutlivesAnOwnerAndLeavesOneThatItFollows(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	owner := b.Command("meltemi", "session", "-n", "doomed", "--ask-wait", "1h", "ask 1 make")
	wait := b.Start(owner)
	awaitRequest(b, "doomed")
	shell := openShell(b)
	shell.Enter("attach doomed")
	shell.Await(`\? 1 doomed: run make`)
	b.Check(owner.Process.Signal(syscall.SIGKILL))
	wait()
	b.Eventually("an empty tray", func() bool { return !strings.Contains(shell.Text(), "doomed: run make") })

	b.Run("session", "-n", "far", "--detach", "say so far").Exits(0)
	shell.Enter("/log far --follow")
	shell.Await("so far")
	shell.Enter("/attach far")
	shell.Enter("/exit")
	shell.Await("still working: /log far")
	shell.Enter("/exit")
	if status := shell.Wait(); status != 0 || listing(b, "far").State != "idle" {
		t.Errorf("exit %d:\n%s", status, shell.Text())
	}
}

func TestTabCompletesFilesAfterAnEqualsSignAndInQuotes(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Write("my notes.txt", "")
	shell := openShell(b)
	shell.Type("session --file=my\t")
	shell.Await(`--file=my\\ notes.txt$`)
	shell.Type("'a b' --file \"my no\t")
	shell.Await(`'a b' --file my\\ notes.txt$`)
	shell.Type(ctrlC)
	leave(b, shell)
}

func TestHelpFitsEightyColumns(t *testing.T) {
	t.Parallel()
	terminal := harness.New(t).Terminal("help")
	terminal.Wait()
	_, verbs, _ := strings.Cut(terminal.Text(), "Run:\n")
	verbs, _, _ = strings.Cut(verbs, "Flags:")
	for row := range strings.Lines(verbs) {
		if row != "\n" && !strings.HasPrefix(row, "  ") && !strings.HasSuffix(row, ":\n") {
			t.Errorf("a summary ran over into %q", row)
		}
	}
}
