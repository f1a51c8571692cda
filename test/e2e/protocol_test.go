package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestEveryUpdateArrivesInOrderAndIsLogged(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	words := strings.Fields(b.Run("session", "-n", "s", "flood 100000").Exits(0).Stdout)
	if len(words) != 100_000 {
		t.Fatalf("%d updates were shown", len(words))
	}
	for i, word := range words {
		if word != fmt.Sprint("w", i) {
			t.Fatalf("update %d is %q", i, word)
		}
	}
	if logged := strings.Count(rawLog(b, "s"), "agent_message_chunk"); logged != 100_000 {
		t.Errorf("%d updates were logged", logged)
	}
}

func TestOneLineOf64MiB(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	want := strings.Repeat("x", 64<<20) + "end"
	if got := b.Run("session", "-n", "s", "huge 64\nsay end").Exits(0).Stdout; got != want+"\n" {
		t.Errorf("%d bytes were shown", len(got))
	}
	if !strings.Contains(rawLog(b, "s"), want[:64<<20]) {
		t.Error("the line is not in the log")
	}
}

func TestWhatIsNotUnderstoodIsLoggedAndPassedOver(t *testing.T) {
	t.Parallel()
	b := puppetBox(t, "banner")
	b.Run("session", "-n", "s", strings.Join([]string{
		`update {"sessionUpdate":"hologram","depth":3}`,
		`update {"sessionUpdate":"agent_message_chunk","content":null}`,
		`update {"sessionUpdate":"tool_call","toolCallId":"t","title":7}`,
		`request vendor/thing {"a":1}`,
		`raw {"jsonrpc":"2.0","method":"vendor/notify"}`,
		`raw {"cut short`,
		"say still here",
	}, "\n")).Exits(0).Says("-32601", "still here")
	log := rawLog(b, "s")
	for _, kept := range []string{
		"Welcome to Puppet!", "no newline after this:", `"hologram"`, `"text":"vendor/thing`, `"text":"vendor/notify`,
		`"text":"{\"cut short"`,
	} {
		if !strings.Contains(log, kept) {
			t.Errorf("%s is not in the log", kept)
		}
	}
}

func TestAgentTextNeverActsOnTheTerminal(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", `say a\u001b[2Jb\rc\u009bd <T> &amp;`).Exits(0).Says(`a␛[2Jb␍c\u009bd <T> &amp;`)
	b.Run("direct", "s", "--no-wait", `ask 1 rm -rf x\rls \u001b[2K\u202e`).Exits(0)
	awaitRequest(b, "s")
	b.Run("pending").Says(`rm -rf x␍ls ␛[2K\u202e`)
	for _, verb := range []string{"log", "export"} {
		b.Run(verb, "s").Exits(0).Says("<T>").Omits("\x1b", "\r", "\u009b", "\u202e")
	}
}

func TestPlansThoughtsToolsAndDiffsAreShown(t *testing.T) {
	t.Parallel()
	outcome := puppetBox(t).Run("session", strings.Join([]string{
		`update {"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"pondering"}}`,
		`update {"sessionUpdate":"plan","entries":[{"content":"first","status":"completed"},{"content":"second",` +
			`"status":"pending"}]}`,
		"say before",
		`update {"sessionUpdate":"tool_call","toolCallId":"t","title":"Edit a","kind":"edit",` +
			`"content":[{"type":"diff","path":"a","oldText":"old\n","newText":"new\n"}]}`,
		`update {"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed"}`,
		"say after",
	}, "\n")).Exits(0).Says("pondering", "✓ first", "○ second", "Edit a", "-old", "+new")
	if outcome.Stdout != "before\nafter\n" {
		t.Errorf("standard output holds more than the answer: %q", outcome.Stdout)
	}
}

func TestFilesAndImagesInPrompts(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Write("my notes.txt", "remember this")
	b.Write("shot.png", "PNG")
	b.Run("session", "echo", "--file", "my notes.txt").Exits(0).Says(`resource_link`, "my%20notes.txt")
	b.Run("session", "echo", "--file", "shot.png").Exits(3).Says("does not take images")
	b.Run("session", "echo", "--file", "absent").Exits(3).Says("cannot attach")
	usePuppet(b, "rich")
	b.Run("session", "echo", "--file", "my notes.txt", "--file", "shot.png").Exits(0).Says("remember this",
		`"data":"UE5H"`, "image/png")
}

func TestAnAnswerSurvivesTheAgentsExit(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	for range 20 {
		b.Run("session", "say last words\nleave").Exits(0).Says("last words")
	}
}

func TestADeathMidTurnGivesStatusAndStderr(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "say so far\ndie 42 out of <memory>").Exits(1).Says("so far",
		"exited with status 42", "out of <memory>")
	awaitState(b, "s", "failed")
	b.Run("direct", "s", "say back").Exits(0).Says("back")
}

func TestHandshakeHasATimeLimit(t *testing.T) {
	t.Parallel()
	b := puppetBox(t, "mute")
	b.Write("../config/config.toml", b.Read("../config/config.toml")+"[sessions]\nhandshake-wait = 0.2\n")
	b.Run("session", "hello").Exits(3).Says("did not answer initialize within 200ms", "handshake-wait")
}

func TestALiteralAgentCommand(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Write("../config/config.toml", "[agent]\ncommand = [\"puppet\"]\n")
	b.Run("session", "-n", "s", "say literal").Exits(0).Says("literal")
	b.Run("direct", "s", "say again").Exits(0)
}

func TestAPersonsAnswersReachTheAgentAsOnceOrReject(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "--detach", "ask 1 make one").Exits(0)
	id := awaitRequest(b, "s")
	b.Run("pending", "--json").Says(`"id":`+id, `"title":"run make one"`)
	b.Run("allow", id).Exits(0)
	b.Run("wait", "s").Exits(0).Says(`"optionId":"once"`)
	b.Run("allow", id).Exits(1).Says("is not waiting")

	b.Run("direct", "s", "--no-wait", "ask 1 make two").Exits(0)
	b.Run("deny", awaitRequest(b, "s")).Exits(0)
	b.Run("wait", "s").Exits(0).Says(`"optionId":"no"`).Omits("cancelled")
	if n := strings.Count(rawLog(b, "s"), `"by":"person"`); n != 2 {
		t.Errorf("%d decisions are logged as the person's", n)
	}
}

func TestCancelAnswersAPendingRequestAndEmptiesTheTray(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	wait := b.Start(b.Command("meltemi", "session", "-n", "s", "--ask-wait", "1h", "ask 1 make"))
	awaitRequest(b, "s")
	b.Run("cancel", "s").Exits(0)
	wait().Exits(130).Says(`"outcome":"cancelled"`)
	b.Run("pending", "--json").Says("[]")
}

func TestAskWaitRunsOut(t *testing.T) {
	t.Parallel()
	puppetBox(t).Run("session", "--ask-wait", "50ms", "ask 1 make").Exits(5).Says(`"optionId":"no"`,
		"nobody could be asked")
}

func TestAQuestionIsAnsweredFromAnotherTerminal(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "--detach",
		`request elicitation/create {"mode":"form","message":"Which store?","requestedSchema":`+
			`{"type":"object","required":["db"],"properties":{"db":{"type":"string","enum":["SQLite","Postgres"]},`+
			`"replicas":{"type":"integer"}}}}`).Exits(0)
	id := awaitRequest(b, "s")
	b.Run("pending").Says("Which store?", "2. Postgres")
	b.Run("allow", id).Exits(2).Says("needs a value for db")
	b.Run("allow", id, "Oracle").Exits(2).Says("SQLite, Postgres")
	b.Run("allow", id, "2", "replicas=3").Exits(0)
	b.Run("wait", "s").Says(`{"action":"accept","content":{"db":"Postgres","replicas":3}}`)
}

func TestAnAgentThatIgnoresCancelIsEndedAndCanResume(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "--detach", "say listening\ndeaf").Exits(0)
	awaitInLog(b, "s", `"text":"listening"`)
	b.Run("cancel", "s").Exits(0).Says("s is cancelling")
	b.Run("wait", "s").Exits(130)
	b.Run("direct", "s", "say back").Exits(0).Says("back")
}

func TestReplayIsNeitherShownNorLogged(t *testing.T) {
	t.Parallel()
	b := puppetBox(t, "load")
	b.Run("session", "-n", "s", "say one").Exits(0)
	b.Run("direct", "s", "say two").Exits(0).Says("two").Omits("replayed")
	if log := rawLog(b, "s"); strings.Contains(log, "replayed") || !strings.Contains(log, `"resumed":true`) {
		t.Error(log)
	}
}

func TestAConversationThatCannotResumeIsNeverBlank(t *testing.T) {
	t.Parallel()
	for flag, words := range map[string]string{
		"no-resume": "cannot resume conversations",
		"lost":      "no longer has its conversation",
	} {
		b := puppetBox(t, flag)
		b.Run("session", "-n", "s", "say one").Exits(0)
		for range 2 {
			b.Run("direct", "s", "say blank").Exits(3).Says(words).Omits("blank\n")
		}
	}
}

func TestPromptsPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Pipe(strings.Repeat("x", 8<<20), "session", "-").Exits(3).Says("limit of 7 MiB")
	b.Run("sessions", "--json").Says("[]")
}
