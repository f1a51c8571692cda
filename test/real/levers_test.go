//go:build real && linux

package real

import (
	"strings"
	"testing"

	"meltemi/test/stub"
)

// sent returns the agent's own request for the prompt that holds marker, as against a side request.
func (m *machine) sentFor(marker string) stub.Request {
	m.T.Helper()
	var turn stub.Request
	for _, request := range m.stub.Requests(marker) {
		if strings.Contains(request.Body, `"tools":[{`) || strings.HasSuffix(request.Path, "/responses") {
			turn = request
		}
	}
	if turn.Path == "" {
		m.T.Fatalf("no request holds %q", marker)
	}
	return turn
}

// What counts is what reaches the model's server: at launch, after set-option, and after a resume.
func TestLeversReachTheModel(t *testing.T) {
	type setting struct{ model, effort, sentModel, sentEffort string }
	for _, c := range []struct {
		agent         string
		first, second setting
		locked        string
	}{
		{"opencode", setting{"stub/stub-b", "low", "stub-b", `"reasoning_effort":"low"`}, setting{"stub/stub-a", "", "stub-a", ""}, "mode"},
		{"gemini", setting{model: "gemini-2.5-pro", sentModel: "gemini-2.5-pro"}, setting{model: "gemini-3.5-flash-lite", sentModel: "gemini-3.5-flash-lite"}, ""},
		{"droid", setting{"custom:stub-a-0", "low", "stub-a", `"reasoning_effort":"low"`}, setting{"custom:stub-a-0", "high", "stub-a", `"reasoning_effort":"high"`}, "autonomy_level"},
	} {
		t.Run(c.agent, func(t *testing.T) {
			m := newMachine(t, c.agent)
			prompt := func(marker string, want setting) {
				t.Helper()
				m.Run("direct", "s", stub.Script("say "+marker), "--json").Exits(0).Says(`"model":"` + want.model + `"`)
				if got := m.sentFor(marker); !strings.Contains(got.Model, want.sentModel) || !strings.Contains(got.Body, want.sentEffort) {
					t.Errorf("%s: want %+v, got model %s and %s", marker, want, got.Model, got.Body[max(0, len(got.Body)-400):])
				}
			}
			m.Run("session", "-a", c.agent, "-n", "s", "--detach", "--model", c.first.model, "--effort", c.first.effort).Exits(0)
			prompt("at-launch", c.first)
			m.Run("set-option", "s", "model", "no-such-model").Exits(3).Says("it offers")
			if c.locked != "" {
				m.Run("set-option", "s", c.locked, "auto-high").Exits(3).Says("locked")
			}
			m.Run("set-option", "s", "model", c.second.model).Exits(0)
			if c.second.effort != "" {
				m.Run("set-option", "s", "effort", c.second.effort).Exits(0)
			}
			prompt("when-changed", c.second)
			m.Run("close", "s").Exits(0)
			prompt("on-resume", c.second)
		})
	}
}

// Gemini accepts any model, so only its list protects the prompt; Copilot announces no model at all.
func TestAnUnannouncedModelGetsNoPrompt(t *testing.T) {
	for agent, reason := range map[string]string{"gemini": "it offers auto"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.Run("session", "-a", agent, "--model", "no-such-model", stub.Script("say private"), "--json").Exits(3).Says(`"code":2007`, reason)
			if len(m.stub.Requests("private")) > 0 {
				t.Error("the prompt was sent")
			}
		})
	}
}
