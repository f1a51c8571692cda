package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteWhole makes a file and its folders, so that a reader sees all that write wrote or none of it. It
// does not wait for the disk.
func WriteWhole(path string, perm fs.FileMode, write func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "tmp_")
	if err != nil {
		return err
	}
	err = errors.Join(write(file), file.Chmod(perm), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Put is WriteWhole for a private file of text. It leaves alone a file that has that text already.
func Put(path, text string) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return nil
	}
	return WriteWhole(path, 0o600, func(file *os.File) error {
		_, err := file.WriteString(text)
		return err
	})
}

// OpenRegular opens a file of a folder that someone else writes. It takes anything but an ordinary file for
// missing, since opening a named pipe would wait for ever.
func OpenRegular(folder *os.Root, name string) (*os.File, fs.FileInfo, error) {
	info, err := folder.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, &fs.PathError{Op: "open", Path: filepath.Join(folder.Name(), name), Err: fs.ErrNotExist}
	}
	file, err := folder.Open(name)
	if err != nil {
		return nil, nil, err
	}
	info, err = file.Stat() // it may have been replaced meanwhile
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// RemoveAll also removes read-only folders, which some package managers make.
func RemoveAll(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}

// Copy copies a file with its mode, or a link as a link, and passes over anything else. It makes the
// folders of to, which must not exist itself.
func Copy(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return WriteWhole(to, info.Mode().Perm(), func(file *os.File) error {
		_, err := file.ReadFrom(source)
		return err
	})
}

// CopyFolder is Copy for the files at or below from that wanted accepts by their path from there, and
// that to lacks. A missing folder is empty.
func CopyFolder(from, to string, wanted func(relative string) bool) error {
	from = Canonical(from)
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		relative, _ := filepath.Rel(from, path)
		if err != nil || entry.IsDir() || !wanted(filepath.ToSlash(relative)) || Exists(to, relative) {
			return err
		}
		return Copy(path, filepath.Join(to, relative))
	})
}
