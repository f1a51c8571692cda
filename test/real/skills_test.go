//go:build real && linux

package real

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meltemi/fleet/skills"
	"meltemi/test/harness"
	"meltemi/test/stub"
)

func (m *machine) runCLI(program string, args ...string) harness.Outcome {
	m.T.Helper()
	return m.Start(m.Command(filepath.Join(m.Root, "bin", program), args...))().Exits(0)
}

func TestPluginsAsTheRealCLIsInstallThem(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.install("claude", "codex")
	m.Env = append(m.Env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	const manifest = `{"name":"kit","version":"1.2.0","description":"A kit"}`
	for path, text := range map[string]string{
		".claude-plugin/marketplace.json": `{"name":"team","owner":{"name":"team"},"plugins":[{"name":"kit",` +
			`"source":"./kit"}]}`,
		".agents/plugins/marketplace.json": `{"name":"team","plugins":[{"name":"kit","source":{"source":"local",` +
			`"path":"./kit"}}]}`,
		"kit/.claude-plugin/plugin.json": manifest,
		"kit/.codex-plugin/plugin.json":  manifest,
		"kit/skills/greet/SKILL.md":      "---\nname: greet\ndescription: Say hello\n---\n",
		"kit/.mcp.json":                  `{"mcpServers":{"db":{"command":"true"}}}`,
		"kit/.app.json":                  `{"apps":{"calendar":{"id":"connector_x"}}}`,
		"kit/commands/ship.md":           "Ship it",
		"kit/agents/reviewer.md":         "---\nname: reviewer\ndescription: Reviews\n---\n",
		"kit/hooks/hooks.json":           `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"true"}]}]}}`,
	} {
		m.Write("../market/"+path, text)
	}
	m.Repository()
	m.runCLI("claude", "plugin", "marketplace", "add", m.Path("../market"))
	m.runCLI("claude", "plugin", "install", "kit@team")
	m.runCLI("claude", "plugin", "disable", "kit@team")
	m.runCLI("claude", "plugin", "install", "kit@team", "--scope", "project")
	m.runCLI("codex", "plugin", "marketplace", "add", m.Path("../market"))
	m.runCLI("codex", "plugin", "add", "kit@team")

	var plugins []skills.Plugin
	m.Run("plugins", "--json").Exits(0).JSON(&plugins)
	var got []string
	for _, p := range plugins {
		got = append(got, fmt.Sprint(p.Agent, " ", p.Scope, " ", p.Version, " ", p.Enabled, p.Skills, p.MCPServers,
			p.Apps, p.Commands, p.Subagents, p.Hooks))
	}
	if want := []string{
		"claude-code user 1.2.0 false [greet] [db] [] [ship] [reviewer] [Stop]",
		"claude-code project 1.2.0 true [greet] [db] [] [ship] [reviewer] [Stop]",
		"codex-cli user 1.2.0 true [greet] [db] [calendar] [] [] [Stop]",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	m.Run("skills", "delete", "greet", "-a", "claude", "--yes").Exits(3).Says("protected")
	m.Run("plugins", "uninstall", "kit", "--yes").Exits(2).Says("installed 3 times")

	m.Run("plugins", "uninstall", "kit", "--scope", "project", "--yes").Exits(0)
	m.runCLI("claude", "plugin", "list", "--json").Says("kit@team").Omits("projectPath")
	m.Run("plugins", "uninstall", "kit@team", "-a", "claude", "--yes").Exits(0)
	m.runCLI("claude", "plugin", "list", "--json").Omits("kit@team")
	m.Run("plugins", "uninstall", "kit", "--yes").Exits(0)
	m.runCLI("codex", "plugin", "list", "--json").Omits(`"installed": true`)
	m.Run("skills").Exits(0).Omits("greet")
}

// A skill is put in every folder that any agent reads; those listed for an agent must be those that reach its model.
func TestSkillsListedAreThoseThatReachTheModel(t *testing.T) {
	for agent, oneTurn := range map[string][]string{
		"claude":   {"-p"},
		"codex":    {"exec"},
		"gemini":   {"-p"},
		"opencode": {"run"},
		"copilot":  {"-p"},
		"qwen":     {"-p"},
		"droid":    {"exec"},
		"pi":       {"-p"},
	} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, agent)
			m.Env = append(m.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
			if agent == "gemini" {
				m.Write("../home/.gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}}}`)
			}
			probes := map[string]string{}
			for _, folder := range strings.Fields(".agents .claude .codex .gemini .qwen .copilot .github .factory " +
				".pi .pi/agent .opencode .config/opencode") {
				for _, place := range []string{
					"../home/%s/skills", "../home/%s/skills/group", "%s/skills", "%s/skills/group",
				} {
					name := fmt.Sprintf("probe-%03d", len(probes))
					probes[name] = fmt.Sprintf(place, folder)
					// Gemini also sends the names of folders, and Codex may drop descriptions.
					m.Write(filepath.Join(probes[name], name, "SKILL.md"),
						"---\nname: about-"+name+"\ndescription: about-"+name+"\n---\nText\n")
				}
			}
			m.Repository()
			m.runCLI(agent, append(oneTurn, stub.Script("say hello"))...)
			listed := m.Run("skills", "--agent", agent).Exits(0).Stdout
			for name, folder := range probes {
				if loaded := len(m.stub.Requests("about-"+name)) > 0; loaded != strings.Contains(listed, name) {
					t.Errorf("%s: loaded is %v, but listed is %v", folder, loaded, !loaded)
				}
			}
		})
	}
}
