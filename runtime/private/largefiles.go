package private

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/git"
)

var lfsPointer = regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})$`)

// sendLargeFiles copies to the user's Git LFS store the content that commit's new pointers name.
func (r Repository) sendLargeFiles(ctx context.Context, commit string, theirs []string) error {
	places := []string{filepath.Join(r.Own, stores[1]), filepath.Join(r.Tree, ".git", stores[1])}
	if !fspath.Exists(places[0]) && !fspath.Exists(places[1]) {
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
		if err := r.sendLargeFile(pointer[1], places); err != nil {
			return err
		}
	}
	return nil
}

// sendLargeFile passes over content that is in none of places: it then never left its server.
func (r Repository) sendLargeFile(id string, places []string) error {
	name := filepath.Join(id[:2], id[2:4], id)
	target := filepath.Join(r.Source.Common, stores[1], name)
	if fspath.Exists(target) {
		return nil
	}
	for _, place := range places {
		if info, err := os.Lstat(filepath.Join(place, name)); err == nil && info.Mode().IsRegular() {
			return copyVerified(filepath.Join(place, name), target, id)
		}
	}
	return nil
}

func copyVerified(from, to, digest string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return fspath.WriteWhole(to, 0o644, func(file *os.File) error {
		sum := sha256.New()
		if _, err := io.Copy(io.MultiWriter(file, sum), source); err != nil {
			return err
		}
		if !strings.EqualFold(fmt.Sprintf("%x", sum.Sum(nil)), digest) {
			return fault.Git.Errorf("%s is damaged", from).Try("delete it, and land with --message")
		}
		return nil
	})
}
