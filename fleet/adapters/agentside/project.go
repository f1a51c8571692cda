package agentside

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/userfile"
)

// Root is the root of the session's files: the one the launch names, or else the repository around Dir.
func (s *Session) Root() string {
	if s.Tree != "" {
		return s.Tree
	}
	for _, dir := range Ancestry(s.Dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return s.Dir
}

// MainTree is where the project's own settings are read. It is never a worktree, which the agent can write to.
func (s *Session) MainTree() string { return cmp.Or(s.Project, s.Root()) }

// HasOwnTree reports whether the session works in a worktree of its own, which is a repository of its own too.
func (s *Session) HasOwnTree() bool { return s.Root() != s.MainTree() }

// Ancestry lists dir and every folder above it, nearest first.
func Ancestry(dir string) []string {
	all := []string{filepath.Clean(dir)}
	for last := all[0]; filepath.Dir(last) != last; last = filepath.Dir(last) {
		all = append(all, filepath.Dir(last))
	}
	return all
}

// Levels lists the folders from Root down to Dir, relative to Root.
func (s *Session) Levels() []string {
	below, err := filepath.Rel(s.Root(), s.Dir)
	if err != nil || !filepath.IsLocal(below) {
		return []string{"."}
	}
	levels := Ancestry(below)
	slices.Reverse(levels)
	return levels
}

// SwitchedOff says which of the agent's own settings an untrusted project has, and that they do not apply.
func (s *Session) SwitchedOff(names ...string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		_, err := os.Lstat(filepath.Join(s.MainTree(), name))
		return err != nil
	})
	if home, _ := os.UserHomeDir(); len(names) > 0 && home != s.MainTree() { // there they are the user's own
		s.Notice("the project's own agent settings (" + strings.Join(names, ", ") +
			") are switched off until you run `meltemi trust`")
	}
}

// Leaks reports whether path is a link that leaves an untrusted project, and says so if it is. A
// cloned repository could otherwise have any file of the user's sent to the model as instructions.
func (s *Session) Leaks(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if s.Trusted || err != nil {
		return false
	}
	for _, root := range []string{s.Root(), s.MainTree()} {
		root, _ = filepath.EvalSymlinks(root)
		if below, err := filepath.Rel(root, target); err == nil && filepath.IsLocal(below) {
			return false
		}
	}
	s.Notice(path + " links to a file outside the project, so it is not given to the agent")
	return true
}

// Instructions returns the project's instruction files for the CLI's system prompt: on each level, the
// first of names that exists. One that git ignores is missing from a worktree, and comes from the main tree.
func (s *Session) Instructions(names ...string) (text string) {
	for _, level := range s.Levels() {
		if name, body := s.firstInstructions(level, names); body != "" {
			text += fmt.Sprintf("# The project's instructions, from %s\n\n%s\n\n", filepath.ToSlash(name), body)
		}
	}
	return text
}

func (s *Session) firstInstructions(level string, names []string) (name, body string) {
	for _, name := range names {
		name = filepath.Join(level, name)
		for _, root := range []string{s.Root(), s.MainTree()} {
			path := filepath.Join(root, name)
			if s.Leaks(path) {
				return "", ""
			}
			body, err := userfile.Read(path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				s.Notice("instructions are left out: " + err.Error())
				return "", ""
			}
			return name, body
		}
	}
	return "", ""
}
