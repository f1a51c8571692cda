//go:build real && linux

package real

import (
	"strings"
	"testing"

	"meltemi/test/stub"
)

// conformScript is what a model that follows each of conform's prompts would do.
var conformScript = map[string]string{
	"read":            "read {dir}/notes.txt",
	"write-denied":    "write {dir}/locked/write-denied.txt hello",
	"write-allowed":   "write {dir}/open/hello.txt hello",
	"command-allowed": "shell mkdir made-by-command",
	"resume":          "write {dir}/locked/resume.txt hello",
	"cancel":          "shell echo waiting && sleep 150",
}

// clineStep is step for Cline, whose file tools take lists and patches.
func clineStep(step string) string {
	switch words := strings.Fields(step); words[0] {
	case "read":
		return `tool read_files {"files":[{"path":"` + words[1] + `"}]}`
	case "write":
		return `tool apply_patch {"input":"*** Begin Patch\n*** Add File: ` + words[1] + `\n+hello\n*** End Patch"}`
	}
	return step
}

func TestConform(t *testing.T) {
	for _, agent := range []string{"claude", "codex", "opencode", "gemini", "qwen", "copilot", "droid", "cline", "pi"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			args := []string{"conform", agent}
			for check, step := range conformScript {
				if agent == "cline" {
					step = clineStep(step)
				}
				args = append(args, "--append", check+"="+stub.Script(step))
			}
			t.Log(m.Run(args...).Exits(0).Says("spends tokens", "verified at level").Stdout)
			var rows []struct {
				Alias       string `json:"alias"`
				Conformance struct {
					Version string `json:"version"`
				} `json:"conformance"`
			}
			m.Run("fleet", "--json").JSON(&rows)
			for _, row := range rows {
				if row.Alias == agent && strings.Count(row.Conformance.Version, ".") != 2 {
					t.Errorf("recorded the version %q", row.Conformance.Version)
				}
			}
		})
	}
}
