package deps

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"meltemi/internal/parallel"
)

const (
	// absurdBytes is where Survey stops measuring a folder. Copy measures further if its limit is higher.
	absurdBytes = 16 << 30
	// bytesPerItem turns a ceiling on bytes into one on files, since countless tiny files are as slow to walk.
	bytesPerItem = 16 << 10
)

// An item is a file, a folder or a link. Sockets, pipes and devices are never items.
type item struct {
	name     string
	size     int64 // zero for a folder
	mode     fs.FileMode
	modified int64 // in nanoseconds since 1970
}

// A listing is what one directory holds.
type listing struct {
	entry  string // the ignored entry that it belongs to
	dir    string // from the dependency folder
	items  []item // sorted by name
	digest [sha256.Size]byte
}

// contents is the result of one walk over a folder.
type contents struct {
	listings  []listing // parents before their children
	bytes     int64
	items     int64
	digest    string
	isPartial bool // the walk stopped at its ceiling
}

// measure walks the folder one depth at a time, and gives up once it has seen more than ceiling bytes.
// It opens no file: this runs at the start of every session.
func (f *folder) measure(ctx context.Context, ceiling int64) error {
	var bytes, items atomic.Int64
	count := func(l *listing) {
		l.digest = l.sum()
		bytes.Add(l.bytes())
		items.Add(int64(len(l.items)))
	}
	isPastCeiling := func() bool { return bytes.Load() > ceiling || items.Load() > ceiling/bytesPerItem }

	level := f.entryListings()
	for i := range level {
		count(&level[i])
	}
	var listings []listing
	for len(level) > 0 && !isPastCeiling() {
		listings = append(listings, level...)
		level = subfolders(level)
		err := parallel.Each(len(level), runtime.GOMAXPROCS(0), func(i int) error {
			if !isPastCeiling() {
				level[i].items = readFolder(join(f.source, level[i].dir))
				slices.SortFunc(level[i].items, func(a, b item) int { return strings.Compare(a.name, b.name) })
				count(&level[i])
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}

	f.contents = contents{bytes: bytes.Load(), items: items.Load(), isPartial: isPastCeiling()}
	if !f.contents.isPartial {
		f.contents.listings = listings
		f.contents.digest = digestOf(f.source, listings)
	}
	return ctx.Err()
}

// entryListings starts the walk, with one listing for each ignored entry that still exists.
func (f *folder) entryListings() []listing {
	var listings []listing
	for _, entry := range f.entries {
		if found, isItem := readItem(join(f.source, entry)); isItem {
			found.name = entry
			listings = append(listings, listing{entry: entry, dir: ".", items: []item{found}})
		}
	}
	return listings
}

// subfolders returns an unread listing for each folder that the given listings hold.
func subfolders(parents []listing) []listing {
	var children []listing
	for _, parent := range parents {
		for _, child := range parent.items {
			if child.mode.IsDir() {
				children = append(children, listing{entry: parent.entry, dir: path.Join(parent.dir, child.name)})
			}
		}
	}
	return children
}

// readItem describes one path without following a link there.
func readItem(name string) (item, bool) {
	info, err := os.Lstat(name)
	if err != nil {
		return item{}, false
	}
	return itemFrom(info)
}

func itemFrom(info fs.FileInfo) (item, bool) {
	found := item{name: info.Name(), mode: info.Mode().Perm(), modified: info.ModTime().UnixNano()}
	switch {
	case info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0: // a junction on Windows is irregular
		found.mode |= fs.ModeSymlink
	case info.IsDir():
		found.mode |= fs.ModeDir
	case info.Mode().IsRegular():
		found.size = info.Size()
	default:
		return item{}, false
	}
	return found, true
}

func (l *listing) bytes() int64 {
	var total int64
	for _, each := range l.items {
		total += each.size
	}
	return total
}

// sum digests the path, size, mode and time of every item.
func (l *listing) sum() [sha256.Size]byte {
	var room [2048]byte // enough for most folders, and on the stack
	text := append(room[:0], l.dir...)
	for _, each := range l.items {
		text = append(text, 0)
		text = append(text, each.name...)
		text = append(text, 0)
		text = binary.AppendVarint(text, each.size)
		text = binary.AppendUvarint(text, uint64(each.mode))
		text = binary.AppendVarint(text, each.modified)
	}
	return sha256.Sum256(text)
}

// digestOf covers the source's own path too, because links and scripts in a copy depend on it.
func digestOf(source string, listings []listing) string {
	hash := sha256.New()
	hash.Write([]byte(source))
	for i := range listings {
		hash.Write(listings[i].digest[:])
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
