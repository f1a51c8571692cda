package deps

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"meltemi/internal/fspath"
)

// A checkout can put a link anywhere in a tree, and it may lead to the user's files. So every path is
// checked with the functions here before it is written to or removed. Their names are relative, with slashes.

// isRealFolder reports whether dir is a folder that is reached from tree through no link.
func isRealFolder(tree, dir string) bool {
	if !filepath.IsLocal(dir) {
		return false
	}
	for ; dir != "."; dir = path.Dir(dir) {
		found, exists := readItem(join(tree, dir))
		if !exists || !found.mode.IsDir() {
			return false
		}
	}
	return true
}

// isInTree reports whether something is at name, and is reached from tree through no link.
func isInTree(tree, name string) bool {
	isBelowTree := filepath.IsLocal(name) && path.Clean(name) != "."
	return isBelowTree && isRealFolder(tree, path.Dir(name)) && fspath.Exists(join(tree, name))
}

// isFree reports whether name can be made without replacing anything or passing through a link.
func isFree(tree, name string) bool {
	nearest := name
	for nearest != "." && !fspath.Exists(join(tree, nearest)) {
		nearest = path.Dir(nearest)
	}
	return nearest != name && isRealFolder(tree, nearest)
}

// removeEmptyParents removes the empty folders above entry, up to and including root.
func removeEmptyParents(tree, root, entry string) {
	for entry != root && entry != "." {
		entry = path.Dir(entry)
		if err := os.Remove(join(tree, entry)); err != nil {
			return
		}
	}
}

// createFile makes a new file. It fails if anything is at that path, even a link.
func createFile(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// unlessTaken forgives a name that is taken, as when two names differ in a case that the tree's disk ignores.
func unlessTaken(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
