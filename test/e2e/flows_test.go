//go:build unix

package e2e

import (
	"os"
	"testing"

	"meltemi/test/harness"
)

func TestCtrlCEndsAScriptsSessionsAndGivesItsLine(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write("flow.lua", `local m = require("meltemi")
m.on("session_end", function(s) print(s.name .. " heard its end") end)
local idle = m.session{ agent = "demo", name = "idle" }
pcall(m.ask, "demo", "sleep 1h", { name = "busy" })
print("went on")`)
	cmd := b.Command("meltemi", "run", "flow.lua")
	wait := b.Start(cmd)
	awaitState(b, "busy", "running")
	b.Check(cmd.Process.Signal(os.Interrupt))
	wait().Exits(130).Says("flow.lua:4: cancelled", "idle heard its end", "busy heard its end").Omits("went on")
	awaitState(b, "idle", "closed")
	awaitState(b, "busy", "closed")
}

func TestAScriptWithCallbacksStillAsksThePerson(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write("flow.lua",
		`require("meltemi").ask("demo", "run touch made ;; say \27[2Jok", { here = true, on_text = function(text) `+
			`io.write(text) end })`)
	terminal := b.Terminal("run", "flow.lua")
	terminal.Await(`allow \d+\?`)
	terminal.Enter("y")
	terminal.Await(`␛\[2Jok`)
	if terminal.Wait() != 0 || !b.Exists("made") {
		t.Fatal(terminal.Text())
	}
}

func TestFlowsRunBehindTheShellsPrompt(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write("../config/init.lua", `local m = require("meltemi")
m.on("turn_end", function(r) print("init heard " .. r.name) end)
m.command("pair", { run = function(args) m.session{ agent = "demo", name = args[1] } return "opened for you" end })`)
	b.Write("flow.lua", `local m = require("meltemi")
m.session{ agent = "demo", name = "inflow", here = true }:ask("run touch made")
io.write("partial ", "line")
os.execute("echo ' and a command'")
print("confirmed:", m.confirm("Go on?"), io.read())
os.exit(3)`)
	shell := openShell(b)
	shell.Enter("run flow.lua")
	request := shell.Await(`(\d+)\s+inflow wants to`)[1]
	shell.Enter("={ sum = 1 + 2 }")
	shell.Await(`\{ sum = 3 \}`)
	shell.Enter("allow " + request)
	shell.Await(`(?s)partial line and a command.*Go on\? \[y/N\]`)
	shell.Enter("y")
	shell.Await(`confirmed:\s+true\s+nil`)
	shell.Await(`init heard inflow`)
	awaitState(b, "inflow", "closed")
	shell.Enter("pair mine")
	shell.Await(`opened for you`)
	awaitState(b, "mine", "idle")
	leave(b, shell)
}

func TestAFlowsQuestionTakesOnlyAnAnswerAndCtrlCEndsTheFlow(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write("flow.lua", `local m = require("meltemi")
m.session{ agent = "demo", name = "inflow" }
print("first:", m.confirm("One?"))
while not m.confirm("Two?") do end`)
	shell := openShell(b)
	shell.Enter("run flow.lua")
	shell.Await(`One\? \[y/N\]`)
	shell.Enter("sessions")
	shell.Await(`(?s)Answer y or n.*One\? \[y/N\]`)
	shell.Enter("y")
	shell.Await(`(?s)first:\s+true.*Two\? \[y/N\]`)
	shell.Type("\x03")
	shell.Await(`flow.lua:4: cancelled`)
	awaitState(b, "inflow", "closed")
	leave(b, shell)
}

func TestCostSurvivesAKilledOwner(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	cmd := b.Command("meltemi", "session", "-a", "demo", "-n", "s", "--max-cost", "1", "cost 0.75 ;; sleep 1h")
	wait := b.Start(cmd)
	awaitInLog(b, "s", `"type":"usage"`)
	b.Check(cmd.Process.Kill())
	wait()
	b.Run("usage", "--json").Exits(0).Says(`"total":{"sessions":1,"turns":1,"cost_usd":0.75`)
	b.Run("direct", "s", "cost 0.5 ;; sleep 1h", "--json").Exits(4).Says(`"stop_reason":"budget","cost_usd":0.5`)
	b.Run("usage", "--json").Exits(0).Says(`"total":{"sessions":1,"turns":2,"cost_usd":1.25`)
}
