package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meltemi/internal/fspath"
	"meltemi/internal/prose"
)

// privateWrites lists the files outside the tree that the agent's run has written or deleted since a time, and that
// stayed as they were for the user. It leaves caches out.
func (r *Run) privateWrites(since time.Time) (paths []string) {
	r.mu.Lock()
	folders := slices.Clone(r.layered)
	r.mu.Unlock()
	for _, folder := range folders {
		layer := r.private(folder)
		_ = filepath.WalkDir(layer, func(stored string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // it has just been deleted
			}
			path := fspath.Rebase(stored, layer, folder)
			if r.isCache(path) {
				return skip(entry)
			}
			info, err := entry.Info()
			if err == nil && !entry.IsDir() && !fspath.ChangeTime(info).Before(since) && !r.box.IsMounted(path) {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func (r *Run) describePrivate(paths []string) string {
	var names []string
	for _, path := range paths {
		names = append(names, fspath.Rebase(path, r.home, "~"))
	}
	forReal := r.GrantCommand(writing(r.writableFor(paths[0], false)))
	return fmt.Sprintf("changes to %s stayed in the sandbox, in %s; `%s` lets it write for real",
		prose.List(names), fspath.Rebase(r.in("private"), r.home, "~"), forReal)
}

// resetAgentsSettings drops the session's private changes to settings that the agent obeys. A plugin that a command
// had put there would otherwise run, at the next launch, as the agent itself: unasked, and with its network.
func (s *Sandbox) resetAgentsSettings() error {
	for _, path := range s.Agent.Afresh {
		for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) { // any may have the overlay
			if err := removeBelow(s.private(folder), strings.TrimPrefix(path, folder+"/")); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeBelow removes a name from a layer. If the session has put a link or a file in place of a folder on the way,
// it removes that.
func removeBelow(layer, name string) error {
	root, err := os.OpenRoot(layer)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // nothing is written through it
	var reached string
	for element := range strings.SplitSeq(name, "/") {
		reached = filepath.Join(reached, element)
		if info, err := root.Lstat(reached); err != nil || !info.IsDir() {
			break
		}
	}
	return root.RemoveAll(reached)
}
