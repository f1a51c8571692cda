package sandbox

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"meltemi/internal/fspath"
	"meltemi/runtime/store"
)

// Place is where a sandboxed session's files really are.
type Place struct {
	Paths   store.Paths
	ID      string
	Project string // the user's checkout, at whose path the session sees its tree
	Tree    string
	Dir     string // the agent's working directory, in Tree
}

// Seen returns the path at which the session sees one of its tree.
func (p Place) Seen(path string) string { return fspath.Rebase(path, p.Tree, p.Project) }

func (p Place) in(elements ...string) string {
	return filepath.Join(p.Paths.Sandbox(p.ID), filepath.Join(elements...))
}

// Checkout is the path at which the user's checkout is seen, read-only, where the tree has taken its own. Outside
// it is a link to the checkout, so that a link which the set-up command makes to there works everywhere.
func (p Place) Checkout() string { return p.in("checkout") }

// Temporary is the session's /tmp.
func (p Place) Temporary() string { return p.in("tmp") }

// private is where the writes to a copy-on-write folder go.
func (p Place) private(folder string) string { return p.in("private", folderName(folder)) }

// history is the session's stand-in for one of its agent's folders.
func (p Place) history(folder string) string { return p.in("history", filepath.Base(folder)) }

// records is the folder that the agent's variables send its databases to.
func (p Place) records() string { return p.in("records") }

// folderName is a name for a path that a person can recognise, and that no other path has.
func folderName(path string) string {
	return fmt.Sprintf("%.32s-%.4x", filepath.Base(path), sha256.Sum256([]byte(path)))
}

// Caches lists the session's copies of caches, which it can do without.
func (p Place) Caches() (folders []string) {
	home := Home()
	if home == "" {
		return nil
	}
	for _, name := range caches {
		folders = append(folders, filepath.Join(p.private(home), name), p.private(filepath.Join(home, name)))
	}
	for _, folder := range cachesElsewhere() {
		folders = append(folders, p.private(folder))
	}
	return append(folders, p.in("runs"))
}
