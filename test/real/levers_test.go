//go:build real && linux

package real

import (
	"strings"
	"testing"

	"meltemi/test/stub"
)

func (m *machine) addDroidModels(models ...string) {
	const path = "../home/.factory/settings.json"
	settings := strings.TrimSuffix(m.Read(path), "]}")
	_, first, _ := strings.Cut(settings, "[")
	for _, model := range models {
		settings += "," + strings.ReplaceAll(first, "stub-a", model)
	}
	m.Write(path, settings+"]}")
}

// sentFor returns the agent's own request for the prompt that holds marker, as against a side request.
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
		{
			"opencode", setting{"stub/stub-b", "low", "stub-b", `"reasoning_effort":"low"`},
			setting{"stub/stub-a", "", "stub-a", ""}, "mode",
		},
		{
			"gemini", setting{
				model:     "gemini-2.5-pro",
				sentModel: "gemini-2.5-pro",
			}, setting{model: "gemini-3.5-flash-lite", sentModel: "gemini-3.5-flash-lite"}, "",
		},
		{
			"droid", setting{
				model:     "custom:stub-b-0",
				sentModel: "stub-b",
			}, setting{model: "custom:stub-c-0", sentModel: "stub-c"}, "autonomy_level",
		},
		{
			"claude", setting{"sonnet", "low", "sonnet", `"effort":"low"`},
			setting{"opus", "high", "opus", `"effort":"high"`}, "",
		},
		{
			"codex", setting{"gpt-unannounced", "low", "gpt-unannounced", `"effort":"low"`},
			setting{"gpt-5.5", "high", "gpt-5.5", `"effort":"high"`}, "",
		},
	} {
		t.Run(c.agent, func(t *testing.T) {
			m := newMachine(t, c.agent)
			if c.agent == "droid" {
				m.addDroidModels("stub-b", "stub-c")
			}
			prompt := func(marker string, want setting) {
				t.Helper()
				m.Run("direct", "s", stub.Script("say "+marker), "--json").Exits(0).Says(`"model":"` + want.model + `"`)
				got := m.sentFor(marker)
				if !strings.Contains(got.Model, want.sentModel) || !strings.Contains(got.Body, want.sentEffort) {
					t.Errorf("%s: want %+v, got model %s and %s",
						marker, want, got.Model, got.Body[max(0, len(got.Body)-400):])
				}
			}
			m.Run("session", "-a", c.agent, "-n", "s", "--detach", "--model", c.first.model, "--effort",
				c.first.effort).Exits(0)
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

// Gemini and Copilot accept any model, and Droid answers success to an effort that a custom model then lacks.
func TestALeverThatWouldNotHoldGetsNoPrompt(t *testing.T) {
	for _, c := range []struct{ agent, lever, value, reason string }{
		{"gemini", "--model", "no-such-model", "it offers auto"},
		{"copilot", "--model", "stub-a", "no option of category model"},
		{"droid", "--effort", "low", `its answer left \"none\"`},
	} {
		t.Run(c.agent, func(t *testing.T) {
			m := newMachine(t, c.agent)
			m.Run("session", "-a", c.agent, c.lever, c.value, stub.Script("say private"), "--json").Exits(3).
				Says(`"code":2007`, c.reason)
			if len(m.stub.Requests("private")) > 0 {
				t.Error("the prompt was sent")
			}
		})
	}
}

func TestDroidTakesAnEffortAfterItsModel(t *testing.T) {
	m := newMachine(t, "droid")
	m.Run("session", "-a", "droid", "-n", "s", "--detach", "--model", "claude-opus-5", "--effort", "xhigh").Exits(0)
	m.Run("sessions", "--json").Says(`"model":"claude-opus-5","effort":"xhigh"`)
}

// The profile's own key and address show that the resumed session is still on its account.
func TestResumeOnAProfileSetsLeversAndGateAgain(t *testing.T) {
	m := newMachine(t, "claude")
	own := stub.Start(t)
	m.Env = append(m.Env, "WORK_KEY=fake-work-key")
	m.Write("../config/config.toml", `[[fleet.profile]]
name = "work"
agent = "claude-code"
model = "sonnet"
effort = "low"
env = { CLAUDE_CONFIG_DIR = "${HOME}/work", ANTHROPIC_API_KEY = "${WORK_KEY}", ANTHROPIC_BASE_URL = "`+own.URL+`" }
`)
	m.Run("session", "-a", "work", "-n", "s", stub.Script("say first")).Exits(0)
	m.Run("direct", "s", stub.Script("history", "shell touch resumed-marker")).Exits(5).Says("prompts: 2")
	m.stub = own
	got := m.sentFor("resumed-marker")
	if m.Exists("resumed-marker") || got.Header.Get("X-Api-Key") != "fake-work-key" ||
		!strings.Contains(got.Model, "sonnet") || !strings.Contains(got.Body, `"effort":"low"`) {
		t.Errorf("the resumed turn went to %s with key %s", got.Model, got.Header.Get("X-Api-Key"))
	}
}
