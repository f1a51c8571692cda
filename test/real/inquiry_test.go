//go:build real && linux

package real

import (
	"strings"
	"testing"

	"meltemi/test/stub"
)

func TestDoctorAndLoginOnSignedOutAgents(t *testing.T) {
	methods := map[string]string{
		"claude": `"type":"terminal"`, "codex": `"type":"terminal"`, "gemini": `"id":"oauth-personal"`,
		"qwen": `"type":"terminal"`, "copilot": `"type":"terminal"`, "droid": `"type":"agent"`,
	}
	m := newMachine(t)
	for agent, method := range methods {
		m.install(agent)
		m.Run("login", agent, "--json").Exits(0).Says(method)
	}
	report := m.Run("doctor").Exits(1).Says("no agent is ready")
	if strings.Count(report.Stdout, "looks signed out") != len(methods) {
		t.Errorf("want every agent to look signed out: %s", report)
	}
}

// Gemini's key method needs no person, so it is the one sign-in that can run to its end here.
func TestLoginAuthenticates(t *testing.T) {
	m := newMachine(t, "gemini")
	m.Run("login", "gemini", "--method", "gemini-api-key").Exits(0).Says("gemini-cli is signed in")
}

func TestLoginHandsOverTheTerminal(t *testing.T) {
	for agent, asks := range map[string]string{
		"opencode": "Select provider",
		"qwen":     "Connect a Provider",
		"claude":   "https://",
		"codex":    "https://",
		"pi":       "/login",
	} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t)
			m.install(agent)
			m.Env = append(m.Env, "OPENCODE_DISABLE_MODELS_FETCH=1", "PI_OFFLINE=1")
			m.Run("link", agent, "work").Exits(0)
			m.Terminal("login", agent+"-work").Await(asks)
		})
	}
}

func TestModelsOfRealAgents(t *testing.T) {
	for agent, model := range map[string]string{
		"opencode": "stub/stub-b",
		"gemini":   "gemini-2.5-pro",
		"claude":   "opus",
		"codex":    "gpt-",
	} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.Run("models", agent).Exits(0).Says(model)
			m.Run("__complete", "session", "-a", agent, "--model", "").Says(model)
			if sent := m.stub.Requests("messages"); len(sent) > 0 {
				t.Errorf("listing models reached the model: %s", sent[0].Path)
			}
		})
	}
}

func TestANativeSessionIsAdoptedWithItsHistory(t *testing.T) {
	for _, agent := range []string{"opencode", "qwen", "copilot", "droid", "codex"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.Repository()
			first := []string{"session", "-a", agent, "-n", "first", "--here", stub.Script("say earlier-answer")}
			if agent == "qwen" { // its answer to a change of model quotes a part of its key
				first = append(first, "--model", "$runtime|openai|stub-a(openai)")
			}
			m.Run(first...).Exits(0)
			m.Run("export", "first", "--format", "jsonl").Exits(0).Omits("apiKey", "fak...")
			var native []struct {
				Session string `json:"session"`
			}
			m.Run("sessions", "--native", agent, "--json").Exits(0).JSON(&native)
			if len(native) != 1 {
				t.Fatalf("want one session, got %v", native)
			}
			m.Run("session", "-a", agent, "-n", "adopted", "--adopt", native[0].Session,
				stub.Script("history")).Exits(0).Says("prompts: 2").Omits("earlier-answer")
			m.Run("session", "-a", agent, "--adopt", "00000000-0000-4000-8000-000000000000", "hello").Exits(3)
		})
	}
}
