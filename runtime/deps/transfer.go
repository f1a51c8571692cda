package deps

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"meltemi/internal/parallel"
)

var errNoRoom = errors.New("the folder exceeds the limit")

// clone is cloneFile, except in tests, whose disk may have no clones.
var clone = cloneFile

// A transfer copies one folder into a tree.
type transfer struct {
	folder     folder
	tree       string
	relocation relocation
	room       int64
	canClone   bool
	realBytes  atomic.Int64
}

// A piece is an item on its way, named from the dependency folder.
type piece struct {
	item
	wasCopied    bool
	wasRewritten bool
}

func newTransfer(project, tree string, f folder, room int64) *transfer {
	return &transfer{folder: f, tree: tree, room: room, relocation: newRelocation(project, tree, f)}
}

// run copies the folder. Even with an error, the record lists the entries that it may have begun.
func (t *transfer) run(ctx context.Context) (Copied, error) {
	copied := Copied{Path: t.folder.path, Digest: t.folder.contents.digest}
	entries := t.freeEntries()
	if len(entries) == 0 {
		return copied, nil
	}
	if t.folder.contents.isPartial {
		return copied, errNoRoom
	}
	folders, files := t.pieces(entries)
	t.canClone = t.tryClone(files)
	if !t.canClone && totalSize(files) > t.room {
		return copied, errNoRoom
	}

	for _, entry := range entries {
		name := path.Join(t.folder.path, entry)
		copied.Entries = append(copied.Entries, name)
		if err := os.MkdirAll(join(t.tree, path.Dir(name)), 0o777); err != nil {
			return copied, err
		}
	}
	if err := t.write(ctx, folders, files); err != nil {
		return copied, err
	}
	return t.complete(copied, files), nil
}

// freeEntries leaves out the entries whose place the checkout has taken.
func (t *transfer) freeEntries() []string {
	return slices.DeleteFunc(slices.Clone(t.folder.entries), func(entry string) bool {
		return !isFree(t.tree, path.Join(t.folder.path, entry))
	})
}

// pieces lists what to copy of the sorted entries, with parents before their children.
func (t *transfer) pieces(entries []string) (folders, files []piece) {
	for _, listed := range t.folder.contents.listings {
		if _, isWanted := slices.BinarySearch(entries, listed.entry); !isWanted {
			continue
		}
		for _, each := range listed.items {
			each.name = path.Join(listed.dir, each.name)
			switch {
			case isSecretByName(each) || isCompiledFinder(each.name):
			case each.mode.IsDir():
				folders = append(folders, piece{item: each})
			default:
				files = append(files, piece{item: each})
			}
		}
	}
	// A folder with a secret name takes all that it holds with it.
	made := map[string]bool{}
	isOrphan := func(p piece) bool {
		_, isEntry := slices.BinarySearch(entries, p.name)
		return !isEntry && !made[path.Dir(p.name)]
	}
	for _, each := range folders {
		made[each.name] = !isOrphan(each)
	}
	return slices.DeleteFunc(folders, isOrphan), slices.DeleteFunc(files, isOrphan)
}

func totalSize(files []piece) int64 {
	var total int64
	for _, file := range files {
		total += file.size
	}
	return total
}

// tryClone finds out with one file whether the disk can clone from this folder to the tree.
func (t *transfer) tryClone(files []piece) bool {
	for _, file := range files {
		if file.size == 0 || mayHoldKey(file.name) {
			continue
		}
		source, err := os.OpenFile(t.source(file), sourceFlags, 0)
		if err != nil {
			continue
		}
		trial := filepath.Join(t.tree, ".clone-"+rand.Text())
		err = clone(source, trial)
		source.Close()
		if err != nil {
			return false
		}
		return os.Remove(trial) == nil
	}
	return false
}

func (t *transfer) source(p piece) string { return join(t.folder.source, p.name) }
func (t *transfer) target(p piece) string { return join(t.relocation.copyRoot, p.name) }

func (t *transfer) write(ctx context.Context, folders, files []piece) error {
	for _, each := range folders {
		if err := os.Mkdir(t.target(each), 0o700); err != nil {
			return err
		}
	}
	// Each worker takes a run of neighbours, because two that write to one folder wait for each other.
	runs := slices.Collect(slices.Chunk(files, 32))
	err := parallel.Each(len(runs), runtime.GOMAXPROCS(0), func(i int) error {
		for j := range runs[i] {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := unlessTaken(t.copyPiece(&runs[i][j])); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Folders get their modes and times last: filling one changes its time, and a read-only one cannot be filled.
	for _, each := range slices.Backward(folders) {
		if err := setModeAndTime(t.target(each), each.item); err != nil {
			return err
		}
	}
	return nil
}

func (t *transfer) copyPiece(p *piece) error {
	if p.mode&fs.ModeSymlink != 0 {
		return t.copyLink(p)
	}
	source, isReadable := openSource(t.source(*p))
	if !isReadable {
		return nil
	}
	defer source.Close()

	var err error
	if mayHoldKey(p.name) || mayNameProject(path.Join(t.folder.path, p.name), p.size) {
		err = t.copyInspected(source, p)
	} else {
		err = t.copyPlain(source, p)
	}
	if err != nil || !p.wasCopied {
		return err
	}
	return setModeAndTime(t.target(*p), p.item)
}

// openSource opens a file, unless it has vanished since the survey or may not be read.
func openSource(name string) (*os.File, bool) {
	source, err := os.OpenFile(name, sourceFlags, 0)
	return source, err == nil
}

func (t *transfer) copyLink(p *piece) error {
	if destination, isLink := t.relocation.linkDestination(p.name); isLink {
		p.wasCopied = true
		return os.Symlink(destination, t.target(*p))
	}
	return nil
}

// copyInspected copies a file whose content decides whether it comes, and in what form.
func (t *transfer) copyInspected(source *os.File, p *piece) error {
	content, err := io.ReadAll(io.LimitReader(source, largestInspected+1))
	if err != nil {
		return err
	}
	isWhole := len(content) <= largestInspected
	if mayHoldKey(p.name) && (!isWhole || holdsKey(content)) {
		return nil
	}
	if rewritten := t.relocation.rewrite(content); isWhole && !bytes.Equal(rewritten, content) {
		p.wasRewritten = true
		return t.copyBytes(bytes.NewReader(rewritten), p)
	}
	if _, err := source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return t.copyPlain(source, p)
}

func (t *transfer) copyPlain(source *os.File, p *piece) error {
	if t.canClone {
		p.wasCopied = clone(source, t.target(*p)) == nil
	}
	if p.wasCopied {
		return nil
	}
	return t.copyBytes(source, p)
}

func (t *transfer) copyBytes(content io.Reader, p *piece) error {
	spent := t.realBytes.Add(p.size)
	if spent > t.room {
		return errNoRoom
	}
	target, err := createFile(t.target(*p))
	if err != nil {
		return err
	}
	_, err = io.Copy(target, content)
	p.wasCopied = true
	return errors.Join(err, target.Close())
}

func setModeAndTime(name string, original item) error {
	if err := os.Chtimes(name, time.Time{}, time.Unix(0, original.modified)); err != nil {
		return err
	}
	return os.Chmod(name, original.mode.Perm())
}

// complete fills the record with what was really copied.
func (t *transfer) complete(copied Copied, files []piece) Copied {
	copied.Entries = slices.DeleteFunc(copied.Entries, func(entry string) bool { return !isInTree(t.tree, entry) })
	copied.Bytes = t.realBytes.Load()
	for _, file := range files {
		if !file.wasCopied {
			continue
		}
		copied.Files++
		if file.wasRewritten {
			copied.Rewritten = append(copied.Rewritten, file.name)
		}
		if modified := time.Unix(0, file.modified).UTC(); t.folder.isOutput && modified.After(copied.NewestOutput) {
			copied.NewestOutput = modified
		}
	}
	return copied
}
