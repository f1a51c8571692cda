package sandbox

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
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
