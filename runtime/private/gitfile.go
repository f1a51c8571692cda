package private

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"meltemi/internal/fspath"
)

// openWithin opens the git folder of a repository whose files are in tree, if that folder lies within top.
// Its .git may be a file that names the folder, as git makes it for a submodule.
func (r Repository) openWithin(top, tree string) (Agent, error) {
	outer, err := os.OpenRoot(top)
	if err != nil {
		return Agent{}, ErrNoFolder
	}
	defer outer.Close() //nolint:errcheck // it was only read
	folder := filepath.Join(tree, ".git")
	fromTop, _ := filepath.Rel(top, folder)
	if named := gitFolderNamedBy(outer, fromTop); filepath.IsAbs(named) {
		fromTop, _ = filepath.Rel(top, named)
	} else if named != "" {
		fromTop = filepath.Join(filepath.Dir(fromTop), named)
	}
	info, err := outer.Lstat(fromTop)
	isTops := tree != top && fromTop == ".git"
	if err != nil || !info.IsDir() || isTops || !fspath.Exists(top, fromTop, "HEAD") {
		return Agent{}, ErrNoFolder
	}
	root, err := outer.OpenRoot(fromTop)
	return Agent{root, r}, err
}

// gitFolderNamedBy returns the path that a .git file holds, or nothing if it is no such file.
func gitFolderNamedBy(folder *os.Root, name string) string {
	const longestPath = 4096
	file, _, err := fspath.OpenRegular(folder, name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, longestPath))
	return strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
}
