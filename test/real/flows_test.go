//go:build real && linux

package real

import (
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/harness"
	"meltemi/test/stub"
)

// Three real agents try one fix at once, each in its own worktree, and the one that is agreed to is landed.
func TestBestOfThreeFromLua(t *testing.T) {
	m := newMachine(t, "claude", "codex", "opencode")
	m.installGo()
	m.Write("../config/config.toml", "[[fleet.profile]]\nname = \"claude-work\"\nagent = \"claude-code\"\n")
	m.Write("go.mod", "module sum\n\ngo 1.21\n")
	m.Write("sum_test.go",
		"package sum\n\nimport \"testing\"\n\nfunc TestAnswer(t *testing.T) {\n\tif Answer != 42 {\n\t\tt.Fail()\n"+
			"\t}\n}\n")
	m.Repository()

	terminal := m.Terminal("run", filepath.Join(harness.Root(), "examples/best-of-n.lua"),
		stub.Script(`write sum.go package sum\nconst Answer = 42`, "say fixed"), "go test ./...", "claude-work",
		"codex-cli", "opencode")
	terminal.Await(`Land \S+\? \[y/N\]|No attempt passed`)
	if text := terminal.Text(); strings.Count(text, "passed") != 3 || m.Exists("sum.go") {
		t.Fatalf("all three should pass, and nothing land yet:\n%s", text)
	}
	terminal.Enter("y")
	status := terminal.Wait()
	if status != 0 || m.Git("status", "--porcelain") != "" ||
		!strings.Contains(m.Git("show", "HEAD"), "+const Answer = 42") {
		t.Fatalf("exit %d, and the fix should be committed:\n%s", status, terminal.Text())
	}
	t.Log(terminal.Text())
}

func TestCallbacksAndSchemasOnRealAgents(t *testing.T) {
	for _, agent := range []string{"opencode", "gemini", "claude", "codex"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.Write("flow.lua", `local m = require("meltemi")
				m.on("permission", function() return "allow" end)
				local streamed, calls = "", {}
				local result = m.ask(arg[1], arg[2], {
					schema = { type = "object", required = { "n" } },
					on_text = function(text) streamed = streamed .. text end,
					on_tool_call = function(call) calls[#calls + 1] = call.kind .. " " .. call.status end,
				})
				print(result.value.n, streamed == result.text, table.concat(calls, ", "))`)
			m.Run("run", "flow.lua", agent, stub.Script("shell touch made", `say It is {"n": 7} then.`)).Exits(0).
				Says("7\ttrue\texecute completed\n")
		})
	}
}
