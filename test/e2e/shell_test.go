//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"meltemi/test/harness"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	ctrlG = "\x07"
	ctrlR = "\x12"
	keyUp = "\x1b[A"
)

func openShell(b *harness.Box) *harness.Terminal {
	b.T.Helper()
	shell := b.Terminal("shell")
	shell.Await(`(?s)Meltemi \d.*meltemi>`)
	return shell
}

func leave(b *harness.Box, shell *harness.Terminal) {
	b.T.Helper()
	shell.Enter("exit")
	if status := shell.Wait(); status != 0 {
		b.T.Fatalf("the shell exited with %d:\n%s", status, shell.Text())
	}
}

func promptsOf(b *harness.Box, name string) (prompts []string) {
	var events []struct {
		Prompt struct {
			Text string `json:"text"`
		} `json:"prompt"`
	}
	b.Run("log", name, "--json").Exits(0).JSON(&events)
	for _, e := range events {
		if e.Prompt.Text != "" {
			prompts = append(prompts, e.Prompt.Text)
		}
	}
	return prompts
}

func TestAFirstStartSaysWhatToTryAndThatWorks(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	shell := b.Terminal()
	shell.Await("no agent found")
	shell.Enter(shell.Await(`Try  (session .*")`)[1])
	id := shell.Await(`\? (\d+) demo: run git --version +allow`)[1]
	shell.Await(`● demo +waiting +demo · scripted`)
	shell.Enter("allow " + id)
	shell.Await(`(?s)git version.*rehearse.*demo finished`)
	if !regexp.MustCompile("\a").MatchString(regexp.MustCompile(`\x1b\][^\a]*\a`).ReplaceAllString(shell.Raw(), "")) {
		t.Error("no bell rang for the request")
	}
	leave(b, shell)
}

func TestNoKeyAndNoOutputIsLostWhileSessionsStream(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	shell := openShell(b)
	for i := range 5 {
		shell.Enter(fmt.Sprintf("session -n s%d", i))
	}
	shell.Enter("@s1,s2,s3,s4 stream 500")
	shell.Enter("@s0 stream 500")
	shell.Await(`w109\n`)
	typed := strings.Repeat("the quick 狐 jumps 0123456789 ", 6) + "end"
	shell.Type("@s0 ")
	for i, key := range []rune(typed) {
		shell.Type(string(key))
		if i == 60 {
			shell.Resize(100, 30)
		}
	}
	shell.Enter("")
	shell.Await(`s0 .*1 queued`)
	if got := promptsOf(b, "s0"); got[1] != typed {
		t.Errorf("the prompt arrived as %q", got[1])
	}
	shell.Enter("exit")
	shell.Await("still working: s0, s1")
	leave(b, shell)
	rows := regexp.MustCompile(`(?m)^w(\d+)0 .* w\d+9$`).FindAllStringSubmatch(shell.Text(), -1)
	for i, row := range rows {
		if row[1] != fmt.Sprint(i+1) {
			t.Fatalf("row %d of the session in view is %q:\n%s", i+1, row[0], shell.Text())
		}
	}
	if strings.Contains(shell.Text(), "running") {
		t.Errorf("status rows were left in the scrollback:\n%s", shell.Text())
	}
}

func TestPastesAndMultiLineInputArriveExactly(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Write("../bin/edit", "#!/bin/sh\nprintf ' and\\n\\tedited\\n' >> \"$1\"\n")
	b.Env = append(b.Env, "EDITOR=edit")
	shell := b.Terminal("session", "-n", "s")
	shell.Await(`s>$`)
	long := strings.Repeat("\tfunc 世界() {}\n", 4000)
	for _, pasted := range []string{"if x:\n\ty = \"$z\"", long} {
		shell.Enter("\x1b[200~" + strings.ReplaceAll(pasted, "\n", "\r") + "\x1b[201~")
	}
	shell.Enter("one\\\rtwo\x1b\rthree")
	shell.Type("draft" + ctrlG)
	shell.Await("␉edited")
	shell.Enter("")
	shell.Enter("/compact now")
	shell.Enter("//sessions")
	want := []string{"if x:\n\ty = \"$z\"", long, "one\ntwo\nthree", "draft and\n\tedited", "/compact now", "/sessions"}
	b.Eventually("every prompt", func() bool { return len(promptsOf(b, "s")) == len(want) })
	for i, got := range promptsOf(b, "s") {
		if got != want[i] {
			t.Errorf("prompt %d arrived as %.80q", i+1, got)
		}
	}
	shell.Type("/co\t")
	shell.Await(`/compact +puppet: Shrink the context`)
	shell.Type(ctrlC + ctrlD)
	shell.Await("meltemi>$")
	awaitState(b, "s", "idle")
	leave(b, shell)
}

func TestHistoryPersistsAndCanBeSearched(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	shell := openShell(b)
	shell.Enter("=6*7")
	shell.Enter(" ='secret'")
	shell.Enter("=1+1")
	shell.Await(`\n2\n`)
	leave(b, shell)

	shell = openShell(b)
	shell.Type(keyUp + keyUp)
	shell.Await(`meltemi> =1\+1$`)
	shell.Type(keyUp)
	shell.Await(`meltemi> =6\*7$`)
	shell.Type(ctrlC + ctrlR + "6*")
	shell.Await(`search 6\*: =6\*7$`)
	shell.Enter("")
	shell.Await(`\n42\n`)
	leave(b, shell)
}

func TestTabCompletesWithDescriptions(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	shell := openShell(b)
	shell.Type("sess\t")
	shell.Await(`(?s)session +Open a session.*sessions +List`)
	shell.Type(" -a pup\t")
	shell.Await("session -a puppet$")
	shell.Enter("-n alpha")
	shell.Await(`alpha +idle`)
	shell.Type("@al\t")
	shell.Await(`@alpha +puppet, idle`)
	shell.Type("\t\r")
	shell.Enter("say completed")
	shell.Await(`\ncompleted\n`)
	leave(b, shell)
}

func TestCtrlCClearsThenCancelsAndNeverKills(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	shell := openShell(b)
	shell.Enter("session -n s 'stream 50'")
	shell.Await("w1")
	shell.Type("half a line")
	shell.Await("half a line")
	shell.Type(ctrlC)
	shell.Await("meltemi>$")
	if state := listing(b, "s").State; state != "running" {
		t.Errorf("clearing the line left the session %s", state)
	}
	shell.Type(ctrlC)
	shell.Await(`(?s)s was cancelled.*idle`)
	shell.Type(ctrlC)
	shell.Await("No turn is in view")
	shell.Enter("!echo child-$((1+1)); sleep 100")
	shell.Await("child-2")
	shell.Type(ctrlC)
	shell.Await("exit status")
	shell.Enter("@s say alive")
	shell.Await(`(?s)\nalive\n.*idle`)
	leave(b, shell)
}

func TestTypingAheadAnswersNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	shell := openShell(b)
	shell.Enter("session -a demo -n s")
	shell.Await("s +idle")
	shell.Type("allow 1")
	shell.Await("allow 1")
	b.Run("direct", "s", "--no-wait", "run touch made").Exits(0)
	shell.Await(`\? 1 s: run touch made`)
	shell.Enter("")
	shell.Await("was not on the screen")
	if b.Exists("made") || listing(b, "s").State != "waiting" {
		t.Fatal("a line begun before the request answered it")
	}
	shell.Enter("allow 1")
	shell.Await("(?s)s finished.*idle")
	if !b.Exists("made") {
		t.Error("the second answer did not count")
	}
	leave(b, shell)
}

func TestAOneShotAsksOnItsTerminal(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write("a.txt", "old\n")
	terminal := b.Terminal("session", "-a", "demo", "write a.txt new ;; run touch made ;; ask Which colour?")
	terminal.Await(`(?s)-old\n.*\+new\n.*allow 1\?`)
	terminal.Type("y\ry\r") // the second is typed ahead
	terminal.Await(`(?s)touch made.*allow 2\?`)
	terminal.Enter("")
	terminal.Await(`(?s)Which colour\?.*answer`)
	terminal.Enter("teal")
	terminal.Await(`You answered "teal"`)
	if status := terminal.Wait(); status != 0 || b.Read("a.txt") != "new\n" || b.Exists("made") {
		t.Errorf("exit %d:\n%s", status, terminal.Text())
	}
}

func TestAShellSeesAndSteersADetachedSession(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	shell := openShell(b)
	b.Run("session", "-n", "far", "--detach", "--ask-wait", "2s", "ask 1 make").Exits(0)
	id := shell.Await(`\? (\d+) far: run make`)[1]
	shell.Enter("!sleep 3; echo waited-$((1+1))")
	shell.Await(`(?s)waited-2.*far: run make`)
	shell.Enter("allow " + id)
	b.Run("wait", "far").Exits(0).Says(`"optionId":"once"`)
	shell.Enter("attach far")
	shell.Await(`(?s)far> ask 1 make.*elsewhere.*far>$`)
	shell.Enter("say from here")
	shell.Await(`\nfrom here\n`)
	shell.Enter("/detach")
	leave(b, shell)
	awaitState(b, "far", "idle")
}

func TestAClosedTerminalClosesTheShellsSessions(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	shell := openShell(b)
	shell.Enter("session -n s 'stream 50'")
	shell.Await("w1")
	b.Run("stop").Exits(0).Says("Nothing to stop")
	b.Check(shell.Cmd.Process.Signal(syscall.SIGHUP))
	shell.Wait()
	if state := listing(b, "s").State; state != "closed" {
		t.Errorf("the session is %s", state)
	}
}

func TestPipedInputRunsLineByLineAndStopsAtAFailure(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	script := "\ufeffsession -n a\r\n# a comment\r\nsession -n b\r\n@a,b say it's $HOME; *\r\nattach a\r\nsay " +
		"third\r\n/detach\r\n=1+1\r\n!echo system\r\n@c say no\r\n=3+3\r\n"
	b.Pipe(script, "shell").Exits(1).Says("a: it's $HOME; *", "b: it's $HOME; *", "third\n2\nsystem\n",
		`no session "c"`).Omits("6\n")
	b.Pipe("session 'ask 1 make'\n=3+3\n", "shell").Exits(5).Omits("6\n")
	b.Pipe("session \"unclosed\n", "shell").Exits(2).Says("not closed")
}

func TestAVerbCanRunWhileAFlowWaitsForItsAnswer(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write("flow.lua", `print("answered", require("meltemi").confirm("Go on?"))`)
	shell := openShell(b)
	shell.Enter("run flow.lua")
	shell.Await(`Go on\?.*to look first`)
	shell.Enter("/status")
	shell.Await(`(?s)socket contract.*Go on\?`)
	shell.Enter("y")
	shell.Await(`(?s)answered +true\nmeltemi>$`)
	leave(b, shell)
}

func TestLinesOfEveryLengthReachTheScrollbackWhole(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	shell := openShell(b)
	shell.Enter(`=for n = 70, 250 do print(("~"):rep(n)) print(("^ "):rep(n/2)..("^"):rep(n%2+1)) end print("printed")`)
	text := shell.Await(`(?s)\n(~.*)\nprinted\nmeltemi>$`)[1]
	var tildes, carets int
	for n := 70; n <= 250; n++ {
		tildes += n
		carets = carets + n/2 + n%2 + 1
	}
	if strings.Count(text, "~") != tildes || strings.Count(text, "^") != carets || strings.Trim(text, "~^ \n") != "" ||
		strings.Contains(text, "\n\n") {
		t.Errorf("characters were lost or added:\n%s", text)
	}
	if !strings.Contains(shell.Raw(), strings.Repeat("~", 250)) {
		t.Error("a long word was cut, so it cannot be copied")
	}
	leave(b, shell)
}

func TestTwoQuickCtrlDsDetachAndLeave(t *testing.T) {
	t.Parallel()
	shell := puppetBox(t).Terminal("session", "-n", "s")
	shell.Await(`(?s)idle.*s>$`)
	shell.Type(ctrlD + ctrlD)
	if status := shell.Wait(); status != 0 {
		t.Errorf("exit %d:\n%s", status, shell.Text())
	}
}

func TestAnUnfinishedLineIsPrintedWhenTheViewMoves(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	shell := openShell(b)
	shell.Enter("session -a demo -n one 'say half a line ;; sleep 1h'")
	shell.Await(`\nhalf a line\n`)
	shell.Enter("session -a demo -n two 'say other'")
	shell.Await(`one, so far\nhalf a line\n──\nother\n`)
	shell.Enter("exit")
	leave(b, shell)
}
