package private

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"meltemi/internal/claim"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/runtime/git"
)

// Pools is the folder in which the sessions of one project share the user's objects.
//
// A pool holds a hard link to each file of one object store, or a copy if that is on another disk. When
// the user's gc replaces a pack, a new pool begins, so that the old pack is kept only as long as the
// sessions that knew it.
type Pools string

// stores are the folders of a git folder that hold content. Git LFS looks for its own beside every alternate.
var stores = []string{"objects", filepath.Join("lfs", "objects")}

func (p Pools) lock() (*os.File, error) { return claim.Wait(filepath.Join(string(p), "lock")) }

// linkObjects brings the pools up to date, and has Meltemi's git folder use them.
func (r Repository) linkObjects() error {
	lock, err := r.Pools.lock()
	if err != nil {
		return err
	}
	defer claim.Close(lock) //nolint:errcheck // nothing was written to it
	var pooled []string
	for _, objects := range withAlternates(filepath.Join(r.Source.Common, "objects")) {
		pool := r.Pools.current(objects)
		if err := fill(pool, objects); err != nil {
			return fmt.Errorf("keeping the objects of %s: %w", objects, err)
		}
		pooled = append(pooled, filepath.Join(pool, "objects"))
	}
	return r.addAlternates(pooled)
}

// current returns the newest pool of an object store, or the next if that has a pack which the store has dropped.
func (p Pools) current(objects string) string {
	series := filepath.Join(string(p), fmt.Sprintf("%.6x", sha256.Sum256([]byte(objects))))
	newest := 1
	names, _ := fspath.Names(series)
	for _, name := range names {
		number, _ := strconv.Atoi(name)
		newest = max(newest, number)
	}
	packs, _ := fspath.Names(filepath.Join(series, strconv.Itoa(newest), "objects", "pack"))
	dropped := func(name string) bool {
		return strings.HasSuffix(name, ".pack") && !fspath.Exists(objects, "pack", name)
	}
	if slices.ContainsFunc(packs, dropped) {
		newest++
	}
	return filepath.Join(series, strconv.Itoa(newest))
}

// folderTimes has the time of each folder as it was when it was last linked, so that it need not be read again.
type folderTimes map[string]int64

func fill(pool, objects string) error {
	record := filepath.Join(pool, "linked.json")
	linked := folderTimes{}
	if text, err := os.ReadFile(record); err == nil {
		_ = jsonx.Unmarshal(text, &linked) // without it, every folder is read
	}
	before := maps.Clone(linked)
	if err := os.MkdirAll(filepath.Join(pool, "objects"), 0o700); err != nil {
		return err
	}
	large := filepath.Join(filepath.Dir(objects), stores[1])
	err := errors.Join(
		linkFolder(objects, filepath.Join(pool, stores[0]), linked),
		linkFolder(large, filepath.Join(pool, stores[1]), linked),
	)
	if err != nil || maps.Equal(before, linked) {
		return err
	}
	text, err := jsonx.Marshal(linked)
	if err != nil {
		return err
	}
	return fspath.Put(record, string(text))
}

// linkFolder links what is below one folder into another. It goes in the order of names, so it takes loose
// objects before packs: a gc that runs meanwhile moves them that way. linked may be nil.
func linkFolder(from, to string, linked folderTimes) error {
	const coarsestClock = 2 * time.Second
	info, err := os.Stat(from)
	if err != nil || linked[from] == info.ModTime().UnixNano() {
		return unlessMissing(err)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return unlessMissing(err)
	}
	var files []string
	isLeaf := true
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !isContent(name):
		case entry.IsDir():
			isLeaf = false
			if err := linkFolder(filepath.Join(from, name), filepath.Join(to, name), linked); err != nil {
				return err
			}
		default:
			files = append(files, name)
		}
	}
	vanished, err := linkFiles(from, to, files)
	switch {
	case err != nil:
		return err
	case vanished: // a gc has put it in a pack that may be newer than the listing
		return linkFolder(from, to, linked)
	case isLeaf && linked != nil && time.Since(info.ModTime()) > coarsestClock:
		linked[from] = info.ModTime().UnixNano()
	}
	return nil
}

// isContent tells objects and packs from half-written files, and from indexes that cover a whole store.
func isContent(name string) bool {
	for _, prefix := range []string{"tmp", ".", "multi-pack", "info", "incoming", "maintenance"} {
		if strings.HasPrefix(name, prefix) {
			return false
		}
	}
	return !slices.Contains([]string{".bitmap", ".keep", ".lock"}, filepath.Ext(name))
}

func linkFiles(from, to string, names []string) (vanished bool, err error) {
	if len(names) == 0 {
		return false, nil
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return false, err
	}
	present, err := fspath.Names(to)
	if err != nil {
		return false, err
	}
	slices.Sort(present)
	for _, name := range names {
		if _, has := slices.BinarySearch(present, name); has {
			continue
		}
		err := linkOrCopy(filepath.Join(from, name), filepath.Join(to, name))
		if err != nil && !fspath.Exists(from, name) {
			vanished = true
		} else if err != nil {
			return false, err
		}
	}
	return vanished, nil
}

func linkOrCopy(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return fspath.Copy(from, to)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Sweep deletes the pools that none of Meltemi's git folders uses. owns lists those folders. It is called under
// the pools' lock, so that a session which is starting is either listed or has not chosen a pool yet.
func (p Pools) Sweep(owns func() []string) error {
	if !fspath.Exists(string(p)) {
		return nil
	}
	lock, err := p.lock()
	if err != nil {
		return err
	}
	defer claim.Close(lock) //nolint:errcheck // nothing was written to it
	used := map[string]bool{}
	for _, own := range owns() {
		for _, objects := range alternatesOf(filepath.Join(own, "objects")) {
			// The data folder may have been moved since, with a link left in its place.
			used[fspath.Canonical(filepath.Dir(objects))] = true
		}
	}
	pools, err := fs.Glob(os.DirFS(string(p)), "*/*")
	for _, name := range pools {
		if pool := filepath.Join(string(p), name); !used[fspath.Canonical(pool)] {
			err = errors.Join(err, fspath.RemoveAll(pool))
			_ = os.Remove(filepath.Dir(pool)) // if it was the last
		}
	}
	return err
}

// withAlternates returns an object store and all that it borrows from.
func withAlternates(objects string) []string {
	all := []string{objects}
	for i := 0; i < len(all); i++ {
		for _, other := range alternatesOf(all[i]) {
			if other = fspath.Canonical(other); !slices.Contains(all, other) {
				all = append(all, other)
			}
		}
	}
	return all
}

func alternatesOf(objects string) (others []string) {
	text, _ := os.ReadFile(filepath.Join(objects, "info", "alternates"))
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if unquoted, err := strconv.Unquote(line); err == nil {
			line = unquoted
		}
		if line == "" || line[0] == '#' {
			continue
		}
		if !filepath.IsAbs(line) {
			line = filepath.Join(objects, line)
		}
		others = append(others, filepath.Clean(line))
	}
	return others
}

func alternatesText(stores []string) (text string) {
	for _, store := range stores {
		if strings.Contains(store, "\n") {
			store = git.Quote(store)
		}
		text += store + "\n"
	}
	return text
}

// addAlternates never drops one, since a checkpoint may need what only an older pool has.
func (r Repository) addAlternates(more []string) error {
	objects := filepath.Join(r.Own, "objects")
	all := alternatesOf(objects)
	for _, store := range more {
		if !slices.Contains(all, store) {
			all = append(all, store)
		}
	}
	return fspath.Put(filepath.Join(objects, "info", "alternates"), alternatesText(all))
}
