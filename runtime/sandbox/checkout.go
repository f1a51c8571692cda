package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"meltemi/fleet"
	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
	"meltemi/sessions/policy"
)

// The user's checkout is covered by the session's tree. What is needed of it is shown at Place.Checkout. That is
// never all of it, since the files that git ignores there are where people keep their keys.

func (r *Run) checkoutMounts() layout {
	switch r.purpose {
	case ForHooks:
		return r.checkoutForHooks()
	case ForAgent:
		return r.showing(r.agentsFiles(), r.Checkout())
	}
	return nil
}

// showing returns the mounts that show some paths of the checkout at their places in another folder.
func (r *Run) showing(paths []string, folder string) (l layout) {
	for _, path := range paths {
		source, err := filepath.EvalSymlinks(path)
		// A cloned project could have a link lead to any file of the user's.
		isShown := err == nil && (isWithin(r.Project, source) || !r.layout().at(source).hides())
		if isShown {
			l = append(l, mount{target: fspath.Rebase(path, r.Project, folder), source: source})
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
	return append(l, r.linkedHooks()...)
}

// linkedHooks covers each hook that is a link to the project by its full path with a link to the checkout.
// The hook would otherwise be the session's copy of that script, which the agent can write.
func (r *Run) linkedHooks() (l layout) {
	folder := filepath.Join(r.Project, ".git", "hooks")
	names, _ := fspath.Names(folder)
	for _, name := range names {
		hook := filepath.Join(folder, name)
		script := fspath.Canonical(hook)
		if script == hook || !isWithin(r.Project, script) || fspath.Canonical(folder) != folder {
			continue
		}
		staged := "hook-" + name
		if r.box.Stage.Symlink(fspath.Rebase(script, r.Project, r.Checkout()), staged) == nil {
			l = append(l, mount{target: fspath.Rebase(hook, r.Project, r.Checkout()), source: enclosure.Staged(staged)})
		}
	}
	return l
}
