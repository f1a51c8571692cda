// Package userfile reads the files that people write by hand, and replaces files without tearing them.
package userfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"meltemi/internal/fault"
)

// MaxSize is the largest configuration, rules or Lua file that is read, in bytes.
const MaxSize = 8 << 20

// Read returns a file's text, without any byte-order mark.
func Read(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fault.Config.Errorf("%s is not a regular file", path).Try("replace it with a text file")
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return ReadAll(f, path, MaxSize)
}

// ReadAll is Read for a stream of at most limit bytes, called name in errors.
func ReadAll(r io.Reader, name string, limit int64) (string, error) {
	text, err := io.ReadAll(io.LimitReader(Decoded(r), limit+1))
	if int64(len(text)) > limit {
		return "", fault.TooLarge.Errorf("%s is larger than the limit of %d MiB", name, limit>>20).
			Try("split it or shorten it")
	}
	return string(text), err
}

// Decoded drops a byte-order mark from r.
func Decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Replace writes data to path so that readers, and a crash, see either the old file or the new one.
// It writes through a symbolic link and keeps an existing file's mode; a new file gets perm.
func Replace(path string, data []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	searchable := perm | perm&0o444>>2
	if err := os.MkdirAll(filepath.Dir(path), searchable|0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	err = errors.Join(err, f.Chmod(perm), f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// ReadOptional is Read for a file that need not exist. A missing one is empty.
func ReadOptional(path string) (string, error) {
	text, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text, err
}
