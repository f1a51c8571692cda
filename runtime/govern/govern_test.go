package govern

import (
	"os"
	"testing"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/fspath"
	"meltemi/runtime/project"
	"meltemi/runtime/store"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
	"meltemi/sessions/policy"
)

func TestEveryAgentsProjectSettingsAreGuarded(t *testing.T) {
	tree := fspath.Canonical(t.TempDir())
	p := &policy.Policy{Subject: policy.Subject{Dir: tree, Tree: tree, Autonomy: autonomy.Autonomous}}
	for _, name := range fleet.ProjectSettings() {
		if ruling := p.Decide(t.Context(), dialect.Imagine(policy.Edit, name)); ruling.Source != policy.SourceGuarded {
			t.Errorf("%s is missing from policy.GuardedNames", name)
		}
	}
}

func TestDeniedEditsListsOnlyWhatARuleDenies(t *testing.T) {
	paths := store.Paths{Config: fspath.Canonical(t.TempDir()), Data: fspath.Canonical(t.TempDir())}
	g := New(&store.Store{Paths: paths}, project.Loader{Paths: paths}, nil)
	if err := os.WriteFile(g.projects.UserRules(),
		[]byte("[[rule]]\neffect='deny'\npath='gen/**'"), 0o600); err != nil {
		t.Fatal(err)
	}
	header := &sessions.Header{
		Entry:   "demo",
		Project: fspath.Canonical(t.TempDir()),
		Tree:    paths.InData("worktrees", "p", "s"),
	}
	denied, err := g.DeniedEdits(header, []string{"a.go", "gen/a.go", ".claude/settings.json"})
	if err != nil || len(denied) != 1 || denied[0].Path != "gen/a.go" {
		t.Errorf("got %+v, %v", denied, err)
	}
}
