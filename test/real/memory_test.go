//go:build real && linux

package real

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"meltemi/test/stub"
)

// claudesMemory runs claude by itself in Dir, and returns the folder that it tells the model to keep notes in.
func (m *machine) claudesMemory() string {
	m.runCLI("claude", "-p", stub.Script("say by-itself"))
	folder := regexp.MustCompile("`(" + regexp.QuoteMeta(m.Root) + "/[^`]*/memory)/?`")
	for _, request := range m.stub.Requests("by-itself") {
		if found := folder.FindStringSubmatch(request.Body); found != nil {
			return found[1]
		}
	}
	m.T.Fatal("claude named no folder for its memory")
	return ""
}

func TestClaudeHasItsMemoryOfTheProjectInASessionsTree(t *testing.T) {
	linkedWorktree := func(name string) func(m *machine) {
		return func(m *machine) {
			m.Git("worktree", "add", "-q", "../"+name)
			m.Dir = filepath.Join(m.Root, name)
		}
	}
	for name, arrange := range map[string]func(m *machine){
		"usual":           func(*machine) {},
		"linked worktree": linkedWorktree("linked"),
		"linked worktree of a bare repository": func(m *machine) {
			m.Git("clone", "-q", "--bare", ".", "../bare.git")
			m.Dir = filepath.Join(m.Root, "bare.git")
			linkedWorktree("linked")(m)
		},
		"long path": func(m *machine) {
			m.Dir = filepath.Join(m.Root, strings.Repeat("λ 🌊/", 50), "shop")
			m.Write("README.md", "text")
			m.Repository()
		},
		"another configuration folder": func(m *machine) {
			m.Env = append(m.Env, "CLAUDE_CONFIG_DIR="+m.Path("../home/work"))
		},
		"a folder of the user's choice": func(m *machine) {
			m.Write("../home/.claude/settings.json", `{"autoMemoryDirectory":"~/chosen/memory"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "claude")
			m.Repository()
			arrange(m)
			m.Write(filepath.Join(m.claudesMemory(), "MEMORY.md"), houseRule)
			m.work("claude", "s", "say in-a-session")
			m.heard("in-a-session", houseRule)
		})
	}
}
