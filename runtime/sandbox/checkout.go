package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/fspath"
	"meltemi/sessions/policy"
)

// The user's checkout is covered by the session's tree. What is needed of it is shown at Place.Checkout. That is
// never all of it, since the files that git ignores there are where people keep their keys.

func (r *Run) checkoutMounts() (l layout) {
	if r.purpose == ForHooks {
		return r.checkoutForHooks()
	}
	var wanted []string
	if r.purpose == ForAgent {
		wanted = r.agentsFiles()
	}
	for _, path := range append(wanted, r.linkedFiles()...) {
		source, err := filepath.EvalSymlinks(path)
		// A cloned project could have a link lead to any file of the user's.
		isShown := err == nil && (isWithin(r.Project, source) || !r.layout().at(source).hides())
		if isShown {
			l = append(l, mount{target: fspath.Rebase(path, r.Project, r.Checkout()), source: source})
		}
	}
	return l
}

// agentsFiles lists the settings and instructions that an adapter reads from the checkout.
func (r *Run) agentsFiles() (paths []string) {
	for folder := r.Seen(r.Dir); isWithin(r.Project, folder); folder = filepath.Dir(folder) {
		for _, name := range fleet.SettingsAndInstructions() {
			path := filepath.Join(folder, name)
			if fspath.Exists(path) && r.staysInProject(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// staysInProject reports whether a path leads to a file of the project that is no secret, or the project is trusted.
func (r *Run) staysInProject(path string) bool {
	target := fspath.Canonical(path)
	return r.trusted || (isWithin(r.Project, target) && !isSecret(r.Project, target))
}

func isSecret(project, path string) bool {
	name, _ := filepath.Rel(project, path)
	return policy.IsSecretFile(filepath.ToSlash(name)) || name == ".git/config"
}

// checkoutForHooks shows all but the secrets, since the user's hooks may run any script of theirs.
func (r *Run) checkoutForHooks() layout {
	l := layout{{target: r.Checkout(), source: r.Project}}
	unreadable := r.Policy().Unreadable(r.Project)
	found := policy.Search(r.Project, r.Project, func(path string) bool {
		return isSecret(r.Project, path) || slices.Contains(unreadable, path) || r.layout().at(path).how == forbidden
	})
	for _, path := range append(found, filepath.Join(r.Project, ".git", "config")) {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			l = append(l, mount{target: fspath.Rebase(path, r.Project, r.Checkout()), how: hidden})
		}
	}
	return l
}

// linkedList is the file that lists, with a NUL after each, what the set-up command has linked to in the checkout.
func (p Place) linkedList() string { return p.in("linked") }

func (p Place) linkedFiles() (paths []string) {
	list, _ := os.ReadFile(p.linkedList())
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

// NoteLinks remembers the links from the tree to the checkout, so that the sandbox shows what they lead to. Call it
// once the set-up command has run, and only on a tree that no agent has worked in.
func (p Place) NoteLinks() error {
	var list strings.Builder
	err := filepath.WalkDir(p.Tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return nil //nolint:nilerr // what cannot be read has no link that matters
		}
		if target, _ := os.Readlink(path); isWithin(p.Checkout(), filepath.Clean(target)) {
			list.WriteString(fspath.Rebase(target, p.Checkout(), p.Project) + "\x00")
		}
		return nil
	})
	return errors.Join(err, fspath.Put(p.linkedList(), list.String()))
}

// furnishForUser makes the files of one of the user's own commands: all is as they have it, but for the tree at
// the project's path, and the checkout read-only.
func (r *Run) furnishForUser() error {
	folder := r.in()
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := os.Symlink(r.Project, r.Checkout()); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	mounts := layout{{target: r.Project, how: shared, source: r.Tree}}
	if isWithin(r.Project, r.Paths.Data) {
		mounts = append(mounts, mount{target: r.Paths.Data, how: shared})
	}
	mounts = append(mounts, mount{target: folder, how: forbidden}, mount{target: r.Checkout(), source: r.Project})
	if os.Getuid() != 0 {
		mounts = append(mounts, sshCopies("")...)
	}
	for _, m := range mounts {
		if err := r.mount(m); err != nil {
			return err
		}
	}
	return r.link(r.outerGit(), filepath.Join(r.Project, ".git"))
}
