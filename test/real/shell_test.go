//go:build real && linux

package real

import (
	"testing"

	"meltemi/test/stub"
)

func TestTheShellRunsTwoRealAgentsUnderOneHook(t *testing.T) {
	m := newMachine(t, "opencode", "gemini")
	m.Write("../config/init.lua", `
		require("meltemi").on("permission", function(action)
		  if action.program == "touch" then return "allow" end
		  if action.program == "rm" then return "deny", "nothing is removed here" end
		end)`)
	m.Write("precious", "keep")
	shell := m.Terminal("shell")
	shell.Await(`agents: .*gemini-cli`)
	shell.Enter("session -a opencode -n oc")
	shell.Enter("session -a gemini -n gem")
	shell.Await(`(?s)oc +idle +opencode · stub/stub-a.*gem +idle`)

	// One prompt for both, and typing goes on while they work.
	shell.Enter("@oc,gem " + stub.Script("slow 1", "shell touch by-hook", "shell rm precious"))
	shell.Type("=6*")
	shell.Await(`(?s)running.*meltemi> =6\*$`)
	shell.Enter("7")
	shell.Await(`\n42\n`)
	for _, name := range []string{"oc", "gem"} {
		shell.Await(name + ` ✗ denied run rm precious`)
		shell.Await(name + ` finished`)
		m.Run("log", name).Says("allowed run touch by-hook by ", "init.lua:2: nothing is removed here")
	}
	if !m.Exists("by-hook") || !m.Exists("precious") {
		t.Fatal("the hook's verdicts were not carried out")
	}

	// A request on which the hook is silent waits in the tray.
	shell.Enter("@gem " + stub.Script("shell mkdir by-person", "say made it"))
	shell.Enter("allow " + shell.Await(`\? (\d+) gem: run mkdir by-person`)[1])
	shell.Await(`\nmade it\n`)
	if !m.Exists("by-person") {
		t.Fatal("the person's answer was not carried out")
	}

	// A second terminal cancels.
	shell.Enter("@oc " + stub.Script("say counting", "slow 600"))
	shell.Await(`counting\.`)
	m.Run("cancel", "oc").Exits(0)
	shell.Await(`(?s)oc was cancelled.*oc +idle`)
	shell.Enter("exit")
	if status := shell.Wait(); status != 0 {
		t.Fatalf("exit %d:\n%s", status, shell.Text())
	}

	// A new shell resumes the other, and the model is sent its history.
	shell = m.Terminal("shell")
	shell.Await("meltemi>")
	shell.Enter("@gem " + stub.Script("history"))
	shell.Await(`prompts: 3`)
}
