package fleet

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/internal/userfile"
)

// Site is where, and with what, an agent is asked to work.
type Site struct {
	Dir      string // the agent's working directory, which may still be being checked out
	Project  string // the project's main tree
	Trusted  bool   // the project's own agent settings may apply
	Model    string
	Effort   string
	Provider string
	MCP      MCP
	Autonomy autonomy.Level
	Isolated bool   // Dir is in a worktree of the session's own
	Tree     string // the root of the files it works on
	// Checkout is set in a sandbox, where Tree is seen at Project's path. It is where the main tree is seen there.
	Checkout string
}

// seen returns the path at which the agent sees one of the session's tree.
func (s Site) seen(path string) string {
	if s.Checkout == "" {
		return path
	}
	return fspath.Rebase(path, s.Tree, s.Project)
}

func (s Site) tree() string { return cmp.Or(s.Tree, s.Project) }

// folders lists those from the root of the tree down to Dir, relative to it. Agents look in each.
func (s Site) folders() []string {
	folders := []string{"."}
	if dir, err := filepath.Rel(s.tree(), s.Dir); err == nil && filepath.IsLocal(dir) {
		for ; dir != "."; dir = filepath.Dir(dir) {
			folders = slices.Insert(folders, 1, dir)
		}
	}
	return folders
}

// find returns the paths at which the agent would come upon one of names: in the project, in the
// session's tree if that exists yet, and around a project that is no repository.
func (s Site) find(names []string) (paths []string) {
	if len(names) == 0 || s.Project == "" {
		return nil
	}
	var dirs []string
	for _, root := range slices.Compact([]string{s.Project, s.tree()}) {
		for _, dir := range s.folders() {
			dirs = append(dirs, filepath.Join(root, dir))
		}
	}
	home, _ := os.UserHomeDir()
	for dir := s.Project; !fspath.Exists(dir, ".git") && !fspath.Same(dir, home) && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		for _, name := range names {
			if fspath.Exists(dir, name) && !fspath.Same(dir, home) { // there, an agent's settings are the user's own
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

// instructions returns, for each of the site's folders, the first of names that it has.
func (s Site) instructions(names []string) (paths []string) {
	root, err := os.OpenRoot(s.Project) // a link that leads out of the project names no file of it
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	for _, dir := range s.folders() {
		for _, name := range names {
			info, err := root.Stat(filepath.Join(dir, name))
			if err == nil && info.Mode().IsRegular() && info.Size() <= userfile.MaxSize {
				paths = append(paths, filepath.Join(s.tree(), dir, name))
				break
			}
		}
	}
	return paths
}

// leaving returns the links, at or below names in an untrusted project, that lead out of it. One
// that leads nowhere from the main tree counts too: from a worktree it may.
func (s Site) leaving(names []string) (links []string) {
	if home, _ := os.UserHomeDir(); s.Trusted || len(names) == 0 || fspath.Same(s.Project, home) {
		return nil
	}
	for _, tree := range slices.Compact([]string{s.Project, s.tree()}) {
		root, err := os.OpenRoot(tree)
		if err != nil {
			continue
		}
		for _, dir := range s.folders() {
			for _, name := range names {
				links = append(links, leavingBelow(root, filepath.Join(dir, name), map[string]bool{})...)
			}
		}
		_ = root.Close()
	}
	return links
}

func leavingBelow(root *os.Root, name string, seen map[string]bool) (links []string) {
	path := filepath.Join(root.Name(), name)
	info, err := root.Stat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return []string{path}
	}
	if target, _ := filepath.EvalSymlinks(path); err == nil && info.IsDir() && !seen[target] {
		seen[target] = true
		children, _ := os.ReadDir(path)
		for _, child := range children {
			links = append(links, leavingBelow(root, filepath.Join(name, child.Name()), seen)...)
		}
	}
	return links
}

// name lists paths that find returned, as the project knows them.
func (s Site) name(paths []string) string {
	var names []string
	for _, path := range paths {
		name, err := filepath.Rel(s.tree(), path)
		if err != nil || !filepath.IsLocal(name) {
			name, _ = filepath.Rel(s.Project, path)
		}
		names = append(names, filepath.ToSlash(name))
	}
	slices.Sort(names)
	return prose.List(slices.Compact(names))
}
