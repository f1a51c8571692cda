// Package fspath answers small questions about paths.
package fspath

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"meltemi/internal/fault"
)

// Canonical makes path absolute and follows its links, as far as it exists.
func Canonical(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Canonical(parent), filepath.Base(path))
	}
	return path
}

// IsWithin reports whether path is root or lies under it. Both are canonical.
func IsWithin(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

// Exists reports whether anything, even a broken link, is at the path that elements make.
func Exists(elements ...string) bool {
	_, err := os.Lstat(filepath.Join(elements...))
	return err == nil
}

// Names lists a folder, unsorted. A missing one is empty.
func Names(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(0)
}

// Folder resolves dir from base, and requires that it is a folder. An empty dir is base, and an empty base is
// the working directory.
func Folder(base, dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(cmp.Or(base, "."), dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fault.Usage.Errorf("%s is not a folder", dir).Try("give a folder that exists")
	}
	return Canonical(dir), nil
}

// Same reports whether two paths lead to one file or folder.
func Same(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// URL returns the file: address of an absolute path.
func URL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// UnderHome resolves a leading ~ in path.
func UnderHome(home, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}

// Nearest returns the first folder from dir upwards that passes the test, or nothing.
func Nearest(dir string, test func(string) bool) string {
	for !test(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Rebase returns where path would be if the folder from were at to. A path outside from stays as it is.
func Rebase(path, from, to string) string {
	relative, err := filepath.Rel(from, path)
	if err != nil || !filepath.IsLocal(relative) {
		return path
	}
	return filepath.Join(to, relative)
}
