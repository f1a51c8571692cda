package deps

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"meltemi/internal/fspath"
)

// largestInspected is the size in bytes up to which a file is read for paths or keys.
const largestInspected = 2 << 20

// Installers write absolute paths into the files in scriptFolders, and into those that match pathFiles.
var (
	scriptFolders = []string{"bin", "Scripts", ".bin"}
	pathFiles     = []string{
		"pyvenv.cfg", "*.pth", "*.egg-link", "__editable__*.py", "_editable_impl_*.py", "direct_url.json",
		".modules.yaml", ".pnpm-workspace-state*.json",
	}
)

func mayNameProject(name string, size int64) bool {
	matches := func(pattern string) bool { return matchesBase(pattern, name) }
	isScript := slices.Contains(scriptFolders, path.Base(path.Dir(name)))
	return size <= largestInspected && (isScript || slices.ContainsFunc(pathFiles, matches))
}

// isCompiledFinder reports whether name is the bytecode of an editable install's finder, which holds the
// old path. Python would go on using it wherever the rewritten source has the same size and time.
func isCompiledFinder(name string) bool {
	return strings.HasSuffix(name, ".pyc") && matchesBase("_*editable_*", name)
}

func matchesBase(pattern, name string) bool {
	matched, _ := path.Match(pattern, path.Base(name)) // the patterns are constants, and valid
	return matched
}

// A move says that what the user has at from, the session has at to.
type move struct{ from, to string }

// A relocation turns the paths in one folder's links and scripts into paths in the tree.
type relocation struct {
	folder    folder
	tree      string
	copyRoot  string // the folder's place in the tree
	moves     []move // the most specific first
	spellings []move // the moves in each form that a text may have them
}

func newRelocation(project, tree string, f folder) relocation {
	r := relocation{folder: f, tree: tree, copyRoot: join(tree, f.path)}
	r.moves = []move{{f.source, r.copyRoot}, {fspath.Canonical(project), tree}, {project, tree}}
	doubleBackslashes := func(name string) string { return strings.ReplaceAll(name, `\`, `\\`) }
	withQuotesAs := func(quote string) func(string) string {
		return func(name string) string { return strings.ReplaceAll(name, "'", quote) }
	}
	spellings := []func(string) string{
		filepath.Clean, filepath.ToSlash, doubleBackslashes, fspath.URL,
		withQuotesAs(`'"'"'`), withQuotesAs(`'\''`), withQuotesAs(`\'`), // in shell scripts, and in Python's
	}
	for _, each := range r.moves {
		for _, spell := range spellings {
			spelled := move{spell(each.from), spell(each.to)}
			if !slices.Contains(r.spellings, spelled) {
				r.spellings = append(r.spellings, spelled)
			}
		}
	}
	slices.SortStableFunc(r.spellings, func(a, b move) int { return cmp.Compare(len(b.from), len(a.from)) })
	return r
}

// moved returns the place in the tree of one of the user's paths, if it has one.
func moved(moves []move, name string) (string, bool) {
	for _, each := range moves {
		if rest, err := filepath.Rel(each.from, name); err == nil && filepath.IsLocal(rest) {
			return filepath.Join(each.to, rest), true
		}
	}
	return "", false
}

// linkDestination returns where the copy of a link should lead: by a relative path to the tree's
// equivalent if there is one, and otherwise by an absolute path to where the original leads.
func (r relocation) linkDestination(name string) (string, bool) {
	original := join(r.folder.source, name)
	destination, err := os.Readlink(original)
	if err != nil {
		return "", false
	}
	if !filepath.IsAbs(destination) {
		destination = filepath.Join(filepath.Dir(original), destination)
	}
	inTree, isMoved := moved(r.moves, destination)
	if !isMoved {
		// It may come back into the project through another link, as those of `npm link` do.
		inTree, isMoved = moved(r.moves, fspath.Canonical(destination))
	}
	if !isMoved {
		return destination, true
	}
	relative, err := filepath.Rel(filepath.Dir(join(r.copyRoot, name)), inTree)
	return relative, err == nil
}

// rewrite returns a text with the tree's paths for the project's. Binary content comes back unchanged.
func (r relocation) rewrite(content []byte) []byte {
	isNamed := func(m move) bool { return bytes.Contains(content, []byte(m.from)) }
	if bytes.IndexByte(content, 0) >= 0 || !slices.ContainsFunc(r.spellings, isNamed) {
		return content
	}
	text := string(content)
	var result []byte
	for at := 0; at < len(text); {
		i := slices.IndexFunc(r.spellings, func(m move) bool { return isWholePathAt(text, at, m.from) })
		if i < 0 {
			result = append(result, text[at])
			at++
			continue
		}
		result = append(result, r.spellings[i].to...)
		at += len(r.spellings[i].from)
	}
	return result
}

// isWholePathAt reports whether text has the path name at that offset. /src/app and /app-old do not have /app.
func isWholePathAt(text string, at int, name string) bool {
	rest, isThere := strings.CutPrefix(text[at:], name)
	if !isThere {
		return false
	}
	startsEarlier := at > 0 && isNameByte(text[at-1])
	goesOn := rest != "" && isNameByte(rest[0])
	return !startsEarlier && !goesOn
}

func isNameByte(b byte) bool {
	const nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+@~"
	return b >= utf8.RuneSelf || strings.IndexByte(nameBytes, b) >= 0
}

// rewriteAgain makes the rewritten files of a kept copy anew from their originals, for a renamed tree.
func (r relocation) rewriteAgain(names []string) error {
	for _, name := range names {
		if err := r.rewriteFile(name); err != nil {
			return err
		}
		if strings.HasSuffix(name, ".py") {
			if err := r.removeCompiledFinders(path.Dir(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r relocation) rewriteFile(name string) error {
	target := join(r.copyRoot, name)
	before, exists := readItem(target)
	if !exists || !before.mode.IsRegular() || !isInTree(r.tree, path.Join(r.folder.path, name)) {
		return fs.ErrNotExist
	}
	content, err := os.ReadFile(join(r.folder.source, name))
	if err != nil {
		return err
	}
	if err := os.Chmod(target, 0o600); err != nil {
		return err
	}
	err = os.WriteFile(target, r.rewrite(content), 0o600)
	return errors.Join(err, setModeAndTime(target, before))
}

// removeCompiledFinders removes the bytecode that Python wrote while the tree had its old name.
func (r relocation) removeCompiledFinders(dir string) error {
	cache := path.Join(r.folder.path, dir, "__pycache__")
	if !isRealFolder(r.tree, cache) {
		return nil
	}
	for _, each := range readFolder(join(r.tree, cache)) {
		if !isCompiledFinder(each.name) {
			continue
		}
		if err := os.Remove(join(r.tree, path.Join(cache, each.name))); err != nil {
			return err
		}
	}
	return nil
}
