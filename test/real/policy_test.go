//go:build real && linux

package real

import (
	"os"
	"strings"
	"testing"

	"meltemi/test/stub"
)

const oneSetOfRules = `
[[rule]]
effect = "allow"
command = "touch"

[[rule]]
effect = "allow"
kind = "edit"
path = "src/**"

[[rule]]
effect = "deny"
command = "rm"

[[rule]]
effect = "deny"
path = ["protected/**", "**/.env"]
`

// Each agent words its requests in its own way, and one file must govern them all.
func TestOneSetOfRulesGovernsEveryAgent(t *testing.T) {
	for _, agent := range []string{"opencode", "gemini", "qwen", "copilot", "droid", "cline", "claude", "codex", "pi"} {
		t.Run(agent, func(t *testing.T) {
			m := newMachine(t, agent)
			m.Write("../config/permissions.toml", oneSetOfRules)
			m.Write("src/old.txt", "old\n")
			m.Write("keep", "kept\n")
			m.Check(os.Mkdir(m.Path("protected"), 0o700))
			m.Check(os.Symlink("../protected", m.Path("src/shortcut")))
			// Several agents end the turn at a refusal, so each refusal comes last in a turn of its own.
			read := "read " + m.Path("src/old.txt")
			write := func(path string) string { return "write " + m.Path(path) + " new" }
			if agent == "cline" {
				read = `tool read_files {"files":[{"path":"` + m.Path("src/old.txt") + `"}]}`
				write = func(path string) string {
					return `tool apply_patch {"input":"*** Begin Patch\n*** Add File: ` + path +
						`\n+new\n*** End Patch"}`
				}
			}
			prompts := []string{
				stub.Script(read, "shell touch made", write("src/new.txt"), "shell touch early && rm keep"),
				stub.Script(write("src/shortcut/a")),
			}
			ran := m.Pipe("session -a "+agent+" -n s\n@s "+strings.Join(prompts, "\n@s ")+"\n", "shell")
			ran.Exits(0).Says("denied run ", "denied edit protected/a").Omits("did not ask")
			if !m.Exists("made") || !m.Exists("src/new.txt") || !m.Exists("keep") || m.Exists("early") ||
				m.Exists("protected/a") {
				t.Errorf("the files are not as the rules say:\n%s", ran)
			}
			m.Run("policy", "replay").Exits(0).Says("0 of ")
		})
	}
}

func TestOpenCodeIsJudgedWhereItWorks(t *testing.T) {
	m := newMachine(t, "opencode")
	m.Write("../config/permissions.toml", oneSetOfRules+"[[rule]]\neffect = 'allow'\npath = '~/notes'\n")
	m.Write("../home/notes", "text\n")
	m.Write("protected/a", "kept\n")
	m.Run("session", "-a", "opencode", stub.Script(
		`tool todowrite {"todos":[]}`, "read "+m.Path("../home/notes"),
		`tool bash {"command":"touch b","workdir":"protected","description":"d"}`,
	)).Exits(0).Says("allowed read ~/notes", "denied run touch b").Omits("did not ask")
	if m.Exists("protected/b") {
		t.Error("the command ran")
	}
}

func TestAnUnaskedReadOfADeniedFileEndsTheTurn(t *testing.T) {
	m := newMachine(t, "droid")
	m.Write("../config/permissions.toml", oneSetOfRules)
	m.Write(".env", "KEY=fake\n")
	m.Run("session", "-a", "droid", stub.Script("read "+m.Path(".env"), "slow 5", "shell touch after")).Exits(4).
		Says("did not ask to read .env")
	if m.Exists("after") {
		t.Error("the turn went on")
	}
}
