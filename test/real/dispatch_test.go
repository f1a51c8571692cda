//go:build real && linux

package real

import (
	"testing"

	"meltemi/test/stub"
)

func TestDispatchToThreeAgentsAndLandTheWinner(t *testing.T) {
	m := newMachine(t, "claude", "codex", "opencode")
	m.installGo()
	m.Write("go.mod", "module sum\n\ngo 1.21\n")
	m.Write("sum.go", "package sum\n\nfunc Sum(a, b int) int { return a - b }\n")
	m.Write("sum_test.go",
		"package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Sum(2, 2) != 4 {\n\t\tt.Fail()\n"+
			"\t}\n}\n")
	m.Repository()
	m.Write("notes.txt", "the user's own\n")
	m.Write("../config/config.toml", "[[fleet.profile]]\nname = \"claude-work\"\nagent = \"claude-code\"\n")
	const fixed = "package sum\n\nfunc Sum(a, b int) int { return a + b }\n"

	outcome := m.Run("dispatch",
		"fix the failing test\n"+stub.Script("read sum.go",
			`write sum.go package sum\n\nfunc Sum(a, b int) int { return a + b }`, "say fixed"),
		"--agent", "claude-work,codex-cli,opencode", "--check", "go test ./...", "--json").Exits(0)
	var attempts []struct {
		Name   string `json:"name"`
		Dir    string `json:"dir"`
		Check  string `json:"check"`
		Commit string `json:"commit"`
	}
	outcome.JSON(&attempts)
	if len(attempts) != 3 || m.Read("sum.go") == fixed {
		t.Fatalf("want three attempts, and the project untouched: %s", outcome)
	}
	for _, a := range attempts {
		if a.Check != "passed" || a.Commit == "" || m.Read(a.Dir+"/sum.go") != fixed {
			t.Fatalf("%s did not fix, pass and commit: %s", a.Name, outcome)
		}
	}

	m.Run("land", attempts[1].Name, "--yes").Exits(0)
	landed := m.Git("show", "--format=%s", "--name-only") + "\n" + m.Git("status", "--porcelain")
	if m.Read("sum.go") != fixed || landed != "fix the failing test\n\nsum.go\n?? notes.txt" {
		t.Fatalf("landed:\n%s", landed)
	}

	// Each conversation goes on in its worktree, also the one whose worktree went when it was landed.
	for _, a := range attempts {
		m.Run("direct", a.Name, stub.Script("write more.txt more", "history")).Exits(0).Says("prompts: 2")
		if !m.Exists(a.Dir+"/more.txt") || m.Exists("more.txt") {
			t.Errorf("after a resume, %s did not write in its worktree", a.Name)
		}
	}
}
