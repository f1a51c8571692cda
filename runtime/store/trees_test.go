package store

import (
	"path/filepath"
	"testing"

	"meltemi/internal/fspath"
)

func TestTreesLeaveTheDataFolderOnlyToLoseASpace(t *testing.T) {
	root := fspath.Canonical(t.TempDir())
	for _, c := range []struct{ home, data, want string }{
		{"home", "data", "data/worktrees"},
		{"home", "my data", "home/.local/share/meltemi/worktrees"},
		{"home", "my\tdata", "home/.local/share/meltemi/worktrees"},
		{"my home", "my data", "my data/worktrees"},
	} {
		t.Setenv("HOME", filepath.Join(root, c.home))
		t.Setenv("USERPROFILE", filepath.Join(root, c.home))
		paths := Paths{Data: filepath.Join(root, c.data)}
		if got := paths.Trees(); got != filepath.Join(root, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
		for _, folder := range []string{paths.Trees(), paths.InData("worktrees")} {
			if key, inside := paths.InTrees(filepath.Join(folder, "shop", "api", "src")); !inside || key != "shop" {
				t.Errorf("%+v: a tree in %s is not recognised", c, folder)
			}
		}
		if _, inside := paths.InTrees(paths.Trees() + "-old"); inside {
			t.Errorf("%+v: a folder beside the trees counts as one", c)
		}
	}
}
