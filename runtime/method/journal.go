package method

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// journal is an archive in progress. It is written first; then every new file is staged beside its
// place; then the change's folder is moved, which is the one step that decides. Whoever next holds
// the lock settles it: forward if the folder has moved, and back if it has not.
type journal struct {
	From, To string
	Files    []staged
	// Folders are those that the archive creates, outermost first.
	Folders []string
}

type staged struct {
	Path string
	Old  string // the fingerprint of the file that it replaces
}

func (s staged) temporary() string {
	return filepath.Join(filepath.Dir(s.Path), "."+filepath.Base(s.Path)+".archiving")
}

func fingerprint(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (p *Documents) journalPath() string { return p.dataPath(".journal") }

// transact moves a folder and makes edits, all or nothing. The caller holds the lock.
func (p *Documents) transact(from, to string, edits []edit) error {
	j := journal{From: from, To: to}
	j.need(filepath.Dir(to))
	for _, e := range edits {
		j.Files = append(j.Files, staged{e.path, fingerprint(e.old)})
		j.need(filepath.Dir(e.path))
	}
	record, err := jsonx.Marshal(j)
	if err != nil {
		return err
	}
	if err := userfile.Replace(p.journalPath(), record, 0o600); err != nil {
		return err
	}
	for i := 0; i < len(j.Folders) && err == nil; i++ {
		err = os.Mkdir(j.Folders[i], folderMode)
	}
	for i := 0; i < len(edits) && err == nil; i++ {
		err = j.Files[i].stage(edits[i].data)
	}
	if err == nil {
		err = os.Rename(from, to)
	}
	if err != nil {
		err = fmt.Errorf("nothing was archived: %w", err)
	}
	return errors.Join(err, p.settle())
}

func (j *journal) need(folder string) {
	if _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist) && !slices.Contains(j.Folders, folder) {
		j.need(filepath.Dir(folder))
		j.Folders = append(j.Folders, folder)
	}
}

func (s staged) stage(data []byte) error {
	_ = os.Remove(s.temporary())
	f, err := os.OpenFile(s.temporary(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if info, missing := os.Stat(s.Path); missing == nil {
		err = errors.Join(err, f.Chmod(info.Mode().Perm()))
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// settle finishes or undoes the archive in the journal, if there is one. It can itself be cut short.
func (p *Documents) settle() error {
	record, err := os.ReadFile(p.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var j journal
	err = errors.Join(err, jsonx.Unmarshal(record, &j))
	if err != nil {
		return fault.Failed.Errorf("the record of an unfinished archive cannot be read: %w", err).
			Try("check the specs with git, then delete %s", p.journalPath())
	}
	if _, err := os.Lstat(j.To); err != nil {
		j.undo()
	} else if err := j.finish(); err != nil {
		return err
	}
	return os.Remove(p.journalPath())
}

func (j *journal) undo() {
	for _, file := range j.Files {
		_ = os.Remove(file.temporary())
	}
	for _, folder := range slices.Backward(j.Folders) {
		_ = os.Remove(folder) // only if it is empty
	}
}

func (j *journal) finish() error {
	for _, file := range j.Files {
		if _, err := os.Lstat(file.temporary()); err != nil {
			continue // it is in place already
		}
		if now, _ := os.ReadFile(file.Path); fingerprint(now) != file.Old {
			return fault.Failed.Errorf("%s was edited while an archive was unfinished", file.Path).
				Try("merge the archive's version, %s, into it by hand, then delete that file", file.temporary())
		}
		if err := os.Rename(file.temporary(), file.Path); err != nil {
			return err
		}
	}
	return nil
}
