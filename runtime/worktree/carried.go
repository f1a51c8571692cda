package worktree

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/runtime/git"
	"meltemi/runtime/private"
	"meltemi/runtime/store"
)

// carriedFile lists, in Meltemi's git folder for a session or for one of its submodules, the user's
// uncommitted files that it may hold.
const carriedFile = "carried"

// Carried lists the files of the user's that were uncommitted when a session was given them. It runs no git.
func Carried(paths store.Paths, project, id string) []string {
	own := foldersOf(paths, project).own(id)
	carried := readCarried(own)
	submodules, _ := fs.Glob(os.DirFS(own), submodulesFolder+"/*")
	for _, name := range submodules {
		carried = append(carried, readCarried(filepath.Join(own, name))...)
	}
	return carried
}

func readCarried(own string) []string {
	text, _ := os.ReadFile(filepath.Join(own, carriedFile))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })
}

func writeCarried(own string, paths []string) error {
	slices.Sort(paths)
	return fspath.Put(filepath.Join(own, carriedFile), strings.Join(slices.Compact(paths), "\x00"))
}

// noteCarried records what Carried returns. With keepOld, the session may still hold those noted before.
func (w *Work) noteCarried(paths []string, keepOld bool) error {
	if keepOld {
		paths = append(paths, readCarried(w.private.Own)...)
	}
	return writeCarried(w.private.Own, paths)
}

// noteStaged adds what the user has staged, since the agent's index has that even where their files do not.
func (w *Work) noteStaged(ctx context.Context, b beginning) error {
	if b.staged == b.head.Tree {
		return nil
	}
	staged, err := w.objects.Changes(ctx, b.head.Tree, b.staged)
	if err != nil {
		return err
	}
	return w.noteCarried(git.Paths(staged), true)
}

// noteCarriedInside records the uncommitted files that the submodule at a path has been given.
func noteCarriedInside(ctx context.Context, r private.Repository, path string, b beginning) error {
	var carried []string
	for _, tree := range []string{b.staged, b.files} {
		changes, err := r.User().Changes(ctx, b.head.Tree, tree)
		if err != nil {
			return err
		}
		for _, ch := range changes {
			carried = append(carried, path+"/"+ch.Path)
		}
	}
	return writeCarried(r.Own, carried)
}
