//go:build real && linux

package real

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/harness"
	"meltemi/test/offline"
	"meltemi/test/stub"
)

// machine is a sandbox on which real agents are installed and pointed at a stub.
type machine struct {
	*harness.Box
	stub *stub.Server
}

// setups point each program at the stub; URL stands for its address.
var setups = map[string]struct {
	env        []string
	file, text string
}{
	"opencode": {
		env:  []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1"},
		file: ".config/opencode/opencode.json",
		text: `{"model":"stub/stub-a","provider":{"stub":{"npm":"@ai-sdk/openai-compatible",
			"options":{"baseURL":"URL/v1","apiKey":"fake-key"},"models":{
			"stub-a":{"limit":{"context":100000,"output":4096},"cost":{"input":1,"output":2}},
			"stub-b":{"limit":{"context":100000,"output":4096},"cost":{"input":1,"output":2},"reasoning":true}}}}}`,
	},
	"gemini": {env: []string{"GEMINI_API_KEY=fake-key", "GOOGLE_GEMINI_BASE_URL=URL"}},
	"claude": {
		env: []string{
			"ANTHROPIC_API_KEY=fake-key", "ANTHROPIC_BASE_URL=URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			"CLAUDE_CODE_MAX_RETRIES=0",
		},
	},
	"codex": {
		file: ".codex/config.toml",
		text: "model_provider = \"stub\"\nfeatures.plugins = false\n[model_providers.stub]\nname = \"stub\"\n" +
			"base_url = \"URL/v1\"\nwire_api = \"responses\"\n",
	},
	"qwen": {env: []string{"OPENAI_API_KEY=fake-key", "OPENAI_BASE_URL=URL/v1", "OPENAI_MODEL=stub-a"}},
	"copilot": {
		env: []string{
			"COPILOT_PROVIDER_BASE_URL=URL/v1", "COPILOT_PROVIDER_API_KEY=fake-key",
			"COPILOT_MODEL=stub-a", "COPILOT_OFFLINE=true",
		},
	},
	"droid": {
		env:  []string{"FACTORY_API_KEY=fake-key"},
		file: ".factory/settings.json",
		text: `{"sessionDefaultSettings":{"model":"custom:stub-a-0"},
			"customModels":[{"model":"stub-a","displayName":"stub-a",
			"baseUrl":"URL/v1","apiKey":"fake-key","provider":"generic-chat-completion-api"}]}`,
	},
	"cline": {env: []string{"CLINE_API_KEY=fake-key", "CLINE_PROVIDER=openai-compatible"}},
	"pi": {
		env:  []string{"PI_OFFLINE=1"},
		file: ".pi/agent/models.json",
		text: `{"providers":{"stub":{"baseUrl":"URL/v1","api":"openai-completions","apiKey":"fake-key",` +
			`"models":[{"id":"stub-a"},{"id":"stub-b"}]}}}`,
	},
}

// newMachine installs the programs and points them at a new stub.
func newMachine(t *testing.T, programs ...string) *machine {
	t.Helper()
	m := &machine{harness.New(t), stub.Start(t)}
	m.link(offline.Installed("node/bin/node"))
	m.install(programs...)
	m.pointAt(m.stub.URL, programs...)
	return m
}

// pointAt gives programs the address of their model.
func (m *machine) pointAt(url string, programs ...string) {
	m.T.Helper()
	fill := strings.NewReplacer("=URL", "="+url, `"URL`, `"`+url).Replace
	for _, program := range programs {
		setup := setups[program]
		for _, variable := range setup.env {
			m.Env = append(m.Env, fill(variable))
		}
		if setup.file != "" {
			m.Write(filepath.Join(m.Root, "home", setup.file), fill(setup.text))
		}
		if program == "cline" {
			auth := m.Command(filepath.Join(m.Root, "bin/cline"), "auth", "-p", "openai-compatible", "-k", "fake-key",
				"-m", "stub-a", "-b", url+"/v1")
			auth.Env = append(auth.Env, "CLINE_SESSION_BACKEND_MODE=local")
			m.Start(auth)().Exits(0)
		}
	}
}

// install puts programs on the sandbox's PATH, signed out. One that is missing fails the test.
func (m *machine) install(programs ...string) {
	m.T.Helper()
	for _, program := range programs {
		folder := "node_modules/.bin"
		if program == "cline" { // its platform packages claim the same name, and npm then links none
			folder = "node_modules/cline/bin"
		}
		m.link(offline.Installed(folder, program))
	}
}

// installGo lets the sandbox run `go test` on a module that has no dependencies.
func (m *machine) installGo() {
	m.link(os.Getenv(goVariable))
	m.Write("../home/.profile", "PATH="+m.Path("../bin")+":$PATH\n") // Codex's login shell takes the system's
	m.Env = append(m.Env, "GOCACHE="+os.Getenv(cacheVariable), "GOTOOLCHAIN=local",
		"GOFLAGS=-buildvcs=false", "CGO_ENABLED=0")
}

func (m *machine) link(path string) {
	m.T.Helper()
	if _, err := os.Stat(path); err != nil {
		m.T.Fatalf("%v: run test/real/install.sh", err)
	}
	m.Check(os.Symlink(path, filepath.Join(m.Root, "bin", filepath.Base(path))))
}
