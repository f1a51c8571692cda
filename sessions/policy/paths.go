package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"meltemi/sessions/dialect"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
	maxPath   = 4096
)

// fold gives one spelling to all the names that some file system takes for the same. Restrictions
// compare folded names on every system, so that a policy means the same everywhere.
func fold(name string) string {
	name = filepath.ToSlash(name)
	if runtime.GOOS == "windows" {
		elements := strings.Split(strings.TrimPrefix(name, "//?/"), "/")
		for i := 1; i < len(elements); i++ {
			file, _, _ := strings.Cut(elements[i], ":") // a stream of that file
			elements[i] = strings.TrimRight(file, ". ")
		}
		name = strings.Join(elements, "/")
	}
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return norm.NFC.String(cases.Fold().String(name))
		}
	}
	return strings.ToLower(name)
}

// below returns what follows root in name, both with slashes, or all of name if it is elsewhere.
func below(root, name string) (rest string, inside bool) {
	rest, inside = strings.CutPrefix(name, root)
	if !inside || root == "" {
		return name, false
	}
	switch {
	case rest == "" || root[len(root)-1] == '/':
		return rest, true
	case rest[0] == '/':
		return rest[1:], true
	}
	return name, false
}

func within(root, path string) bool {
	_, inside := below(filepath.ToSlash(root), filepath.ToSlash(path))
	return inside
}

// Shorten writes a path as rules do: relative to the tree, from the home folder, or else whole.
func (s *Subject) Shorten(path string) string {
	path = filepath.ToSlash(path)
	if rest, inside := below(filepath.ToSlash(s.Tree), path); inside {
		if rest == "" || rest[0] == '~' {
			return strings.TrimSuffix("./"+rest, "/")
		}
		return rest
	}
	if rest, inside := below(filepath.ToSlash(s.Home), path); inside && rest != "" && len(s.Home) > 1 {
		return "~/" + rest
	}
	return path
}

// expandHome replaces a leading ~ that stands for the user's own home.
func expandHome(home, name string) string {
	if home != "" && (name == "~" || strings.HasPrefix(name, "~/") || strings.HasPrefix(name, "~"+separator)) {
		return home + name[1:]
	}
	return name
}

// absolute joins without cleaning, since ".." after a link is not what it seems.
func absolute(dir, name string) string {
	name = filepath.FromSlash(name)
	switch {
	case filepath.IsAbs(name):
		return name
	case strings.HasPrefix(name, separator):
		return filepath.VolumeName(dir) + name
	}
	return dir + separator + name
}

// place is where a path leads.
type place struct {
	path   string
	via    []string // the path as it read at each link on the way
	exists bool
	folder bool
	unsure bool // it leads elsewhere for the agent than for this process, or nowhere
}

// resolve follows an absolute path as the system will, also through links to what does not exist yet.
// With keepLast, a link at the end is the place itself.
func (s *Subject) resolve(path string, keepLast bool) place {
	if len(path) > maxPath || strings.ContainsRune(path, 0) {
		return place{path: filepath.Clean(path), unsure: true}
	}
	p := place{exists: true, folder: true}
	var rest string
	p.path, rest = s.splitStart(path)
	for rest != "" {
		element, after, more := strings.Cut(rest, separator)
		rest = after
		parent := p.path
		p.path = filepath.Join(parent, element)
		if element == "" || element == "." || element == ".." {
			continue
		}
		if dependsOnProcess(parent, element) {
			p.path = filepath.Join(p.path, rest)
			p.unsure = true
			return p
		}
		target := s.inspect(&p)
		if target == "" || (keepLast && !more) {
			continue
		}
		p.via = append(p.via, filepath.Join(p.path, rest))
		if len(p.via) > maxLinks {
			p.unsure = true
			return p
		}
		if more {
			target += separator + rest
		}
		p.path, rest = s.splitStart(absolute(parent, target))
	}
	if runtime.GOOS == "windows" {
		p.path = longName(p.path)
	}
	return p
}

// splitStart splits an absolute path after a start that is known to hold no link: the session's tree, or the root.
func (s *Subject) splitStart(path string) (start, rest string) {
	start = filepath.VolumeName(path) + separator
	if s.Tree != "" && (path == s.Tree || strings.HasPrefix(path, s.Tree+separator)) {
		start = s.Tree
	}
	return start, path[min(len(start), len(path)):]
}

// dependsOnProcess reports whether a name in parent leads somewhere else for the agent than for Meltemi.
func dependsOnProcess(parent, name string) bool {
	if parent == "/proc" {
		return strings.HasSuffix(name, "self") || name[0] <= '9'
	}
	return parent == "/dev" && name == "fd"
}

// inspect records in p what is at its path. If that is a link, it returns where the link points.
func (s *Subject) inspect(p *place) (target string) {
	if s.imaginary && within(s.Tree, p.path) {
		p.exists = false
		p.folder = false
		return ""
	}
	if p.path == s.Stored {
		return s.Tree
	}
	located := s.Locate(p.path)
	info, err := os.Lstat(located)
	p.exists = err == nil
	p.folder = p.exists && info.IsDir()
	if !p.exists || info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
		return ""
	}
	target, _ = os.Readlink(located) // on Windows, a reparse point need not be a link
	return target
}

// longName spells out names such as GIT~1, as far as the path exists.
func longName(path string) string {
	if long, err := filepath.EvalSymlinks(path); err == nil {
		return long
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(longName(parent), filepath.Base(path))
	}
	return path
}

// fileAction is the action of reading or editing a place.
func fileAction(kind dialect.Kind, p place) Action {
	a := Action{Kind: kind, Path: p.path, names: []string{fold(p.path)}}
	for _, name := range p.via {
		a.names = append(a.names, fold(name))
	}
	if p.unsure {
		a.Opaque = true
		a.doubt = "where the path leads cannot be told from here"
	}
	return a
}

// isStream reports whether name is no file, but nothing or a standard stream.
func isStream(name string) bool {
	return slices.Contains([]string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}, name)
}
