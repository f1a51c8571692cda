package method

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
	"meltemi/runtime/spec"
)

// The method's files are the repository's, to be committed and shared, so they are not private.
const (
	fileMode   = 0o644
	folderMode = 0o755
)

func (p *Documents) abs(file string) string { return filepath.Join(p.Root, filepath.FromSlash(file)) }

// in returns the project as another checkout has it.
func (p *Documents) in(tree string) *Documents {
	other := *p
	other.Root = tree
	return &other
}

func (p *Documents) has(file string) bool {
	_, err := os.Stat(p.abs(file))
	return err == nil
}

// resolve follows links, even to a file that is yet to be made. A repository is not trusted, so a
// link that leaves the project, or enters .git, is refused.
func (p *Documents) resolve(file string) (string, error) {
	const mostLinks = 40
	real := fspath.Canonical(p.abs(file))
	for range mostLinks {
		target, err := os.Readlink(real)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(real), target)
		}
		real = fspath.Canonical(target)
	}
	inside, err := filepath.Rel(p.Root, real)
	if err != nil || !filepath.IsLocal(inside) ||
		slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(inside)), "/"), ".git") {
		return "", fault.Refused.Errorf("%s leads to %s, outside the project's files", file, real).
			Try("replace the link with a file")
	}
	return real, nil
}

// readBytes returns a file as it is, or nil if it is missing.
func (p *Documents) readBytes(file string) ([]byte, error) {
	switch info, err := os.Stat(p.abs(file)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fault.Failed.Errorf("%s is not a regular file", file).Try("replace it with a text file")
	case info.Size() > userfile.MaxSize:
		return nil, fault.TooLarge.Errorf("%s is larger than the limit of %d MiB", file, userfile.MaxSize>>20).
			Try("split it or shorten it")
	}
	return os.ReadFile(p.abs(file))
}

// read returns a file's text with its byte-order mark and line endings, or "" if it is missing.
func (p *Documents) read(file string) (string, error) {
	data, err := p.readBytes(file)
	if err != nil {
		return "", err
	}
	return decode(data)
}

// readOwn is read for text that is passed on, to an agent or into another file.
func (p *Documents) readOwn(file string) (string, error) {
	if _, err := p.resolve(file); err != nil {
		return "", err
	}
	return p.read(file)
}

// edit is a file's next contents.
type edit struct {
	file      string
	path      string // where file leads
	old, data []byte // old is nil for a new file
}

// prepare encodes text as the file is encoded now.
func (p *Documents) prepare(file, text string) (e edit, err error) {
	e.file = file
	e.path, err = p.resolve(file)
	if err != nil {
		return e, err
	}
	e.old, err = p.readBytes(file)
	if err == nil {
		e.data, err = encodeAs(e.old, text)
	}
	return e, err
}

func (e edit) undo() error {
	if e.old == nil {
		return os.RemoveAll(e.path)
	}
	return userfile.Replace(e.path, e.old, fileMode)
}

func (e edit) changes() bool { return e.old == nil || !slices.Equal(e.old, e.data) }

func (e edit) write() error {
	if !e.changes() {
		return nil
	}
	return userfile.Replace(e.path, e.data, fileMode)
}

func (p *Documents) write(file, text string) error {
	e, err := p.prepare(file, text)
	if err != nil {
		return err
	}
	return e.write()
}

// readJSON leaves into alone if the file is missing or empty.
func (p *Documents) readJSON(file string, into any) error {
	text, err := p.read(file)
	text = spec.Plain(text)
	if err != nil || strings.TrimSpace(text) == "" {
		return err
	}
	if err := jsonx.Unmarshal([]byte(text), into); err != nil {
		return fault.Failed.Errorf("%s cannot be read: %w", file, err).Try("repair it, or delete it")
	}
	return nil
}

func jsonText(value any) string {
	data, _ := jsonx.Indent(value) // only strings, and maps and lists of them, are given
	return string(data) + "\n"
}
