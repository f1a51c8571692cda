package project

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
)

// maxTrustEntries is how many files and folders are looked at in one project's settings.
const maxTrustEntries = 50_000

// eachFile visits the files at or below root/name, by their path from root. It follows links, as the
// programs that load the files do, and passes over the names in skip.
func eachFile(root, name string, skip []string, visit func(name string) error) error {
	w := settingsWalk{root: root, skip: skip, visit: visit, seen: map[string]bool{}}
	return w.walk(name, fs.ModeSymlink)
}

// settingsWalk is one run of eachFile.
type settingsWalk struct {
	root    string
	skip    []string
	visit   func(name string) error
	seen    map[string]bool // the folders that links have led to
	entries int
}

func (w *settingsWalk) walk(name string, mode fs.FileMode) error {
	whole := filepath.Join(w.root, filepath.FromSlash(name))
	w.entries++
	if w.entries > maxTrustEntries {
		return fault.TooLarge.Errorf("%s is among more than %d files of settings", whole, maxTrustEntries).
			Try("move what is not a setting elsewhere")
	}
	if mode&fs.ModeSymlink != 0 {
		info, err := os.Stat(whole)
		if leadsNowhere(err) {
			return nil
		}
		if err != nil {
			return err
		}
		mode = info.Mode()
		if mode.IsDir() && !w.enter(whole) {
			return nil
		}
	}
	if !mode.IsDir() {
		return w.visit(name)
	}
	children, err := os.ReadDir(whole)
	for _, child := range children {
		if err == nil && !slices.Contains(w.skip, child.Name()) {
			err = w.walk(path.Join(name, child.Name()), child.Type())
		}
	}
	return err
}

func leadsNowhere(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// enter reports whether a link to a folder is worth following: not twice, and not back to the project or above it.
func (w *settingsWalk) enter(link string) bool {
	target := fspath.Canonical(link)
	if w.seen[target] || fspath.IsWithin(target, w.root) {
		return false
	}
	w.seen[target] = true
	return true
}
