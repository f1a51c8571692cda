//go:build real && linux

package real

import (
	"strings"
	"testing"

	"meltemi/test/stub"
)

// OpenCode resumes with session/resume, and Gemini with session/load, which replays the conversation.
func TestResumeKeepsHistoryAndRepeatsNothing(t *testing.T) {
	for _, agent := range []string{"opencode", "gemini"} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, agent)
			m.Write("../config/init.lua",
				`require("meltemi").on("permission", function(a) if a.program == "touch" then return "allow" end end)`)
			m.Run("session", "-a", agent, "-n", "s", stub.Script("shell touch made", "say alpha-answer")).Exits(0).
				Says("alpha-answer")
			if !m.Exists("made") {
				t.Error("the allowed command did not run")
			}
			m.Run("direct", "s", stub.Script("history")).Exits(0).Says("prompts: 2").Omits("alpha-answer")
			log := m.Run("export", "s", "--format", "jsonl").Stdout
			if strings.Count(log, `"text":"alpha-answer"`) != 1 {
				t.Errorf("the first answer should be in the log once:\n%s", log)
			}
		})
	}
}
