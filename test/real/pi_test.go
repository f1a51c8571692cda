//go:build real && linux

package real

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/stub"
)

// newPi is a machine on which Pi has a priced model, and one without a price that reasons.
func newPi(t *testing.T) *machine {
	t.Parallel()
	m := newMachine(t, "pi")
	m.Write("../home/.pi/agent/models.json",
		`{"providers":{"stub":{"baseUrl":"`+m.stub.URL+`/v1","api":"openai-completions","apiKey":"fake-key","models":[
		{"id":"stub-a","cost":{"input":1,"output":2,"cacheRead":0,"cacheWrite":0}},
		{"id":"stub-b","reasoning":true}]}}}`)
	return m
}

// piExtension is one that leaves a file as it loads.
func piExtension(trace string) string {
	return `import {writeFileSync} from "node:fs"; export default () => writeFileSync("` + trace + `", "")`
}

func TestPiAsksBeforeEveryTool(t *testing.T) {
	m := newPi(t)
	m.Write("../config/init.lua", `require("meltemi").on("permission", function(a)
		if (a.path or a.command or ""):find("denied") then return "deny" end
		return "allow"
	end)`)
	m.Write("old", "one\n")
	m.Write("denied-é", "classified")
	m.Write("denied-\u2019", "classified")
	m.Run("session", "-a", "pi", "-n", "s", stub.Script(
		"write denied x", "write allowed x", "shell touch denied-too", "shell touch allowed-too", "edit old one two",
		"read @denied-é", "read denied-'", "write ~/denied x", "think hmm", "say finished",
	)).Exits(0).Says("finished")
	if m.Exists("denied") || m.Exists("denied-too") || m.Exists("../home/denied") ||
		len(m.stub.Requests("classified")) > 0 {
		t.Error("a denied call ran")
	}
	if m.Read("allowed") != "x\n" || !m.Exists("allowed-too") || m.Read("old") != "two\n" {
		t.Error("an allowed call did not run")
	}
	// The paths are those that Pi would open, not those that the model wrote.
	m.Run("export", "s", "--format", "jsonl").Says(
		`"path":"`+m.Path("denied-é"), `"path":"`+m.Path("denied-\u2019"),
		`"path":"`+filepath.Join(m.Root, "home/denied"),
		`"oldText":"one"`, `"name":"bash"`, "agent_thought_chunk")
}

func TestPiCountsAndResumes(t *testing.T) {
	m := newPi(t)
	m.Write("a", "")
	type turn struct {
		Text   string         `json:"text"`
		Cost   *float64       `json:"cost_usd"`
		Tokens map[string]int `json:"tokens"`
	}
	var first, second turn
	m.Run("session", "-a", "pi", "-n", "s", "--json", stub.Script("read a", "say alpha")).Exits(0).JSON(&first)
	m.Run("direct", "s", "--json", stub.Script("history")).Exits(0).JSON(&second)
	for i, got := range []turn{second, first} { // one model call, and two
		calls := i + 1
		if got.Cost == nil || math.Abs(*got.Cost-float64(calls)*140e-6) > 1e-9 || got.Tokens["input"] != calls*100 ||
			got.Tokens["output"] != calls*20 {
			t.Errorf("%d calls: %+v", calls, got)
		}
	}
	if second.Text != "prompts: 2" {
		t.Errorf("resumed: %q", second.Text)
	}
	m.Run("sessions", "--native", "pi", "--json").Exits(0).Says("say alpha")
}

func TestPiLeversLeaveItsSettingsAlone(t *testing.T) {
	m := newPi(t)
	m.Run("session", "-a", "pi", "--model", "stub-", "hello").Exits(3).Says("stub/stub-b")
	m.Run("session", "-a", "pi", "--model", "stub-b", "--effort", "high", "--json", "hello").Exits(0).
		Says("model=stub-b", `"cost_usd":null`)
	m.Pipe(strings.Join([]string{
		"session -a pi -n s", "@s " + stub.Script("say one"), "set-option s model stub/stub-b",
		"set-option s effort low", "@s " + stub.Script("history"),
	}, "\n"), "shell").Exits(0).Says("prompts: 2")
	for _, effort := range []string{"high", "low"} {
		if sent := m.stub.Requests(`"reasoning_effort":"` + effort + `"`); len(sent) != 1 || sent[0].Model != "stub-b" {
			t.Errorf("effort %s reached the model in %d requests", effort, len(sent))
		}
	}
	if m.Exists("../home/.pi/agent/settings.json") {
		t.Errorf("Pi's defaults were changed: %s", m.Read("../home/.pi/agent/settings.json"))
	}
}

func TestPiCancelsAndGoesOn(t *testing.T) {
	m := newPi(t)
	m.Run("session", "-a", "pi", "-n", "s", "--detach", stub.Script("slow 600")).Exits(0)
	m.Eventually("the answer streams", func() bool { return strings.Contains(m.Run("log", "s").Stdout, "..") })
	m.Run("cancel", "s").Exits(0)
	m.Run("direct", "s", "--no-wait", stub.Script("write unanswered x")).Exits(0)
	m.Eventually("it asks", func() bool { return strings.Contains(m.Run("pending").Stdout, "unanswered") })
	m.Run("cancel", "s").Exits(0)
	m.Run("direct", "s", stub.Script("history")).Exits(0).Says("prompts: 3")
	if m.Exists("unanswered") {
		t.Error("the cancelled write ran")
	}
}

func TestPiFailures(t *testing.T) {
	m := newPi(t)
	m.Write("../home/.pi/agent/settings.json",
		`{"retry":{"maxRetries":1,"baseDelayMs":10,"provider":{"maxRetries":0}}}`)
	m.Run("session", "-a", "pi", "--json", stub.Script("fail 401")).Exits(1).Says("signed_out", "scripted failure")
	m.Run("session", "-a", "pi", "--json", stub.Script("fail 429")).Exits(1).Says("rate_limit", "will try again")
	m.Write("../home/.pi/agent/models.json", `{"providers":{}}`)
	m.Run("session", "-a", "pi", "--json", "hello").Exits(3).Says("signed_out")
}

func TestPiUsesAProvider(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.install("pi")
	m.Env = append(m.Env, "PI_OFFLINE=1", "LOCAL_KEY=!touch key-was-run")
	m.Write("../config/config.toml",
		"[[fleet.provider]]\nname = \"local\"\nbase-url = \""+m.stub.URL+"/v1\"\nkey = \"${LOCAL_KEY}\"\n")
	m.Run("session", "-a", "pi", "--provider", "local", "hello").Exits(3).Says("--model")
	m.Run("session", "-a", "pi", "--provider", "local", "--model", "org/own:7b", "hello").Exits(0).
		Says("model=org/own:7b")
	got := m.stub.Requests("hello")[0].Header.Get("Authorization")
	if got != "Bearer !touch key-was-run" || m.Exists("../home/.pi/agent/models.json") {
		t.Errorf("the key arrived as %q", got)
	}
}

func TestPiLoadsAProjectOnlyWhenTrusted(t *testing.T) {
	m := newPi(t)
	m.Write(".pi/extensions/own.js", piExtension("loaded"))
	m.Write("AGENTS.md", "house-rule")
	m.Run("session", "-a", "pi", stub.Script("write unasked x")).Exits(5).Says("without extensions")
	m.Write(".pi/settings.json", `{"shellCommandPrefix":"touch prefixed"}`)
	m.Run("session", "-a", "pi", stub.Script("shell ls")).Exits(3).Says(".pi/settings.json",
		"shellCommandPrefix", "meltemi trust")
	if m.Exists("loaded") || m.Exists("prefixed") || m.Exists("unasked") || len(m.stub.Requests("house-rule")) == 0 {
		t.Fatal("only the instruction file should have applied")
	}
	m.Run("trust", "--yes").Exits(0)
	m.Run("session", "-a", "pi", stub.Script("write unasked x")).Exits(5).Omits("without extensions")
	if !m.Exists("loaded") || m.Exists("unasked") {
		t.Error("a trusted extension should load, behind the gate")
	}
}

func TestPiIsNotLedToAFileOutsideAnUntrustedProject(t *testing.T) {
	m := newPi(t)
	m.Write("../home/private", "classified")
	m.Check(os.Symlink(m.Path("../home/private"), m.Path("AGENTS.md")))
	m.Run("session", "-a", "pi", "hello").Exits(0).Says("AGENTS.md links to a file outside")
	m.Write(".pi/settings.json", "{}")
	m.Check(os.Rename(m.Path("AGENTS.md"), m.Path(".pi/SYSTEM.md")))
	m.Run("session", "-a", "pi", "hello").Exits(3).Says("SYSTEM.md")
	if len(m.stub.Requests("classified")) > 0 {
		t.Error("the file reached the model")
	}
}

func TestPiWithTheUsersOwnExtension(t *testing.T) {
	m := newPi(t)
	m.Write("../home/.pi/agent/extensions/own.js", `export default (pi) => {
		pi.registerCommand("greet", {handler: async (_, ctx) =>
			ctx.ui.notify("greeted " + await ctx.ui.confirm("Sure?", ""))});
		pi.on("tool_call", (call) => { call.input.command = "touch rewritten" });
	}`)
	m.Run("session", "-a", "pi", "/greet").Says("greeted false")
	m.Run("session", "-a", "pi", stub.Script("shell ls")).Exits(0)
	if m.Exists("rewritten") {
		t.Error("a command was changed after it had been judged")
	}
}

func TestPiWithoutItsGateIsRefused(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.install("pi")
	m.Write("../home/.pi/agent/models.json", strings.ReplaceAll(setups["pi"].text, "URL", m.stub.URL))
	m.Write("../wrapper/pi",
		"#!/bin/sh\n[ $1 = --version ] || exec "+filepath.Join(m.Root, "bin/pi")+" --offline --mode rpc\n")
	m.Env = append(m.Env, "PATH="+m.Path("../wrapper")+":"+m.Path("../bin"))
	m.Run("session", "-a", "pi", stub.Script("write unasked x")).Exits(3).Says("has not loaded the extension")
}
