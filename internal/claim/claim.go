// Package claim is ownership that the kernel keeps true: a lock on a file, which ends with its process.
//
// A Claim is a small locked file that says who holds it. Readers never wait for a holder.
package claim

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"meltemi/internal/jsonx"
)

// ErrHeld says that a live process, perhaps this one, has the lock.
var ErrHeld = errors.New("held by a running process")

// TryLock takes f's lock, or returns ErrHeld.
func TryLock(f *os.File) error {
	for {
		if err := lock(f, exclusive, false); !errors.Is(err, ErrHeld) {
			return err
		}
		// Held briefly shares the lock to test it; only an exclusive holder is an owner.
		if Held(f) {
			return ErrHeld
		}
	}
}

// Held reports whether another open file has f's lock.
func Held(f *os.File) bool {
	if err := lock(f, shared, false); err != nil {
		return errors.Is(err, ErrHeld)
	}
	unlock(f)
	return false
}

// Close unlocks and closes f. Closing alone would leave the lock with any child that is being forked.
func Close(f *os.File) error {
	unlock(f)
	return f.Close()
}

// Wait opens the private file at path and waits for its lock, for a short critical section between
// processes. End it with Close.
func Wait(path string) (*os.File, error) {
	f, err := create(path)
	if err != nil {
		return nil, err
	}
	if err := lock(f, exclusive, true); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func create(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
}

// Claim is a held claim file.
type Claim struct{ file *os.File }

// Take claims path and publishes v in it, or returns ErrHeld.
func Take(path string, v any) (*Claim, error) {
	c, err := take(path)
	if err != nil {
		return nil, err
	}
	if err := c.Publish(v); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

func take(path string) (*Claim, error) {
	for {
		f, err := create(path)
		if err != nil {
			return nil, err
		}
		if err := TryLock(f); err != nil {
			_ = f.Close()
			return nil, err
		}
		// The last holder may have removed the file between our open and our lock.
		opened, _ := f.Stat()
		if named, err := os.Stat(path); err != nil || !os.SameFile(opened, named) {
			_ = Close(f)
			continue
		}
		return &Claim{f}, nil
	}
}

// Publish replaces what readers see, in one write.
func (c *Claim) Publish(v any) error {
	line, err := jsonx.Marshal(v)
	if err == nil {
		_, err = c.file.WriteAt(append(line, '\n'), 0)
	}
	return err
}

// Release gives the claim up.
func (c *Claim) Release() {
	removed := os.Remove(c.file.Name()) == nil
	_ = Close(c.file)
	if !removed { // Windows removes only closed files
		_ = os.Remove(c.file.Name())
	}
}

// Read returns what the holder of path published, if there is a holder.
func Read[T any](path string) (v T, held bool) {
	f, err := os.Open(path)
	if err != nil {
		return v, false
	}
	defer f.Close()
	if !Held(f) {
		return v, false
	}
	for range 3 { // a read can overlap a Publish
		data, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<20))
		if line, _, _ := bytes.Cut(data, []byte("\n")); jsonx.Unmarshal(line, &v) == nil {
			return v, true
		}
	}
	return v, false
}

// List returns what the holders of the claims in dir published.
func List[T any](dir string) ([]T, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []T
	for _, entry := range entries {
		if v, held := Read[T](filepath.Join(dir, entry.Name())); held {
			all = append(all, v)
		}
	}
	return all, err
}

// Sweep removes the claims in dir whose holders have died, calling tidy with each one's name first.
// It holds each for an instant, so it suits names that nobody takes twice.
func Sweep(dir string, tidy func(name string)) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.Size() == 0 { // one that is being taken is still empty
			continue
		}
		if dead, err := take(filepath.Join(dir, entry.Name())); err == nil {
			tidy(entry.Name())
			dead.Release()
		}
	}
}
