package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestNewTreesHaveNoSpaceInTheirPath(t *testing.T) {
	b := newWorkRepo(t)
	project := b.Dir
	data := filepath.Join(b.Root, "Application Support")
	b.Env = append(b.Env, "MELTEMI_DATA_DIR="+data)
	plainHome := b.Env

	// With a space in the home folder too, the tree is made where the older ones are.
	b.Write("../my home/.gitconfig", b.Read("../home/.gitconfig"))
	b.Env = append(b.Env, "HOME="+b.Path("../my home"))
	older := b.session("older", "echo older > older.txt")
	b.Env = plainHome
	newer := b.session("newer", "echo newer > newer.txt")
	if !strings.HasPrefix(older, filepath.Join(data, "worktrees")) {
		t.Errorf("the older tree is %s", older)
	}
	if !strings.HasPrefix(newer, b.Path("../home/.local/share/meltemi/worktrees")) {
		t.Errorf("the newer tree is %s", newer)
	}

	for _, tree := range []string{older, newer} {
		b.Dir = tree
		b.Run("sessions").Exits(0).Says("older", "newer")
		b.Run("policy", "check", "--command", "cat a.txt").Exits(0).Says("allow")
		b.Dir = project
		b.Run("policy", "check", "--autonomy", "autonomous", "--command", "touch '"+tree+"/a.txt'").Says("guarded file")
	}
	b.Run("direct", "newer", "write own.txt mine").Exits(0)
	b.Run("land", "older", "--yes").Exits(0)
	b.Run("land", "newer", "--yes").Exits(0)
	b.same(b.sh("cat older.txt newer.txt; grep -c mine own.txt"), "older\nnewer\n1\n")
}
