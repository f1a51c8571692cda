package project

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Root returns the root of the project that dir is in: its git tree, or else the nearest folder
// with a .meltemi, or else dir. In a session's worktree it is the main tree. It runs no git.
func (l Loader) Root(dir string) string {
	key, inWorktree := l.Paths.InTrees(dir)
	if inWorktree {
		// The logs are asked first, since an agent can rewrite its worktree's .git.
		if root, known := l.loggedRoot(key); known {
			return root
		}
	}
	root := cmp.Or(fspath.Nearest(dir, worktree.IsRepo), fspath.Nearest(dir, hasProjectFolder), dir)
	if inWorktree {
		return mainTree(root)
	}
	return root
}

func (l Loader) loggedRoot(key string) (root string, known bool) {
	logs, _ := fspath.Names(l.Paths.InData("sessions", key))
	for _, name := range logs {
		if header, err := sessions.Log(l.Paths.InData("sessions", key, name)).Header(); err == nil {
			return header.Project, true
		}
	}
	return "", false
}

func hasProjectFolder(dir string) bool { return fspath.Exists(dir, projectFolder) }

// mainTree returns the tree whose repository lists root as a linked worktree, or else root.
func mainTree(root string) string {
	follow := func(from, file, prefix string) string {
		text, _ := userfile.Read(filepath.Join(from, file))
		text = strings.TrimSpace(strings.TrimPrefix(text, prefix))
		if !filepath.IsAbs(text) {
			text = filepath.Join(from, text)
		}
		return fspath.Canonical(text)
	}
	if info, err := os.Lstat(filepath.Join(root, ".git")); err != nil || info.IsDir() {
		return root
	}
	own := follow(root, ".git", "gitdir:")
	common := filepath.Dir(filepath.Dir(own))
	if filepath.Base(common) == ".git" && follow(own, "gitdir", "") == filepath.Join(root, ".git") {
		return filepath.Dir(common)
	}
	return root
}
