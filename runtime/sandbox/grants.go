package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/sessions/grant"
)

func writing(path string) grant.Thing { return grant.Of(grant.Writable, path) }

// Vet refuses a thing that no grant can give.
func (s *Sandbox) Vet(thing grant.Thing) error {
	kind, path := thing.Split()
	if kind != grant.Readable && kind != grant.Writable {
		return nil
	}
	path = filepath.Clean(path)
	switch {
	case isWithin(s.Project, path):
		return fault.Refused.Errorf("%s is in the project, where the session has a copy of its own", path).
			Try("list a file that git ignores in .worktreeinclude; `sync %s` brings in your commits", s.Name)
	case s.isMeltemis(path):
		return fault.Refused.Errorf("%s is Meltemi's own, with every session's log and rights", path).
			Try("copy what the session needs to another folder, and grant that")
	case isWithinAny([]string{"/proc", "/sys"}, path) || slices.Contains(temporaryFolders, path):
		return fault.Refused.Errorf("a sandbox has its own %s", path).Try("grant a file or a folder in there")
	}
	return nil
}

func (s *Sandbox) isMeltemis(path string) bool {
	return isWithinAny(append(s.Paths.TreeFolders(), s.Paths.Data, s.Paths.Config), path)
}

// MakeWritable makes the files that things grant writing to and that are missing, since only what exists can be
// mounted. A path that ends in a slash is a folder.
func MakeWritable(things grant.Set) (err error) {
	for _, path := range things.Values(grant.Writable) {
		switch {
		case fspath.Exists(path):
		case strings.HasSuffix(path, "/"):
			err = errors.Join(err, os.MkdirAll(path, 0o777))
		default:
			err = errors.Join(err, os.WriteFile(path, nil, 0o666))
		}
	}
	return err
}

// grantMounts lays out what some grants show.
func (s *Sandbox) grantMounts(granted grant.Set) (l layout) {
	for _, name := range granted.Values(grant.Bundled) {
		if bundle := grant.BundleNamed(name); bundle != nil {
			l = append(l, s.bundleMounts(bundle)...)
		}
	}
	for _, path := range granted.Values(grant.Readable) {
		isUnseen := !s.layout().shows(path) || isWithinAny(s.secretPaths(), path)
		if isUnseen && !granted.Covers(writing(path)) {
			l = append(l, s.pathMounts(path, readOnly)...)
		}
	}
	for _, path := range granted.Values(grant.Writable) {
		l = append(l, s.pathMounts(filepath.Clean(path), shared)...)
	}
	return slices.Compact(l.sorted())
}

func (s *Sandbox) bundleMounts(bundle *grant.Bundle) (l layout) {
	for _, path := range s.pathsOf(bundle.Files) {
		how := readOnly
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			how = copyOnWrite
		}
		if s.Vet(grant.Thing(path)) == nil && !s.isTooBroad(path) {
			l = append(l, mount{target: path, how: how})
		}
	}
	for _, path := range s.pathsOf(bundle.Renewed) {
		l = append(l, mount{target: path, how: shared})
	}
	return l
}

func (s *Sandbox) bundledPaths(granted grant.Set) (paths []string) {
	for _, name := range granted.Values(grant.Bundled) {
		if bundle := grant.BundleNamed(name); bundle != nil {
			paths = append(paths, s.pathsOf(bundle.Files)...)
		}
	}
	return paths
}

// isProtected reports whether a mount must stay as it is when a folder around it is granted.
func (m mount) isProtected() bool { return m.how != readOnly && m.how != copyOnWrite }

func (s *Sandbox) holdsProtected(folder string) bool {
	return slices.ContainsFunc(s.layout(), func(m mount) bool {
		return m.isProtected() && m.target != folder && isWithin(folder, m.target)
	})
}

// pathMounts show one path. A folder that holds something which must stay as it is, such as the user's checkout or a
// secret, is shown entry by entry, around that.
func (s *Sandbox) pathMounts(path string, how treatment) (l layout) {
	// A link may have been put there since the grant, by a session that could write to the folder.
	isAsGranted := fspath.Exists(path) && fspath.Canonical(path) == path
	if !isAsGranted || s.Vet(grant.Thing(path)) != nil || s.Policy().Denies(path) {
		return nil
	}
	if !s.holdsProtected(path) {
		return layout{{target: path, how: how}}
	}
	names, _ := fspath.Names(path)
	slices.Sort(names)
	for _, name := range names {
		entry := filepath.Join(path, name)
		if m := s.layout().at(entry); m.target != entry || !m.isProtected() {
			l = append(l, s.pathMounts(entry, how)...)
		}
	}
	return l
}

// lastChange returns when a mount's file, or an entry of its overlay's folder, was last changed.
func lastChange(m mount) (latest time.Time) {
	info, err := os.Stat(m.target)
	if err != nil || (info.IsDir() && m.how != copyOnWrite) { // a folder that is only mounted shows changes by itself
		return latest
	}
	latest = fspath.ChangeTime(info)
	entries, _ := os.ReadDir(m.target)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && fspath.ChangeTime(info).After(latest) {
			latest = fspath.ChangeTime(info)
		}
	}
	return latest
}

// Caveat says what a grant does not give although one might expect it to, or nothing.
func (s *Sandbox) Caveat(thing grant.Thing) string {
	kind, path := thing.Split()
	switch {
	case kind == grant.Variable:
		return "a running agent's bash and zsh get " + path + " at once, and all else on resume"
	case kind == grant.Writable && isFile(path):
		return path + " can be written in place, but not replaced or removed; for that, grant its folder"
	case kind == grant.Writable && s.holdsProtected(filepath.Clean(path)):
		return path + " holds the project or a secret, so only its other entries are writable, and none can be added"
	}
	return ""
}

// applyGrants makes the run's mounts and variables those of the session's grants. It leaves alone a mount that no
// change lies above, since commands may be using it.
func (r *Run) applyGrants() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted := r.grantMounts(r.grants())
	for i := range wanted {
		wanted[i].changed = lastChange(wanted[i])
	}
	var changed []string
	for _, m := range slices.Concat(r.granted, wanted) {
		if slices.Contains(r.granted, m) != slices.Contains(wanted, m) {
			changed = append(changed, m.target)
		}
	}
	for i, m := range slices.Backward(r.granted) {
		if !isWithinAny(changed, m.target) {
			continue
		}
		if r.box.IsMounted(m.target) { // not if the user has replaced the file since
			if err := r.box.Unmount(m.target); err != nil {
				return err
			}
		}
		r.granted = slices.Delete(r.granted, i, i+1)
	}
	for _, m := range wanted {
		if slices.Contains(r.granted, m) {
			continue
		}
		if err := r.mount(m); err != nil {
			return err
		}
		r.granted = append(r.granted, m)
	}
	return errors.Join(r.protect(), r.stageVariables())
}
