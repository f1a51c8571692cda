package method

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meltemi/internal/fspath"
	"meltemi/runtime"
	"meltemi/runtime/store"
)

func scratchProject(t testing.TB, files map[string]string) *Documents {
	t.Helper()
	root := fspath.Canonical(t.TempDir())
	for file, text := range files {
		path := filepath.Join(root, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	daemon := runtime.NewDaemon(runtime.Config{Paths: store.Paths{Data: t.TempDir()}})
	return &Documents{Root: root, Folder: ownFolder, daemon: daemon}
}

func TestScenariosLinkToTestsInAnyLanguage(t *testing.T) {
	for file, c := range map[string]struct {
		text   string
		linked bool
	}{
		"a_test.go":             {`t.Run("Scenario: It's idle", func(t *testing.T) {`, true},
		"test_a.py":             {`    """Scenario: It's idle."""`, true},
		"src/LoginTests.cs":     {"// Scenario: It's idle\r\n", true},
		"src/__tests__/a.js":    {`it('Scenario: It\'s idle', () => {`, true},
		"spec/a.rb":             {"# Scenario: It's idle", true},
		"login.feature":         {"  Scenario: It's idle", true},
		"src/lib.rs":            {"/* Scenario: It's idle */\n#[test]", true},
		"src/main.rs":           {"// Scenario: It's idle", false},
		"contest.go":            {"// Scenario: It's idle", false},
		"b_test.go":             {"// Scenario: It's idle for long", false},
		"tests/README.md":       {"Scenario: It's idle", false},
		".meltemi/specs/a/x.go": {"Scenario: It's idle", false},
	} {
		links := scratchProject(t, map[string]string{file: c.text}).testLinks([]string{file})
		if linked := links["It's idle"] == file+":1"; linked != c.linked {
			t.Errorf("%s: linked is %t", file, linked)
		}
	}
}

// A kill after the deciding move leaves staged files. An edit made before the next command must survive it.
func TestSettlingKeepsAnEditMadeMeanwhile(t *testing.T) {
	p := scratchProject(t, map[string]string{"moved/x": "", "spec.md": "edited", ".spec.md.archiving": "merged"})
	j := journal{To: p.abs("moved"), Files: []staged{{p.abs("spec.md"), fingerprint([]byte("old"))}}}
	settle := func() error { return p.locked(func() error { return nil }) }
	if err := settle(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(p.journalPath(), []byte(jsonText(j)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := settle(); err == nil || !strings.Contains(err.Error(), "was edited") {
		t.Fatalf("got %v", err)
	}
	_ = os.Remove(j.Files[0].temporary())
	err := settle()
	if text, _ := p.read("spec.md"); err != nil || text != "edited" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestRenameAloneIsNotOvertaken(t *testing.T) {
	block := func(name, verb string) string {
		return "### Requirement: " + name + "\nIt SHALL " + verb + ".\n#### Scenario: S\n- **WHEN** x\n"
	}
	const rename = "## RENAMED Requirements\n- FROM: A\n- TO: B\n"
	p := scratchProject(t, map[string]string{
		".meltemi/specs/a/spec.md":                 block("A", "start"),
		".meltemi/changes/rename/specs/a/spec.md":  rename,
		".meltemi/changes/rewrite/specs/a/spec.md": rename + "## MODIFIED Requirements\n" + block("B", "go"),
	})
	for name, want := range map[string]bool{"rename": false, "rewrite": true} {
		_ = p.write(p.specFile("a"), block("A", "start"))
		c, err := p.Change(name)
		if err != nil || c.pin(nil) != nil || p.write(p.specFile("a"), block("A", "stop")) != nil || c.reload() != nil {
			t.Fatal(name, err)
		}
		if stale := slices.ContainsFunc(c.Items, func(item Item) bool { return item.Stale }); stale != want {
			t.Errorf("%s: stale is %t", name, stale)
		}
	}
}

// Each spec has five requirements of three scenarios, about 3 kB, and is read from disk.
func BenchmarkValidate(b *testing.B) {
	for _, specs := range []int{1000, 10000} {
		b.Run(fmt.Sprint(specs), func(b *testing.B) {
			text := "# Specification\n\n## Purpose\nWhat this capability is for.\n\n## Requirements\n"
			for r := range 5 {
				text += fmt.Sprintf("\n### Requirement: Session rule %d\nWhen a session has been idle for the "+
					"configured time, the server SHALL end it\nand record why.\n", r)
				for s := range 3 {
					text += fmt.Sprintf("\n#### Scenario: Case %d\n- **WHEN** no request arrives for thirty minutes\n"+
						"- **THEN** the next request is rejected\n- **AND** the reason is in the log\n", s)
				}
			}
			files := map[string]string{}
			for i := range specs {
				files[fmt.Sprintf(".meltemi/specs/capability-%d/spec.md", i)] = text
			}
			p := scratchProject(b, files)
			for b.Loop() {
				if v, err := p.Validate("", false); err != nil || !v.Valid || v.Specs != specs {
					b.Fatal(v, err)
				}
			}
		})
	}
}
