package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
)

// The agent writes its git folder's settings and hooks, and a person's editor or shell prompt runs git in the tree
// unasked. So the folder has a `commondir` file, by which git takes those two from another folder. Outside, that
// is one of Meltemi's, which links back for all else. Inside, it is a link to the agent's own.

func (p Place) outerGit() string { return p.in("git") }

const commonFile = ".git/commondir"

// divertGit makes that arrangement, unless it stands. A tree whose git folder is gone gets one before its next turn.
func (r *Run) divertGit() error {
	seen := filepath.Join(r.Project, commonFile)
	info, err := os.Lstat(filepath.Join(r.Tree, ".git"))
	if r.purpose == ForHooks || err != nil || !info.IsDir() || r.box.IsMounted(seen) { // hooks get a stand-in
		return nil
	}
	if err := r.makeOuterGit(); err != nil {
		return err
	}
	tree, err := os.OpenRoot(r.Tree)
	if err != nil {
		return err
	}
	defer tree.Close() //nolint:errcheck // its files are closed already
	// The file of another run is kept, since replacing it would undo that run's pin.
	if !holds(tree, commonFile, r.outerGit()+"\n") {
		if err := tree.RemoveAll(commonFile); err != nil {
			return err
		}
		if err := enclosure.WriteFile(tree, commonFile, r.outerGit()+"\n"); err != nil {
			return err
		}
	}
	// Git makes these when it first needs them, which it cannot do through a link that leads nowhere.
	for _, name := range []string{"logs", "info", "lfs"} {
		_ = tree.Mkdir(filepath.Join(".git", name), 0o777) // mostly it is there
	}
	if err := r.anchorFolders(r.Project, seen); err != nil {
		return err
	}
	return r.box.Pin(seen)
}

func holds(root *os.Root, name, text string) bool {
	info, err := root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(text)) {
		return false
	}
	found, _ := root.ReadFile(name)
	return string(found) == text
}

func (p Place) makeOuterGit() error {
	settings, err := os.ReadFile(filepath.Join(p.Paths.OwnGit(p.Project, p.ID), "config"))
	if err != nil {
		return err
	}
	// Git would otherwise run in each submodule, under settings that the agent can write.
	const more = "[core]\n\thooksPath = /dev/null\n\tlogAllRefUpdates = true\n[diff]\n\tignoreSubmodules = dirty\n" +
		"[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
	if err := fspath.Put(filepath.Join(p.outerGit(), "config"), string(settings)+more); err != nil {
		return err
	}
	for _, name := range []string{"objects", "refs", "packed-refs", "logs", "info", "shallow", "lfs"} {
		err := os.Symlink(filepath.Join(p.Tree, ".git", name), filepath.Join(p.outerGit(), name))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
