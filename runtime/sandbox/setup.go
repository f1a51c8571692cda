package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
	"meltemi/sessions/policy"
)

// The set-up and tear-down commands are the user's own, and see all of their files. What set-up links to in the
// checkout is shown to the session afterwards.

// surroundings stands for the folder that holds the user's checkout. Outside it is a link to that folder, so that a
// link which the set-up command makes through it works everywhere.
func (p Place) surroundings() string { return p.in("surroundings") }

// CheckoutForUser is where the user's own commands see their checkout, read-only. It has its real name and
// neighbours there, so that a command may also use $MELTEMI_PROJECT/.. and the like.
func (p Place) CheckoutForUser() string {
	return filepath.Join(p.surroundings(), filepath.Base(p.Project))
}

// showLinked makes the set-up command's links work. The agent's sandbox is made while that command may still be
// running, so this is left until the tree's files are there. The caller holds the run's lock.
func (r *Run) showLinked() error {
	paths := r.linkedFiles()
	if len(paths) == 0 {
		return nil
	}
	// A link to a neighbour leads through this folder, and out again.
	if err := r.box.Stage.MkdirAll(filepath.Join(stagedMasks, r.CheckoutForUser()), 0o700); err != nil {
		return err
	}
	slices.Sort(paths) // so that a folder comes before what is in it
	var inCheckout []string
	for _, path := range paths {
		if r.Policy().Denies(path) {
			continue
		}
		if isWithin(r.Project, path) {
			inCheckout = append(inCheckout, path)
			continue
		}
		// A neighbour is seen as it is at its own path. The link fails if it, or one to its folder, is there.
		_ = r.link(fspath.Rebase(path, filepath.Dir(r.Project), r.surroundings()), path)
	}
	for _, m := range r.showing(inCheckout, r.CheckoutForUser()) {
		if err := r.keepShown(m); err != nil {
			return err
		}
		if err := r.hideDeniedIn(m); err != nil {
			return err
		}
	}
	return nil
}

// hideDeniedIn hides what a rule denies reading below a mount. Like the search of the tree, it passes over
// dependencies.
func (r *Run) hideDeniedIn(m mount) (err error) {
	if slices.Contains([]string{"node_modules", ".venv", "vendor"}, filepath.Base(m.source)) {
		return nil
	}
	for _, path := range policy.Search(m.source, m.source, r.Policy().Denies) {
		seen := fspath.Rebase(path, m.source, m.target)
		if !r.box.IsMounted(seen) {
			err = errors.Join(err, r.hidePath(mount{target: seen, how: hidden}))
		}
	}
	return err
}

// keepShown makes a mount unless its source is seen there. It no longer is once the user's editor has replaced it.
func (r *Run) keepShown(m mount) error {
	seen, _ := r.box.Inside.Stat(enclosure.Relative(m.target))
	source, _ := os.Stat(m.source)
	if os.SameFile(seen, source) {
		return nil
	}
	if r.box.IsMounted(m.target) {
		if err := r.box.Unmount(m.target); err != nil {
			return err
		}
	}
	return r.mount(m)
}

// linkedList is the file that lists, with a NUL after each, what the set-up command has linked to, in or beside
// the checkout.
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
		if target, _ := os.Readlink(path); isWithin(p.surroundings(), filepath.Clean(target)) {
			list.WriteString(fspath.Rebase(target, p.surroundings(), filepath.Dir(p.Project)) + "\x00")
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
	around := filepath.Dir(r.Project)
	if err := os.Symlink(around, r.surroundings()); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	mounts := layout{{target: r.Project, how: shared, source: r.Tree}}
	if isWithin(r.Project, r.Paths.Data) {
		mounts = append(mounts, mount{target: r.Paths.Data, how: shared})
	}
	mounts = append(mounts,
		mount{target: folder, how: forbidden},
		mount{target: r.surroundings(), how: shared, source: around},
		mount{target: r.CheckoutForUser(), source: r.Project},
		mount{target: r.outerGit()}) // so git there reads none of the agent's settings
	if os.Getuid() != 0 {
		mounts = append(mounts, sshCopies("")...)
	}
	for _, m := range mounts {
		if err := r.mount(m); err != nil {
			return err
		}
	}
	return nil
}
