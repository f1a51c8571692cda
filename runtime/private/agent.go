package private

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/runtime/git"
)

// Agent is the agent's git folder, open. No link in it is followed outside it. The caller must Close it.
type Agent struct {
	*os.Root
	repository Repository
}

// ErrNoFolder says that the tree's .git has been deleted, or replaced with something else.
var ErrNoFolder = errors.New("the tree has no git folder")

// AgentFolder is where the agent's git folder is.
func (r Repository) AgentFolder() string { return filepath.Join(r.Tree, ".git") }

// OpenAgent opens the agent's git folder.
func (r Repository) OpenAgent() (Agent, error) {
	if r.Outer != "" {
		return r.openWithin(r.Outer, r.Tree)
	}
	return r.openAgent(r.AgentFolder())
}

func (r Repository) openAgent(folder string) (Agent, error) {
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() || !fspath.Exists(folder, "HEAD") {
		return Agent{}, ErrNoFolder
	}
	root, err := os.OpenRoot(folder)
	return Agent{root, r}, err
}

// Close lets go of the folder. It may be called after a failure to open it.
func (a Agent) Close() {
	if a.Root != nil {
		_ = a.Root.Close() // no file is written through it that is not closed already
	}
}

// MakeAgent makes a git folder for an agent, with the user's hooks and no commit, in place of whatever is there.
func (r Repository) MakeAgent(folder string, user State, more ...Setting) (Agent, error) {
	if err := fspath.RemoveAll(folder); err != nil {
		return Agent{}, err
	}
	// An automatic gc would copy every object out of the pool.
	settings := Settings{{"core.logallrefupdates", "true"}, {"gc.auto", "0"}, {"maintenance.auto", "false"}}
	settings = append(settings, more...)
	isHook := func(name string) bool { return !strings.HasSuffix(name, ".sample") }
	err := errors.Join(
		os.MkdirAll(filepath.Join(folder, "refs", "heads"), 0o777),
		os.MkdirAll(filepath.Join(folder, "objects", "info"), 0o777),
		os.WriteFile(filepath.Join(folder, "config"), []byte(r.config(user.Settings, settings)), 0o666),
		fspath.CopyFolder(filepath.Join(r.Source.Common, "hooks"), filepath.Join(folder, "hooks"), isHook),
		r.copyKeys(folder),
	)
	if err == nil { // last, since it is what makes this a git folder
		err = os.WriteFile(filepath.Join(folder, "HEAD"), []byte("ref: refs/heads/unborn\n"), 0o666)
	}
	if err != nil {
		return Agent{}, err
	}
	return r.openAgent(folder)
}

// read returns the text of a file, or nothing if it is missing or is no ordinary file.
func (a Agent) read(name string) string {
	const largest = 256 << 20
	file, _, err := fspath.OpenRegular(a.Root, name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, largest))
	return string(text)
}

// write replaces a file in one step.
func (a Agent) write(name, text string) error {
	if a.read(name) == text {
		return nil
	}
	const next = "meltemi-next"
	a.unlinkWayTo(name)
	if err := a.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if err := a.RemoveAll(next); err != nil {
		return err
	}
	if err := a.WriteFile(next, []byte(text), 0o666); err != nil {
		return err
	}
	return a.Rename(next, name)
}

// unlinkWayTo removes a link that stands in place of one of a file's folders and leads out, or nowhere.
func (a Agent) unlinkWayTo(name string) {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		info, err := a.Lstat(folder)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		if _, err := a.Stat(folder); err != nil {
			_ = a.Remove(folder) // if it stays, the write says why
		}
	}
}

// Position is what the agent has done with its references.
type Position struct {
	Branch string // the reference that HEAD is on; empty if it is on none
	Head   string // empty before the first commit
	Refs   map[string]string
	// Stashes are its stash entries, oldest first.
	Stashes []string
	// Operation names the merge, rebase or the like that is under way, if any.
	Operation string

	packed map[string]string
}

// Position reads the references. Their objects are only in Meltemi's folder after Import.
func (a Agent) Position() Position {
	isID := a.repository.Source.Format.IsID
	p := Position{Refs: map[string]string{}, packed: map[string]string{}}
	for line := range strings.Lines(a.read("packed-refs")) {
		if object, name, _ := strings.Cut(strings.TrimSpace(line), " "); isID(object) && isRefName(name) {
			p.packed[name] = object
			p.Refs[name] = object
		}
	}
	_ = fs.WalkDir(a.FS(), "refs", func(name string, _ fs.DirEntry, _ error) error {
		if object := strings.TrimSpace(a.read(name)); isID(object) && isRefName(name) {
			p.Refs[name] = object
		}
		return nil
	})
	head := strings.TrimSpace(a.read("HEAD"))
	if branch, isOn := strings.CutPrefix(head, "ref: "); isOn && isRefName(branch) {
		p.Branch = branch
		p.Head = p.Refs[branch]
	} else if isID(head) {
		p.Head = head
	}
	for line := range strings.Lines(a.read("logs/refs/stash")) {
		if fields := strings.Fields(line); len(fields) > 1 && isID(fields[1]) {
			p.Stashes = append(p.Stashes, fields[1])
		}
	}
	p.Operation = git.Operation(func(name string) bool {
		_, err := a.Lstat(name)
		return err == nil
	})
	return p
}

func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && fs.ValidPath(name) && !strings.HasSuffix(name, ".lock") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == '\\' })
}

// Pushed reports whether a remote-tracking branch was last moved by the agent's own push.
func (a Agent) Pushed(ref string) bool {
	return strings.HasSuffix(a.read("logs/"+ref), "\tupdate by push\n")
}

// SetRef points a reference at an object.
func (a Agent) SetRef(name, object string) error { return a.write(name, object+"\n") }

// SetHead puts the agent at a commit, on a branch unless that is empty, and ends any operation that was
// under way. It leaves the index and the files alone.
func (a Agent) SetHead(branch, commit string) error {
	for _, name := range git.OperationFiles() {
		if err := a.RemoveAll(name); err != nil {
			return err
		}
	}
	if branch == "" {
		return a.SetRef("HEAD", commit)
	}
	var err error
	if commit == "" {
		a.unlinkWayTo(branch)
		err = a.RemoveAll(branch)
	} else {
		err = a.SetRef(branch, commit)
	}
	if err != nil {
		return err
	}
	return a.write("HEAD", "ref: "+branch+"\n")
}

// SetIndex gives the agent a copy of an index.
func (a Agent) SetIndex(index git.Index) error {
	info, err := os.Stat(index.File)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(index.File)
	if err != nil {
		return err
	}
	if err := a.write("index", string(content)); err != nil {
		return err
	}
	return a.Chtimes("index", info.ModTime(), info.ModTime())
}

// HasPublished reports whether a repository that the agent has put in its tree got a commit from a remote.
func (r Repository) HasPublished(path, commit string) bool {
	inner, err := r.openWithin(r.Tree, r.Files().Path(path))
	if err != nil {
		return false
	}
	defer inner.Close()
	for name, object := range inner.Position().Refs {
		if object == commit && strings.HasPrefix(name, "refs/remotes/") {
			return true
		}
	}
	return false
}
