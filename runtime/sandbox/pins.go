package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"meltemi/fleet"
	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
)

// A pin or a mask is a mount on a name, which leaves two holes. A name that does not exist cannot be mounted on, so a
// missing pin is made, empty. And the mount goes when the file is replaced from outside, as editors save, so its
// folder is watched and the mount is made again.

// protect puts every pin and mask in place that is not. The caller holds the run's lock.
func (r *Run) protect() error {
	var err error
	for _, pin := range r.Agent.Pins {
		err = errors.Join(err, r.pin(pin))
	}
	for _, m := range r.layout() {
		if m.how == hidden && r.layout().at(filepath.Dir(m.target)).how != copyOnWrite { // there it survives
			err = errors.Join(err, r.keepHidden(m))
		}
	}
	for _, path := range r.concealed {
		err = errors.Join(err, r.keepHidden(mount{target: path, how: hidden}))
	}
	return err
}

func (r *Run) keepHidden(m mount) error {
	r.watch(r.Locate(filepath.Dir(m.target)))
	if (r.covered[m.target] && r.box.IsMounted(m.target)) || r.isShownByGrant(m.target) {
		return nil
	}
	// A file that a rule names wherever it is may move with its folder.
	isDeniedAnywhere := r.Policy().Denies(filepath.Join(r.Project, "any", "folder", filepath.Base(m.target)))
	if isWithin(r.Project, m.target) && !isDeniedAnywhere {
		if err := r.anchorFolders(r.Project, m.target); err != nil {
			return err
		}
	}
	return r.hidePath(m)
}

func (r *Run) isShownByGrant(path string) bool {
	isMount := slices.ContainsFunc(r.granted, func(m mount) bool { return m.target == path })
	return isMount || isWithinAny(r.bundledPaths(r.grants()), path)
}

func (r *Run) pin(pin fleet.Pin) error {
	r.watch(filepath.Dir(pin.Path))
	if r.box.IsMounted(pin.Path) || r.grants().Covers(writing(pin.Path)) {
		return nil
	}
	if !pin.Optional {
		if err := makeBlank(pin); err != nil {
			return err
		}
	}
	if !fspath.Exists(pin.Path) {
		return nil
	}
	if err := r.anchorFolders(r.Agent.Shared[0], pin.Path); err != nil {
		return err
	}
	return r.box.Pin(pin.Path)
}

// missingPins lists those that the session could make, since no blank may stand in for them.
func (s *Sandbox) missingPins() (paths []string) {
	for _, pin := range s.Agent.Pins {
		if !fspath.Exists(pin.Path) {
			paths = append(paths, pin.Path)
		}
	}
	return paths
}

func makeBlank(pin fleet.Pin) error {
	if fspath.Exists(pin.Path) {
		return nil
	}
	if pin.IsFolder {
		return os.MkdirAll(pin.Path, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(pin.Path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(pin.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) { // the user is saving it just now
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(pin.Blank)
	return errors.Join(err, file.Close())
}

// anchorFolders keeps the folders between top and path from being moved aside, with the mount in them.
func (r *Run) anchorFolders(top, path string) error {
	for folder := filepath.Dir(path); folder != top && isWithin(top, folder); folder = filepath.Dir(folder) {
		info, err := r.box.Inside.Lstat(enclosure.Relative(folder))
		if err != nil {
			return unlessOutOfReach(err)
		}
		if slices.ContainsFunc(r.anchored, func(done fs.FileInfo) bool { return os.SameFile(done, info) }) {
			continue
		}
		if err := r.anchor(folder); err != nil {
			return err
		}
		r.anchored = append(r.anchored, info)
	}
	return nil
}

// anchor makes use of Linux refusing to move or remove a folder that has a mount on it anywhere in the sandbox. That
// mount is made on a second view of the folder, since nothing could be renamed into one that is a mount itself.
func (r *Run) anchor(folder string) error {
	name := filepath.Join("anchors", rand.Text())
	empty := filepath.Join(stagedOwn, name)
	if err := r.box.Stage.MkdirAll(empty, 0o700); err != nil {
		return err
	}
	view := filepath.Join(ownFolder, name)
	if err := r.box.Repeat(folder, view); err != nil {
		return err
	}
	return r.box.Mount(enclosure.Staged(empty), view, enclosure.ReadOnly)
}

// watch has protect run again when the names in a folder change. If the system has no watch to spare, that waits
// for the next turn.
func (r *Run) watch(folder string) {
	if slices.Contains(r.watched, folder) {
		return
	}
	err := r.box.Watch(folder, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		_ = r.protect() // the next turn meets any failure, and does not start
	})
	if err == nil {
		r.watched = append(r.watched, folder)
	}
}

// Prepare hides what the rules deny reading and any secret that has appeared since the run began, and fences the
// agent's git folder. Call it once the tree's files are there, and whenever they or the rules may have changed.
func (r *Run) Prepare() error {
	paths := slices.Concat(r.unreadable(r.Project), r.hide, r.secretPaths())
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Lstat(r.Locate(path))
		isLink := err == nil && info.Mode()&fs.ModeSymlink != 0 // what it leads to is judged by its own name
		isSeen := err == nil && r.layout().shows(path)
		return !isSeen || isLink || isWithin(path, r.Project)
	})
	if err := r.applyGrants(); err != nil { // a login may have been renewed, or a rule may now deny a granted path
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.concealed = paths
	if err := errors.Join(r.divertGit(), r.showLinked(), r.protect()); err != nil {
		return fmt.Errorf("protecting the sandbox's files: %w", err)
	}
	var inTree []string
	for _, path := range paths {
		if name, err := filepath.Rel(r.Project, path); err == nil && filepath.IsLocal(name) {
			inTree = append(inTree, name)
		}
	}
	if len(inTree) == 0 || r.Conceal == nil {
		return nil
	}
	return r.Conceal(inTree)
}
