//go:build real && linux

package real

import (
	"strings"
	"testing"

	"meltemi/test/stub"
)

// eachAdapter runs a test on Claude Code and on Codex, each on a machine of its own.
func eachAdapter(t *testing.T, test func(t *testing.T, m *machine, agent string)) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) { test(t, newMachine(t, agent), agent) })
	}
}

// decideAll makes the user's policy give one verdict on everything.
func (m *machine) decideAll(verdict string) {
	m.Write("../config/init.lua", `require("meltemi").on("permission", function() return "`+verdict+`" end)`)
}

func TestAdapterTurnAsksAndObeys(t *testing.T) {
	eachAdapter(t, func(t *testing.T, m *machine, agent string) {
		m.Write("notes.txt", "old\n")
		m.Write("../config/permissions.toml", `
			[[rule]]
			effect = "allow"
			command = ["sleep", "touch", "true"]
			[[rule]]
			effect = "deny"
			command = "mkdir"
			[[rule]]
			effect = "deny"
			path = "secret/**"`)
		m.Run("session", "-a", agent, "-n", "s", "--autonomy", "edits", stub.Script(
			"think pondering", "shell sleep 1; touch slow; true", "shell mkdir denied", "read "+m.Path("notes.txt"),
			"edit "+m.Path("notes.txt")+" old new", "write "+m.Path("secret/key")+" no", "say all done",
		)).Exits(0).Says("all done").Omits("without asking")
		if !m.Exists("slow") || m.Exists("denied") || m.Exists("secret/key") || m.Read("notes.txt") != "new\n" {
			t.Errorf("the agent should have done what was allowed, and only that:\n%s", m.Run("log", "s"))
		}
		log := m.Run("export", "s", "--format", "jsonl").Says(`"agent_thought_chunk"`, `"oldText":"old`, `"usage_update"`).Stdout
		if strings.Count(log, `"text":"done"`) != 1 {
			t.Errorf("the answer should be in the log once:\n%s", log)
		}
		m.Run("direct", "s", stub.Script("shell mkdir denied", "history")).Exits(0).Says("prompts: 2")
		if m.Exists("denied") {
			t.Error("the gate should hold after a resume")
		}
	})
}
