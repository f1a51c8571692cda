//go:build real && linux

package real

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/fleet"
	"meltemi/test/stub"
)

// Each agent is already set up for one stub, with a key of its own. The provider is a second stub.
func TestProviderTakesOneLaunchElsewhere(t *testing.T) {
	const key = "provider-key-0123456789"
	for _, agent := range []string{"claude", "codex", "gemini", "opencode", "qwen", "copilot", "droid", "cline", "pi"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			provider := stub.Start(t)
			m.Env = append(m.Env, "LAB_KEY="+key, "COPILOT_PROVIDER_BEARER_TOKEN=fake-key")
			m.Write("../home/.gemini/settings.json",
				`{"security":{"auth":{"selectedType":"oauth-personal"}},"model":{"name":"usual"}}`)
			m.Write("../home/.qwen/settings.json",
				`{"security":{"auth":{"selectedType":"qwen-oauth"}},"model":{"name":"usual"}}`)
			m.Write("../config/config.toml",
				fmt.Sprintf("[[fleet.provider]]\nname = 'lab'\nbase-url = '%s/v1'\nkey = '${LAB_KEY}'\n", provider.URL))
			m.Run("session", "-a", agent, "-n", "s", "--provider", "lab", "--model",
				"org/coder:7b", "--detach").Exits(0)
			m.Run("direct", "s", stub.Script("say first-answer")).Exits(0).Says("first-answer")
			// OpenCode has another name for the model, which must not find its way into the settings, live or ended.
			keepsModel := func() {
				if agent == "opencode" {
					m.Run("set-option", "s", "model", "meltemi/org/coder:7b").Exits(3).Says("cannot change")
				}
			}
			keepsModel()
			m.Run("close", "s").Exits(0)
			keepsModel()
			m.Run("direct", "s", stub.Script("say second-answer")).Exits(0).Says("second-answer")

			if strays := m.stub.Requests("STUB"); len(strays) > 0 {
				t.Errorf("%d requests went to the agent's usual endpoint", len(strays))
			}
			requireOnlyProvidersKeyAndModel(t, provider.Requests("-answer"), key)
			requireStoredNowhere(m, key)
		})
	}
}

func requireOnlyProvidersKeyAndModel(t *testing.T, requests []stub.Request, key string) {
	t.Helper()
	for _, r := range requests {
		headers := fmt.Sprint(r.Header)
		if !strings.Contains(headers, key) || strings.Contains(headers, "fake-key") {
			t.Errorf("want the provider's key alone in %s", headers)
		}
		namesModel := strings.HasSuffix(r.Model, "coder:7b") || strings.Contains(r.Path, "org/coder:7b")
		if strings.Contains(r.Body, `"tools"`) && !namesModel {
			t.Errorf("%s was asked for the model %q", r.Path, r.Model)
		}
	}
}

func requireStoredNowhere(m *machine, key string) {
	m.T.Helper()
	m.Check(filepath.WalkDir(m.Root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(key)) {
				m.T.Errorf("the key was stored in %s", path)
			}
		}
		return nil
	}))
}

// A linked account that nobody has signed in must not get by on a key in the environment.
func TestLinkedAccountIgnoresInheritedKeys(t *testing.T) {
	for _, agent := range []string{"claude", "gemini", "qwen", "droid", "cline"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			var link fleet.Link
			m.Run("link", agent, "work", "--json").Exits(0).JSON(&link)
			outcome := m.Run("session", "-a", link.Profile, stub.Script("say hello")).Says("is not given")
			for _, r := range m.stub.Requests("") {
				if strings.Contains(fmt.Sprint(r.Header), "fake-key") {
					t.Fatalf("the inherited key was sent, by %s", outcome)
				}
			}
			if agent != "gemini" { // with a base URL set, it takes that for a gateway that needs no key
				outcome.Exits(3).Says(link.Login)
			}
			if kept, _ := os.ReadDir(link.Dir); len(kept) == 0 {
				t.Errorf("%s kept nothing in %s", agent, link.Dir)
			}
		})
	}
}

func TestProviderDoesNotReceiveAStoredLogin(t *testing.T) {
	for agent, login := range map[string]struct{ file, text string }{
		"claude": {
			".credentials.json",
			`{"claudeAiOauth":{"accessToken":"stored-login","refreshToken":"x","expiresAt":4000000000000,` +
				`"scopes":["user:inference"],"subscriptionType":"max"}}`,
		},
		"codex": {"auth.json", `{"OPENAI_API_KEY":"stored-login"}`},
	} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			provider := stub.Start(t)
			var link fleet.Link
			m.Run("link", agent, "work", "--json").Exits(0).JSON(&link)
			m.Write(filepath.Join(link.Dir, login.file), login.text)
			m.Write("../config/config.toml",
				fmt.Sprintf("[[fleet.provider]]\nname = 'local'\nbase-url = '%s'\nmodel = 'small'\n", provider.URL))
			m.Run("session", "-a", link.Profile, "--provider", "local", "hello").Exits(0).Says("model=small")
			for _, r := range provider.Requests("") {
				headers := fmt.Sprint(r.Header)
				if strings.Contains(headers, "stored-login") || strings.Contains(headers, "fake-key") {
					t.Errorf("the provider was sent %s", headers)
				}
			}
		})
	}
}
