//go:build real && linux

package real

import (
	"strings"
	"testing"

	"meltemi/test/stub"
)

// methodRepository is a small Go module, with the idea and the guidance that make the stub play an author.
func methodRepository(t *testing.T, programs ...string) (m *machine, idea, guidance string) {
	m = newMachine(t, programs...)
	m.installGo()
	m.Write("go.mod", "module greet\n\ngo 1.22\n")
	m.Write("doc.go", "package greet\n")
	m.Write("../config/config.toml", "[project]\ncheck = \"go test ./...\"\n")
	m.Repository()

	folder := m.Path(".meltemi/changes/greeting")
	idea = stub.Script(
		"write "+folder+`/proposal.md ## Why\nPeople like it.`,
		"write "+folder+
			`/specs/hello/spec.md ## ADDED Requirements\n### Requirement: Greeting\nIt SHALL greet.\n#### Scenario: `+
			`Greeted\n- **WHEN** met`,
		"write "+m.Path("stray.go")+" package greet",
	)
	// Each task holds a script of its own. Its closing word is written broken, and then mended,
	// because it would otherwise close the script that writes it.
	guidance = stub.Script(
		"write "+folder+
			`/tasks.md - [ ] 1.1 Add Hello _(Req: Greeting)_\n  STUB{ write hello.go package greet; func Hello() `+
			`string { return "hi" } }E1ND\n`+
			`- [ ] 1.2 Test Hello _(Req: Greeting)_\n  STUB{ write hello_test.go package greet; import "testing"; `+
			`func TestHello(t *testing.T) { if Hello() != "hi" { t.Fail() } } // Scenario: Greeted }E2ND`,
		"edit "+folder+"/tasks.md E1ND END",
		"edit "+folder+"/tasks.md E2ND END",
	)
	return m, idea, guidance
}

func (m *machine) requireGreetingDelivered() {
	m.T.Helper()
	log := m.Git("log", "--format=%s|%(trailers:separator=%x2C)")
	want := "Test Hello|Meltemi-Task: greeting/1.2,Meltemi-Req: hello/greeting\nAdd Hello|Meltemi-Task: " +
		"greeting/1.1,Meltemi-Req: hello/greeting\n"
	if !strings.HasPrefix(log, want) {
		m.T.Errorf("got the commits:\n%s", log)
	}
	if !strings.Contains(m.Git("show", "HEAD:hello.go"), "func Hello") ||
		!strings.Contains(m.Read(".meltemi/specs/hello/spec.md"), "### Requirement: Greeting") {
		m.T.Error("the code is not committed, or the living spec lacks the requirement")
	}
	if m.Exists("stray.go") || m.Exists(".meltemi/changes/greeting") {
		m.T.Error("the author wrote outside the change, or the change is still open")
	}
}

func TestMethodFromTheShell(t *testing.T) {
	for program, agent := range map[string]string{"opencode": "opencode", "claude": "claude-code"} {
		t.Run(agent, func(t *testing.T) {
			m, idea, guidance := methodRepository(t, program)
			m.Pipe(strings.Join([]string{
				"propose -a " + agent + " -n greeting '" + idea + "'",
				"plan greeting '" + guidance + "'",
				"review greeting --approve",
				"implement greeting -a " + agent,
				"verify greeting",
				"land greeting --yes",
				"archive greeting",
			}, "\n")+"\n", "shell").Exits(0).Says("hello_test.go:1")
			m.requireGreetingDelivered()
		})
	}
}

func TestMethodFromLua(t *testing.T) {
	m, idea, guidance := methodRepository(t, "codex", "gemini")
	m.Write("../cycle.lua", `
		local m = require("meltemi")
		local idea, guidance = ...
		local draft = m.propose{ idea, name = "greeting", agent = "codex-cli" }
		assert(draft.valid and draft.denied == 1, "the stray write should have been denied")
		assert(m.plan{ draft.change, guidance, agent = "gemini-cli" }.tasks == 2)
		assert(m.review{ draft.change, approve = true }.pending == 0)
		assert(not m.implement{ draft.change, agent = "gemini-cli", task = "1.1" }.complete)
		assert(m.implement{ draft.change, agent = "codex-cli" }.complete)
		assert(m.verify{ draft.change }.verified)
		m.land{ draft.change, yes = true }
		print(m.archive{ draft.change }.specs[1].file)`)
	m.Run("run", "../cycle.lua", idea, guidance).Exits(0).Says(".meltemi/specs/hello/spec.md")
	m.requireGreetingDelivered()
}

func TestAResumedDraftKeepsToItsChange(t *testing.T) {
	m, idea, _ := methodRepository(t, "claude")
	m.Run("propose", "-a", "claude-code", "-n", "greeting", "--autonomy", "edits", idea).Exits(0)
	design := ".meltemi/changes/greeting/design.md"
	m.Run("direct", "greeting-draft",
		stub.Script("write "+m.Path(design)+" Plain.", "write "+m.Path("stray.go")+" package greet")).Exits(0)
	if !m.Exists(design) || m.Exists("stray.go") {
		t.Error("the resumed author should write in the change, and nowhere else")
	}
}
