package runtime

import (
	"os"
	"path/filepath"
	"testing"

	"meltemi/fleet"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

func TestEveryAgentsProjectSettingsAreGuarded(t *testing.T) {
	tree := Canonical(t.TempDir())
	p := &policy.Policy{Subject: policy.Subject{Dir: tree, Tree: tree, Autonomy: policy.Autonomous}}
	for _, name := range fleet.ProjectSettings() {
		if ruling := p.Decide(t.Context(), policy.Imagine(policy.Edit, name)); ruling.Source != policy.SourceGuarded {
			t.Errorf("%s is missing from policy.GuardedNames", name)
		}
	}
}

func TestDeniedEditsListsOnlyWhatARuleDenies(t *testing.T) {
	d := NewDaemon(Paths{Config: Canonical(t.TempDir()), Data: Canonical(t.TempDir())})
	if err := os.WriteFile(filepath.Join(d.Paths.Config, permissionsFile),
		[]byte("[[rule]]\neffect='deny'\npath='gen/**'"), 0o600); err != nil {
		t.Fatal(err)
	}
	header := &sessions.Header{
		Entry:   "demo",
		Project: Canonical(t.TempDir()),
		Tree:    d.Paths.InData("worktrees", "p", "s"),
	}
	denied, err := d.DeniedEdits(header, []string{"a.go", "gen/a.go", ".claude/settings.json"})
	if err != nil || len(denied) != 1 || denied[0].Path != "gen/a.go" {
		t.Errorf("got %+v, %v", denied, err)
	}
}
