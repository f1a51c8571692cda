package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/parallel"
)

// The most that a repository may hold in files that are neither tracked nor ignored, since a
// snapshot stores them all.
const (
	MaxUntrackedFiles = 100_000
	MaxUntrackedBytes = 2 << 30
)

// LargeFile is the size from which storing an untracked file is slow enough to mention.
const LargeFile = 50 << 20

// Snapshot is the files of a checkout, tracked or not, but for the ignored ones.
type Snapshot struct {
	Tree string
	// Staged is the tree of the index as it was, if that was asked for and it has no conflicts.
	Staged   string
	Unmerged []string
	// Ignored lists the files and folders that a rule matches. Folders end in a slash.
	Ignored []string
	// Nested lists the repositories that are no submodules, and Unreadable the files that could not be
	// read. Tree has neither.
	Nested, Unreadable []string
	Large              []string // untracked, and at least LargeFile
}

// Limit says what a snapshot does when the untracked files are past the limits.
type Limit int

// The ways to meet the limits.
const (
	StoreAll Limit = iota
	Refuse
	TrackedOnly
)

// SnapshotOptions say what a snapshot takes.
type SnapshotOptions struct {
	PastLimit Limit
	Staged    bool
	// Once says that the index is discarded afterwards, which lets git read a fresh file once and not three times.
	Once bool
	// AlsoIgnore, if set, says which untracked files to leave out although no rule covers them.
	AlsoIgnore func(path string) bool
}

// Snapshot stores the files, and leaves them in the index. It reads only those whose stat data has changed.
//
// It does not use `git add`, which runs git inside each submodule, under settings that an agent may have written.
func (i Index) Snapshot(ctx context.Context, o SnapshotOptions) (s Snapshot, err error) {
	written, unwritten := os.Stat(i.File)
	const attempts = 3 // git gives up if a file goes, or changes, while it is being read
	for attempt := 1; ; attempt++ {
		staged := s.Staged
		if attempt > 1 && unwritten == nil { // the index may have been dated ahead
			_ = os.Chtimes(i.File, written.ModTime(), written.ModTime())
		}
		s, err = i.snapshot(ctx, o)
		if attempt > 1 { // by now the index has been added to
			s.Staged = staged
		}
		if _, fatal := Exited(err, 128); !fatal || attempt == attempts {
			return s, err
		}
	}
}

func (i Index) snapshot(ctx context.Context, o SnapshotOptions) (Snapshot, error) {
	found, err := i.status(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	if o.AlsoIgnore != nil {
		found.untracked = slices.DeleteFunc(found.untracked, o.AlsoIgnore)
	}
	if err := found.weigh(i.Checkout, o.PastLimit); err != nil {
		return Snapshot{}, err
	}
	if o.Once {
		i.trusted = true
	}
	s := found.Snapshot
	written := slices.DeleteFunc(slices.Concat(found.modified, found.untracked), func(path string) bool {
		if i.isUnreadable(path) {
			s.Unreadable = append(s.Unreadable, path)
			return true
		}
		return false
	})
	if o.Staged && len(s.Unmerged) == 0 {
		s.Staged, err = i.rewrite(ctx, i.Checkout, "write-tree")
		s.Tree = s.Staged
		if err != nil || len(written)+len(found.deleted) == 0 {
			return s, err
		}
	}
	if err := i.store(ctx, found.deleted, written, len(s.Large) > 0); err != nil {
		return s, err
	}
	s.Tree, err = i.rewrite(ctx, i.Checkout, "write-tree")
	return s, err
}

// rewrite runs a command that writes the index. Each time, git reads again every file that is no older than the
// index, to the second. Status has just done so and has marked those that differ, so a trusted index is dated ahead.
func (i Index) rewrite(ctx context.Context, with Checkout, args ...string) (string, error) {
	if i.trusted {
		ahead := time.Now().Add(time.Minute)
		_ = os.Chtimes(i.File, ahead, ahead) // only speed depends on it
	}
	return with.Line(ctx, args...)
}

func (i Index) store(ctx context.Context, deleted, written []string, large bool) error {
	if len(deleted) > 0 {
		_, err := i.rewrite(ctx, i.WithRecords(deleted), "update-index", "--force-remove", "-z", "--stdin")
		if err != nil {
			return err
		}
	}
	if len(written) == 0 {
		return nil
	}
	args := []string{"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}
	if large { // compressing takes ten times as long as writing
		args = withSettings([]string{"core.looseCompression=0", "pack.compression=0"}, args)
	}
	_, err := i.rewrite(ctx, i.WithRecords(written), args...)
	return err
}

func (c Checkout) isUnreadable(path string) bool {
	if info, err := os.Lstat(c.Path(path)); err != nil || !info.Mode().IsRegular() {
		return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) != 0
	}
	file, err := os.Open(c.Path(path))
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}

// status is how the files differ from the index.
type status struct {
	Snapshot
	modified, deleted, untracked []string
}

func (i Index) status(ctx context.Context) (status, error) {
	var listed, tagged []string
	list := func() (err error) {
		listed, err = i.WithEnv("GIT_OPTIONAL_LOCKS=1").Records(ctx, "-c", "core.untrackedCache=false", "status",
			"--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty",
			"--no-renames")
		return err
	}
	tag := func() (err error) {
		tagged, err = i.Records(ctx, "ls-files", "-z", "-v", "--sparse")
		return err
	}
	if err := parallel.All(list, tag); err != nil {
		return status{}, err
	}
	overlooked, err := i.unmark(ctx, tagged)
	if overlooked {
		err = list()
	}
	return parseStatus(listed), err
}

// parseStatus reads records of "XY PATH", where Y says how the file differs from the index.
func parseStatus(records []string) (s status) {
	for _, record := range records {
		if len(record) < len("XY P") {
			continue
		}
		code := record[:2]
		path := record[3:]
		switch {
		case code == "!!":
			s.Ignored = append(s.Ignored, path)
		case code == "??" && strings.HasSuffix(path, "/"):
			s.Nested = append(s.Nested, strings.TrimSuffix(path, "/"))
		case code == "??":
			s.untracked = append(s.untracked, path)
		case strings.Contains(code, "U") || code == "AA" || code == "DD":
			s.Unmerged = append(s.Unmerged, path)
			s.modified = append(s.modified, path)
		case code[1] == 'D':
			s.deleted = append(s.deleted, path)
		case code[1] != ' ':
			s.modified = append(s.modified, path)
		}
	}
	return s
}

// weigh notes the large untracked files, and applies the limits.
func (s *status) weigh(c Checkout, past Limit) error {
	var size int64
	for _, path := range s.untracked[:min(len(s.untracked), MaxUntrackedFiles)] {
		if info, err := os.Lstat(c.Path(path)); err == nil {
			size += info.Size()
			if info.Size() >= LargeFile {
				s.Large = append(s.Large, path)
			}
		}
	}
	within := len(s.untracked) <= MaxUntrackedFiles && size <= MaxUntrackedBytes
	switch {
	case within || past == StoreAll:
		return nil
	case past == TrackedOnly:
		s.untracked = nil
		s.Large = nil
		return nil
	}
	return fault.TooLarge.Errorf("%s has too much that is neither tracked nor ignored to take a snapshot "+
		"(the limit is %d files or %d GiB)", c.Root, MaxUntrackedFiles, MaxUntrackedBytes>>30).
		Try("add it to .gitignore, or pass --here to work in place without checkpoints")
}

// CheckSize refuses a checkout whose untracked files are past the limits. It stores nothing.
func (c Checkout) CheckSize(ctx context.Context) error {
	untracked, err := c.Records(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	found := status{untracked: untracked}
	return found.weigh(c, Refuse)
}

// ListIgnored returns what a snapshot would list as Ignored. It stores nothing, and leaves the index alone.
func (c Checkout) ListIgnored(ctx context.Context) ([]string, error) {
	records, err := c.WithEnv("GIT_OPTIONAL_LOCKS=0").Records(ctx, "status", "--porcelain", "-z",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all", "--no-renames")
	return parseStatus(records).Ignored, err
}
