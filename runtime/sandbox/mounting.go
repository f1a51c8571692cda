package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
	"meltemi/internal/scope"
)

// ownFolder holds what Meltemi itself puts in a sandbox. It is read-only there.
const ownFolder = "/run/meltemi"

// The folders of a run's stage.
const (
	stagedOwn   = "own"   // ownFolder
	stagedMasks = "masks" // what is seen in place of each hidden path, under that path
	stagedRun   = "run"   // /run
)

// furnish makes the sandbox's files.
func (r *Run) furnish() error {
	if err := r.makeFolders(); err != nil {
		return err
	}
	mounts := slices.Concat(r.layout(), r.programMounts(), r.checkoutMounts(), r.systemMounts(), r.userMounts())
	if err := r.stageOwn(); err != nil {
		return err
	}
	for _, m := range mounts.sorted() {
		if err := r.mount(m); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	if runtime := os.Getenv("XDG_RUNTIME_DIR"); isWithin("/run", runtime) {
		if err := enclosure.MakePoint(r.box.Inside, runtime, true); err != nil {
			return err
		}
	}
	return errors.Join(
		r.useNameServer(),
		r.link(r.Tree, r.Project), // copies of dependencies name the tree by its real path
		r.link(r.outerGit(), filepath.Join(r.Project, ".git")),
	)
}

// makeFolders makes those that the sandbox shares, the session's own and the agent's.
func (r *Run) makeFolders() error {
	for _, m := range r.layout() {
		if m.source == r.Tree || (m.how != shared && m.how != temporary) || (m.how == temporary && m.source == "") {
			continue
		}
		if source := cmp.Or(m.source, m.target); !fspath.Exists(source) {
			if err := os.MkdirAll(source, 0o700); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) stageOwn() error {
	return errors.Join(r.box.Stage.Mkdir(stagedRun, 0o755), r.box.Stage.MkdirAll(stagedOwn, 0o700), r.stageVariables())
}

// programMounts show the programs that are known to run, where those lie in what is hidden or temporary.
func (r *Run) programMounts() layout {
	l := layout{{target: ownFolder, source: enclosure.Staged(stagedOwn)}}
	if self, err := scope.Self(); err == nil && !isWithin("/proc", self) {
		l = append(l, mount{target: ownProgram, source: fspath.Canonical(self)})
	}
	for _, program := range r.programs {
		for _, path := range []string{program, fspath.Canonical(program)} {
			switch how := slices.Concat(r.layout(), l).at(path).how; {
			case !filepath.IsAbs(path) || isWithin("/proc", path) || !fspath.Exists(path):
			case how == temporary && revealedFor(path) != "":
				l = append(l, mount{target: revealedFor(path), source: fspath.Canonical(revealedFor(path))})
			case how == hidden || how == forbidden:
				l = append(l, mount{target: path, source: fspath.Canonical(path)})
			}
		}
	}
	return l
}

// userMounts add the user to /etc/passwd if a directory service knows them instead, since its socket is hidden.
func (r *Run) userMounts() layout {
	const file = "/etc/passwd"
	users, err := os.ReadFile(file)
	if err != nil || strings.Contains(string(users), fmt.Sprintf(":x:%d:", os.Getuid())) {
		return nil
	}
	user := fmt.Sprintf("%s:x:%d:%d::%s:%s\n",
		cmp.Or(os.Getenv("USER"), "user"), os.Getuid(), os.Getgid(), r.home, cmp.Or(os.Getenv("SHELL"), "/bin/sh"))
	return layout{{target: fspath.Canonical(file), how: hidden, text: string(users) + user}}
}

// mount puts one mount in place.
func (r *Run) mount(m mount) error {
	if m.hides() {
		return r.hidePath(m)
	}
	source := cmp.Or(m.source, m.target)
	if err := r.makeRoom(m.target, source); err != nil {
		return err
	}
	switch {
	case m.target == "/dev": // the enclosure has made it
		return nil
	case m.target == "/run":
		return r.box.Mount(enclosure.Staged(stagedRun), m.target, enclosure.Writable)
	case m.how == copyOnWrite:
		return r.copyOnWrite(m.target)
	case m.how == readOnly:
		return unlessOutOfReach(r.box.Mount(source, m.target, enclosure.ReadOnly))
	}
	return r.box.Mount(source, m.target, enclosure.Writable)
}

// unlessOutOfReach drops the error for a file that has gone, or that the user may not reach either.
func unlessOutOfReach(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// hidePath covers a path with something empty, or with its stand-in. A path that is not seen anyway is left alone.
func (r *Run) hidePath(m mount) error {
	info, err := r.box.Inside.Lstat(enclosure.Relative(m.target))
	isFolder := m.how == forbidden || (err == nil && info.IsDir())
	if err != nil && m.how != forbidden {
		return unlessOutOfReach(err)
	}
	mask := filepath.Join(stagedMasks, m.target)
	if isFolder {
		err = r.box.Stage.MkdirAll(mask, 0o700)
		r.masked = append(r.masked, m.target)
	} else {
		err = enclosure.WriteFile(r.box.Stage, mask, m.text)
	}
	if err != nil {
		return err
	}
	r.covered[m.target] = true
	err = r.box.Mount(enclosure.Staged(mask), m.target, m.how == replaced)
	if m.how == forbidden {
		return err
	}
	// What the supervisor cannot reach, such as another user's socket that root can see, the command cannot either.
	return unlessOutOfReach(err)
}

// makeRoom makes a mount's point where that lies in a folder which is read-only to the session, but is staged.
func (r *Run) makeRoom(target, source string) error {
	var staged string
	switch {
	case target != ownFolder && isWithin(ownFolder, target):
		staged = fspath.Rebase(target, ownFolder, stagedOwn)
	case isWithinAny(r.masked, target):
		staged = filepath.Join(stagedMasks, target)
	default:
		return nil
	}
	info, err := os.Stat(source)
	if err != nil {
		return unlessOutOfReach(err)
	}
	return enclosure.MakePoint(r.box.Stage, staged, info.IsDir())
}

// link makes a link in one of the folders that are hidden.
func (r *Run) link(path, target string) error {
	staged := filepath.Join(stagedMasks, path)
	if err := r.box.Stage.MkdirAll(filepath.Dir(staged), 0o700); err != nil {
		return err
	}
	return r.box.Stage.Symlink(target, staged)
}
