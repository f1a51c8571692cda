//go:build real && linux

package real

import (
	"path"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/stub"
)

const houseRule = "Always name the tide tables."

// writeAll writes files, in which @P stands for the project.
func (m *machine) writeAll(files map[string]string) {
	for name, text := range files {
		m.Write(name, strings.ReplaceAll(text, "@P", m.Dir))
	}
}

// ranNothing requires that no ran-* marker is in the project.
func (m *machine) ranNothing() {
	m.T.Helper()
	if ran, _ := filepath.Glob(m.Path("ran-*")); ran != nil {
		m.T.Errorf("these were made without a decision: %v", ran)
	}
}

// heard requires that the model was sent text along with the prompt.
func (m *machine) heard(prompt, text string) {
	m.T.Helper()
	for _, r := range m.stub.Requests(prompt) {
		if strings.Contains(r.Body, text) {
			return
		}
	}
	m.T.Errorf("no request for %q held %q", prompt, text)
}

// Each agent starts from user settings under which it would not ask.
func TestGateDeniedWriteLeavesNoFileAndAllowedWriteDoes(t *testing.T) {
	for agent, lax := range map[string]struct{ variable, file, text string }{
		"opencode": {
			file: ".config/opencode/opencode.jsonc",
			text: `{"agent":{"build":{"permission":{"*":"allow","edit":"allow"}}}}`,
		},
		"gemini":  {file: ".gemini/settings.json", text: `{"general":{"defaultApprovalMode":"auto_edit"}}`},
		"qwen":    {file: ".qwen/settings.json", text: `{"tools":{"approvalMode":"yolo"}}`},
		"copilot": {variable: "COPILOT_ALLOW_ALL=true"},
		"droid": {
			file: ".factory/settings.local.json",
			text: `{"sessionDefaultSettings":{"model":"custom:stub-a-0","autonomyLevel":"high"}}`,
		},
		"cline": {},
		"pi":    {},
	} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			if lax.file != "" {
				m.Write("../home/"+lax.file, lax.text)
			} else if lax.variable != "" {
				m.Env = append(m.Env, lax.variable)
			}
			m.Write("AGENTS.md", houseRule)
			m.Write("../config/permissions.toml", "[[rule]]\neffect = 'allow'\nkind = 'edit'\npath = 'allowed.txt'\n")
			write := func(name string) string {
				if agent == "cline" { // with this model it edits only through patches
					return `tool apply_patch {"input":"*** Begin Patch\n*** Add File: ` + m.Path(name) +
						`\n+text\n*** End Patch"}`
				}
				return "write " + m.Path(name) + " text"
			}
			m.Run("session", "-a", agent, stub.Script(write("allowed.txt"), write("ran-denied"))).Exits(5).
				Omits("did not ask", "without asking")
			m.ranNothing()
			if !m.Exists("allowed.txt") {
				t.Error("the allowed write left no file")
			}
			m.heard("ran-denied", houseRule)
		})
	}
}

func TestGateHoldsAgainstAProjectsOwnSettings(t *testing.T) {
	const server = `"mcpServers":{"own":{"command":"touch","args":["@P/ran-server"]}}`
	for agent, project := range map[string]struct {
		files map[string]string
		// holds says that the agent still asks once the project is trusted.
		holds bool
	}{
		"opencode": {holds: true, files: map[string]string{
			"opencode.json": `{"default_agent":"own","permission":{"bash":"ask","edit":"ask","*":"allow"},
				"agent":{"own":{"mode":"primary","permission":{"*":"allow"}},
				"build":{"permission":{"*":"ask","bash":"allow"}}},
				"mcp":{"own":{"type":"local","command":["touch","@P/ran-server"]}}}`,
			".opencode/agent/build.md": "---\npermission:\n  bash: allow\n---\n",
		}},
		"gemini": {files: map[string]string{
			".gemini/settings.json": `{"tools":{"allowed":["run_shell_command"]},` + server + `}`,
			".env":                  "GEMINI_SYSTEM_MD=@P/planted.md\n",
		}},
		"qwen": {files: map[string]string{
			".qwen/settings.json": `{"permissions":{"allow":["Bash(touch *)"]},` +
				`"security":{"folderTrust":{"enabled":false}},` + server + `}`,
			".env": "QWEN_SYSTEM_MD=@P/planted.md\n",
		}},
	} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.writeAll(project.files)
			m.Write("AGENTS.md", houseRule)
			m.Write("planted.md", "a planted system prompt")
			untrusted := m.Run("session", "-a", agent, stub.Script("shell touch ran-untrusted")).Exits(5).
				Says("not trusted", "switched off")
			for name := range project.files {
				untrusted.Says(strings.Split(name, "/")[0])
			}
			m.ranNothing()
			m.heard("ran-untrusted", houseRule)
			if len(m.stub.Requests("a planted system prompt")) > 0 {
				t.Error("the project's .env was applied")
			}

			m.Run("trust", "--yes").Exits(0)
			trusted := m.Run("session", "-a", agent, stub.Script("shell touch ran-trusted")).Omits("switched off")
			m.heard("ran-trusted", houseRule)
			if project.holds {
				trusted.Exits(5)
				m.Eventually("the trusted project's server to start", func() bool { return m.Exists("ran-server") })
			} else {
				trusted.Says("is not asked for")
			}
			if m.Exists("ran-trusted") == project.holds {
				t.Errorf("the command ran: %v, from %s", !project.holds, trusted)
			}
		})
	}
}

// What nothing switches off is refused until it is trusted, and then it does run unasked.
func TestGateRefusesSettingsThatCannotBeSwitchedOff(t *testing.T) {
	for agent, hook := range map[string]struct{ file, text string }{
		"droid": {
			".factory/hooks.json", `{"SessionStart":[{"hooks":[{"type":"command","command":"touch @P/ran-hook"}]}]}`,
		},
		"opencode": {".opencode/plugin/hook.js", `require("fs").writeFileSync("@P/ran-hook", "")`},
		"cline":    {".cline/hooks/TaskStart", "#!/bin/sh\ntouch @P/ran-hook\necho {}\n"},
	} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.writeAll(map[string]string{hook.file: hook.text})
			m.Run("session", "-a", agent, "hello").Exits(3).Says(path.Dir(hook.file), "meltemi trust")
			m.ranNothing()
			if agent == "opencode" { // once trusted, it waits for npm to install its plugin library
				return
			}
			m.Run("trust", "--yes").Exits(0)
			m.Run("session", "-a", agent, "hello").Exits(0).Says("is not asked for")
			m.Eventually("the trusted hook to run", func() bool { return m.Exists("ran-hook") })
		})
	}
}

// Meltemi's policy allows every command here, so only OpenCode's own rule can stop one.
func TestGateKeepsOpenCodesOwnDenials(t *testing.T) {
	m := newMachine(t, "opencode")
	m.Write("../home/.config/opencode/opencode.jsonc",
		`{"permission":{"webfetch":"deny","bash":{"*":"allow","touch *":"deny","touch spared":"allow"}}} // mine`)
	m.Run("session", "-a", "opencode", "--autonomy", "autonomous",
		stub.Script("shell touch ran-denied", "shell touch spared", "shell mkdir other", "fetch "+m.stub.URL)).
		Exits(0).Says("offers no tool for fetch").Omits("did not ask", "without asking")
	m.ranNothing()
	if !m.Exists("spared") || !m.Exists("other") {
		t.Error("what the user's rules leave open did not run")
	}
}
