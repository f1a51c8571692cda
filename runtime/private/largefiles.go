package private

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/git"
)

var lfsPointer = regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})$`)

// importLargeFiles copies the content that the agent has given Git LFS. A snapshot does not read a file that
// the agent has staged, so without this Meltemi would have only its pointer.
func (a Agent) importLargeFiles() error {
	names, _ := fs.Glob(a.FS(), "lfs/objects/??/??/*")
	for _, name := range names {
		if a.repository.findLargeFile(name) != "" {
			continue
		}
		file, _, err := fspath.OpenRegular(a.Root, name)
		if err != nil {
			continue // it has been pruned meanwhile
		}
		err = copyVerified(file, filepath.Join(a.repository.Own, name))
		_ = file.Close()
		if err != nil && !errors.Is(err, git.ErrForged) {
			return err
		}
	}
	return nil
}

// findLargeFile returns where Meltemi has a file of a Git LFS store, named from the top of a git folder.
func (r Repository) findLargeFile(name string) string {
	objects := filepath.Join(r.Own, "objects")
	for _, store := range append([]string{objects}, alternatesOf(objects)...) {
		if file := filepath.Join(filepath.Dir(store), name); fspath.Exists(file) {
			return file
		}
	}
	return ""
}

// sendLargeFiles copies to the user's Git LFS store the content that commit's new pointers name.
func (r Repository) sendLargeFiles(ctx context.Context, commit string, theirs []string) error {
	if r.findLargeFile(stores[1]) == "" {
		return nil
	}
	small, err := r.User().WithInput(git.Revisions([]string{commit}, theirs)).
		Run(ctx, "rev-list", "--objects", "--no-object-names", "--filter=blob:limit=1024", "--stdin")
	if err != nil {
		return err
	}
	contents, err := r.User().WithInput(small).Run(ctx, "cat-file", "--batch")
	if err != nil {
		return err
	}
	for _, pointer := range lfsPointer.FindAllStringSubmatch(contents, -1) {
		if err := r.sendLargeFile(pointer[1]); err != nil {
			return err
		}
	}
	return nil
}

// sendLargeFile passes over content that Meltemi does not have: it then never left its server.
func (r Repository) sendLargeFile(id string) error {
	name := filepath.Join(stores[1], id[:2], id[2:4], id)
	kept := r.findLargeFile(name)
	if kept == "" || fspath.Exists(r.Source.Common, name) {
		return nil
	}
	file, err := os.Open(kept)
	if err != nil {
		return err
	}
	defer file.Close()
	err = copyVerified(file, filepath.Join(r.Source.Common, name))
	if errors.Is(err, git.ErrForged) {
		return fault.Git.Errorf("%s is damaged", kept).Try("delete it, and land with --message")
	}
	return err
}

// copyVerified writes a file whose name is the digest of its content, or returns git.ErrForged.
func copyVerified(content io.Reader, to string) error {
	return fspath.WriteWhole(to, 0o644, func(file *os.File) error {
		sum := sha256.New()
		if _, err := io.Copy(io.MultiWriter(file, sum), content); err != nil {
			return err
		}
		if hex.EncodeToString(sum.Sum(nil)) != filepath.Base(to) {
			return git.ErrForged
		}
		return nil
	})
}
