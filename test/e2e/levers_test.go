//go:build unix

package e2e

import (
	"strings"
	"testing"

	"meltemi/test/harness"
)

func wantHeard(b *harness.Box, requests ...string) {
	b.T.Helper()
	got := dialsHeard(b)
	want := strings.Join(requests, "\n")
	if got != want {
		b.T.Errorf("the agent was sent:\n%s\nwant:\n%s", got, want)
	}
}

func TestLeversAreSetInOrderAndAgainOnResume(t *testing.T) {
	for _, flag := range []string{"prompt", "late"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			b := dialsBox(t, flag)
			b.Run("session", "-n", "s", "--model", "big", "--effort", "max", "go", "--json").Exits(0).
				Says(`"text":"big max `, `"model":"big","effort":"max"`)
			b.Run("direct", "s", "go").Exits(0).Says("big max")
			model := `set_config_option llm="big"`
			effort := `set_config_option think="max"`
			wantHeard(b, "new", model, effort, "prompt", "resume", model, effort, "prompt")
		})
	}
}

func TestALegacyModelListIsTheModelOption(t *testing.T) {
	t.Parallel()
	b := dialsBox(t, "legacy")
	b.Run("session", "-n", "s", "--model", "big", "go", "--json").Exits(0).Says(`"model":"big"`)
	b.Run("session", "--model", "huge", "go").Exits(3).Says("it offers small, big")
	wantHeard(b, "new", "set_model big", "prompt", "new")
	if log := rawLog(b, "s"); strings.Contains(log, "fak...") {
		t.Errorf("the answer to set_model is in the log:\n%s", log)
	}
}

func TestARefusedLeverSendsNoPrompt(t *testing.T) {
	for _, c := range []struct{ agent, levers, says string }{
		{"bare", "--model big", "it announced no options"},
		{"uncategorised", "--model big", "no option of category model, only llm, think"},
		{"twice", "--model big", "2 options of category model: llm, helper"},
		{"many", "--model huge", "extra-10 and 10 more"},
		{"plain", "--model bigg", `did you mean \"big\"`},
		{"plain", "--effort max", "it offers low, high"},
		{"plain", "--model plain --effort low", "no option of category thought_level for plain"},
		{"plain", "--model stubborn", `its answer left \"small\"`},
		{"late", "--model swapped", `its answer left \"plain\"`},
		{"plain", "--model loosening", `moved its level from \"ask\" to \"yolo\"`},
		{"plain", "--model erring", "not on your plan"},
		{"plain", "--model silent", "no answer within 1s"},
	} {
		t.Run(c.agent+c.levers, func(t *testing.T) {
			t.Parallel()
			b := dialsBox(t, c.agent)
			if strings.HasSuffix(c.levers, "silent") {
				useDials(b, "[sessions]\nlever-wait = 1\n")
			}
			b.Run(append([]string{"session", "-n", "s", "go", "--json"}, strings.Fields(c.levers)...)...).Exits(3).
				Says(`"code":2007`, c.says)
			b.Run("sessions", "--json").Says(`"state":"lever_refused"`).Omits(`"model":`, `"effort":`)
			if heard := dialsHeard(b); strings.Contains(heard, "prompt") {
				t.Errorf("a prompt was sent:\n%s", heard)
			}
		})
	}
}

func TestCancelWhileALeverIsSetEndsTheSession(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	opening := b.Start(b.Command("meltemi", "session", "-n", "s", "--model", "silent", "go"))
	b.Eventually("the lever", func() bool {
		return b.Exists("../home/heard") && strings.Contains(b.Read("../home/heard"), "silent")
	})
	b.Run("cancel", "s").Exits(0)
	opening().Exits(130)
	b.Run("sessions", "--json").Says(`"state":"closed"`).Omits(`"model":`)
	wantHeard(b, "new", `set_config_option llm="silent"`)
}

func TestSetOptionIsKeptAcrossResumes(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	b.Run("session", "-n", "s", "--effort", "high", "--detach").Exits(0)
	b.Run("options", "s").Exits(0).Says("llm", "low, high", "locked")
	b.Run("set-option", "s", "model", "big").Exits(0).Says("model is now big")
	b.Run("set-option", "s", "fast", "yes").Exits(3).Says("true or false")
	b.Run("set-option", "s", "fast", "true").Exits(0)
	b.Run("direct", "s", "go").Exits(0).Says("big high")
	wantHeard(b, "new", `set_config_option think="high"`, `set_config_option llm="big"`,
		`set_config_option think="high"`, "set_config_option fast=true", "prompt")
	b.Run("close", "s").Exits(0)
	b.Run("direct", "s", "go").Exits(0).Says("big high")

	b.Run("set-option", "s", "think", "max").Exits(0).Says("when it resumes")
	b.Run("set-option", "s", "think", "maxx").Exits(3).Says(`did you mean "max"`)
	b.Run("set-option", "s", "fast", "true").Exits(3).Says("has ended")
	b.Run("options", "s", "effort").Exits(0).Says("max   (current)")
	b.Run("direct", "s", "go", "--no-wait").Exits(0)
	b.Run("wait", "s").Exits(0).Says("big max")

	// A model without efforts drops the one that was kept, or no resume could succeed.
	b.Run("set-option", "s", "llm", "plain").Exits(0)
	b.Run("close", "s").Exits(0)
	b.Run("direct", "s", "go").Exits(0).Says("plain")
	b.Run("log", "s").Says("effort max no longer holds")
}

func TestAResumeWhoseModelIsGoneHasAWayOut(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	b.Run("session", "-n", "s", "--model", "big", "go").Exits(0)
	useDials(b, "", "retired")
	b.Run("direct", "s", "go").Exits(3).Says(`did not take model "big"`, "set-option s model VALUE")
	b.Run("set-option", "s", "model", "default").Exits(0)
	b.Run("direct", "s", "go").Exits(0).Says("small")
}

func TestSetOptionIsNoWayRoundTheGate(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	b.Run("session", "-n", "s", "--detach").Exits(0)
	b.Run("set-option", "s", "level", "yolo").Exits(3).Says("locked")
	b.Run("set-option", "s", "auto_approve", "true").Exits(3).Says("locked")
	b.Run("set-option", "s", "nothing", "x").Exits(3).Says("only llm, think")
	wantHeard(b, "new")

	// A refusal that changes nothing leaves the session open. One that moves anything ends it.
	for value, state := range map[string]string{
		"erring":    "idle",
		"stubborn":  "idle",
		"loosening": "lever_refused",
		"swapped":   "lever_refused",
		"dying":     "failed",
	} {
		b.Run("session", "-n", value, "--detach").Exits(0)
		if b.Run("set-option", value, "model", value).Status == 0 {
			t.Errorf("%s was taken", value)
		}
		awaitState(b, value, state)
		b.Run("direct", value, "go").Exits(0).Says("small")
	}
}

func TestSetOptionThatMovesTheModeLaterStopsTheNextPrompt(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	b.Run("session", "-n", "s", "--detach").Exits(0)
	b.Run("set-option", "s", "fast", "true").Exits(0)
	b.Write("../home/cue", "")
	awaitInLog(b, "s", "current_mode_update")
	b.Run("direct", "s", "go").Exits(3).Says(`moved its mode from "ask" to "yolo"`)
	awaitState(b, "s", "closed")
	wantHeard(b, "new", "set_config_option fast=true")
}

func TestSetOptionFallsBetweenTurns(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Run("session", "-a", "demo", "-n", "s", "--detach", "--ask-wait", "5m", "run touch x").Exits(0)
	request := awaitRequest(b, "s")
	b.Run("direct", "s", "--no-wait", "say next").Exits(0)
	setting := b.Terminal("set-option", "s", "model", "rehearsal")
	setting.Await("waits for the running turn")
	b.Run("deny", request).Exits(0)
	setting.Await("model is now rehearsal")
	b.Run("wait", "s", "--json").Says(`"turn":2`, `"model":"rehearsal"`)
	first, _, _ := strings.Cut(rawLog(b, "s"), `"type":"settings"`)
	if !strings.Contains(first, `"turn":1,"model":"scripted"`) {
		t.Errorf("the first turn should list the model it ran with:\n%s", first)
	}
}

func TestCompletionStartsNoAgent(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	b.Run("__complete", "session", "--model", "").Omits("small")
	wantHeard(b)
	b.Run("session", "-n", "s", "go").Exits(0)
	dialsHeard(b)
	b.Run("__complete", "session", "--model", "s").Says("small", "stubborn").Omits("big")
	b.Run("__complete", "session", "-a", "dials", "--effort", "").Says("low", "high")
	b.Run("__complete", "session", "-a", "demo", "--effort", "").Omits("low")
	b.Run("__complete", "set-option", "s", "").Says("llm", "fast").Omits("level", "auto_approve")
	b.Run("__complete", "set-option", "s", "fast", "").Says("true", "false")
	wantHeard(b)
}
