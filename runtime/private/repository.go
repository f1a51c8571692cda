// Package private makes a private repository from the user's, and keeps it up to date without ever
// writing to theirs.
//
// One has two git folders. Meltemi's own holds the snapshots, and is the only one that Meltemi runs git
// with. The agent's is the .git of the session's tree; Meltemi reads and writes it as plain files, so no
// hook, filter or setting that the agent puts there is ever run. Both get the user's objects from a pool
// of hard links, which outlive a `git gc` of the user's.
package private

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/parallel"
	"meltemi/runtime/git"
)

// Source is the user's own checkout of a repository.
type Source struct {
	git.Checkout
	Common string // the git folder that all its linked worktrees share
}

// Find returns the repository whose top is root. scratch is a folder for temporary files.
func Find(ctx context.Context, root, scratch string) (Source, error) {
	s := Source{Checkout: git.Checkout{Root: root, Scratch: scratch}}
	out, err := s.Line(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-dir",
		"--git-common-dir")
	if err != nil {
		return s, err
	}
	format, out, _ := strings.Cut(out, "\n")
	s.Format = git.Format(format)
	// Either path may hold line ends.
	for at := range len(out) {
		if out[at] == '\n' && filepath.IsAbs(out[at+1:]) && fspath.Exists(out[at+1:]) {
			s.Dir = filepath.Clean(out[:at])
			s.Common = filepath.Clean(out[at+1:])
		}
	}
	if !filepath.IsAbs(s.Dir) {
		return s, fault.Git.Errorf("git did not say where the repository of %s is", root).
			Try("upgrade git to 2.38 or later")
	}
	return s, nil
}

// Repository is one private repository. It holds no state, so any process may make one.
type Repository struct {
	Source Source
	Pools  Pools
	Own    string // Meltemi's git folder
	Tree   string // the session's files; for a session in place, the user's
	// Outer, for a submodule, is the top of the session's files. Git may move its git folder anywhere in there.
	Outer string
}

// User is the user's files, seen through Meltemi's git folder. Merges and diffs run here, so that the
// user's attributes apply to them and never the agent's.
func (r Repository) User() git.Checkout { return r.at(r.Source.Root) }

// Files is the session's files, seen through Meltemi's git folder.
func (r Repository) Files() git.Checkout { return r.at(r.Tree) }

func (r Repository) at(root string) git.Checkout {
	return git.Checkout{Root: root, Dir: r.Own, Format: r.Source.Format, Scratch: r.Source.Scratch}
}

// State is the user's repository at one moment.
type State struct {
	Head git.Point
	// Refs has the object of each branch, remote-tracking branch and tag.
	Refs map[string]string
	// Symbolic has the target of each of those that is only another's name, as origin/HEAD is.
	Symbolic map[string]string
	Settings Settings
}

// Refresh makes Meltemi's git folder, or brings its objects and settings up to date.
func (r Repository) Refresh(ctx context.Context) (now State, err error) {
	var everywhere Settings
	err = parallel.All(
		func() (err error) {
			now.Head, err = r.Source.Resolve(ctx, "HEAD")
			return err
		},
		func() (err error) { return now.readRefs(ctx, r.Source.Checkout) },
		func() (err error) {
			now.Settings, err = readSettings(ctx, r.Source.Checkout)
			return err
		},
		func() (err error) {
			outside := r.Source.Checkout
			outside.Dir = os.DevNull
			everywhere, err = readSettings(ctx, outside)
			return err
		},
	)
	if err != nil {
		return now, err
	}
	if err := r.Follow(now.Head); err != nil {
		return now, err
	}
	if err := r.configure(now.Settings, everywhere); err != nil {
		return now, err
	}
	return now, r.copyInfo()
}

// Follow brings in the user's objects, given their latest commit.
func (r Repository) Follow(head git.Point) error {
	if err := os.MkdirAll(filepath.Join(r.Own, "refs"), 0o700); err != nil {
		return err
	}
	if err := r.linkObjects(); err != nil {
		return err
	}
	// Nothing depends on this HEAD, but `git status` is quickest when it is near the files.
	position := head.Commit
	if position == "" {
		position = "ref: refs/heads/unborn"
	}
	return fspath.Put(filepath.Join(r.Own, "HEAD"), position+"\n")
}

func (s *State) readRefs(ctx context.Context, source git.Checkout) error {
	out, err := source.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)",
		"refs/heads", "refs/remotes", "refs/tags")
	s.Refs = map[string]string{}
	s.Symbolic = map[string]string{}
	for line := range strings.Lines(out) {
		object, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		name, target, _ := strings.Cut(rest, " ")
		if target != "" {
			s.Symbolic[name] = target
		} else {
			s.Refs[name] = object
		}
	}
	return err
}

// Tips lists the user's commit, and the objects of all their references.
func (s State) Tips() []string {
	tips := slices.Collect(maps.Values(s.Refs))
	if s.Head.Commit != "" {
		tips = append(tips, s.Head.Commit)
	}
	return tips
}

// TipsUnder lists the objects of the references that start with prefix.
func (s State) TipsUnder(prefix string) (tips []string) {
	for name, object := range s.Refs {
		if strings.HasPrefix(name, prefix) {
			tips = append(tips, object)
		}
	}
	return tips
}

// UsersIndex returns a copy of the user's index, for a snapshot of their files.
func (r Repository) UsersIndex() (git.Index, error) {
	folder, err := os.OpenRoot(r.Source.Dir)
	if err != nil {
		return git.Index{}, err
	}
	defer folder.Close() //nolint:errcheck // it was only read
	index, err := r.User().CopyIndex(folder)
	if err != nil {
		return index, err
	}
	return index, r.linkObjects() // afterwards, so that nothing in the copy is missing
}

// SnapshotUser stores the user's files.
func (r Repository) SnapshotUser(ctx context.Context, o git.SnapshotOptions) (git.Snapshot, error) {
	index, err := r.UsersIndex()
	defer index.Discard()
	if err != nil {
		return git.Snapshot{}, err
	}
	o.Once = true
	return index.Snapshot(ctx, o)
}

// Borrow gives r all that another of Meltemi's git folders holds, and keeps it after that has gone.
func (r Repository) Borrow(own string) error {
	for _, store := range stores {
		if err := linkFolder(filepath.Join(own, store), filepath.Join(r.Own, store), nil); err != nil {
			return err
		}
	}
	return r.addAlternates(alternatesOf(filepath.Join(own, "objects")))
}

// Send copies a commit to the user's repository, with the content of its new large files.
func (r Repository) Send(ctx context.Context, commit string, user State) error {
	if err := r.sendLargeFiles(ctx, commit, user.Tips()); err != nil {
		return err
	}
	return r.User().Send(ctx, r.Source.Checkout, commit, user.Tips())
}
