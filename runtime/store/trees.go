package store

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"meltemi/internal/fspath"
)

// Trees returns the folder in which new sessions get their trees. Makefiles and native npm modules break
// in a path with a space, which the data folder has on macOS. So the trees leave the data folder if that
// rids them of white space.
func (p Paths) Trees() string {
	inData := p.InData("worktrees")
	if !hasSpace(inData) {
		return inData
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return inData
	}
	inHome := fspath.Canonical(filepath.Join(home, ".local", "share", "meltemi", "worktrees"))
	if hasSpace(inHome) {
		return inData
	}
	return inHome
}

// TreeFolders returns every folder that may hold sessions' trees. A tree stays where it was made, so
// the data folder may have some even where Trees is elsewhere.
func (p Paths) TreeFolders() []string {
	return slices.Compact([]string{p.Trees(), p.InData("worktrees")})
}

// InTrees reports whether dir, which is canonical, is in one of the TreeFolders. If so, key is the
// ProjectKey of the project whose tree it is in.
func (p Paths) InTrees(dir string) (key string, inside bool) {
	const separator = string(filepath.Separator)
	for _, folder := range p.TreeFolders() {
		if rest, found := strings.CutPrefix(dir, folder+separator); found {
			key, _, _ = strings.Cut(rest, separator)
			return key, true
		}
	}
	return "", false
}

func hasSpace(path string) bool { return strings.ContainsFunc(path, unicode.IsSpace) }
