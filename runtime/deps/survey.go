// Package deps gives a session's tree its own copies of the project's ignored dependency folders,
// such as node_modules, so that tests run there at once and nothing done there reaches the user's files.
//
// Survey measures the folders, and Found.Copy brings a tree in line with them. Environment and Outside
// deal with what a copy cannot mend: variables and manifests that lead out of the tree.
package deps

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/internal/parallel"
)

// Found is what Survey saw of a project. It may be copied to several trees, also at the same time.
type Found struct {
	project string
	ignored map[string]bool // all the ignored entries, without a trailing slash
	folders []folder        // smallest first, and the hooks last
}

// A folder is copied, kept or left out as a whole. For a few kinds it is a single file.
type folder struct {
	path     string   // from the project, with slashes
	source   string   // where its content is, with links followed
	entries  []string // its ignored parts, from path; "." if all of it is ignored
	isOutput bool
	isHooks  bool
	contents contents
}

// Survey finds and measures the dependency folders among a project's ignored paths.
//
// ignored is what `git status --ignored=matching -uall` lists. hooks is core.hooksPath relative to the
// project, or "": the ignored files below it are always taken.
func Survey(ctx context.Context, project string, ignored []string, hooks string) (Found, error) {
	project, err := filepath.Abs(project)
	if err != nil {
		return Found{}, err
	}
	found := Found{project: project, ignored: make(map[string]bool, len(ignored))}
	for _, entry := range ignored {
		found.ignored[path.Clean(entry)] = true
	}
	found.folders = found.group(path.Clean(filepath.ToSlash(hooks)))

	err = parallel.Each(len(found.folders), runtime.GOMAXPROCS(0), func(i int) error {
		return found.folders[i].measure(ctx, absurdBytes)
	})
	if err != nil {
		return Found{}, err
	}
	slices.SortFunc(found.folders, inCopyOrder)
	return found, nil
}

// inCopyOrder puts the hooks last, because they may lie inside another folder and so come with it.
func inCopyOrder(a, b folder) int {
	switch {
	case a.isHooks == b.isHooks:
		return cmp.Or(cmp.Compare(a.contents.bytes, b.contents.bytes), cmp.Compare(a.path, b.path))
	case a.isHooks:
		return 1
	default:
		return -1
	}
}

// group sorts the ignored entries into the folders that they belong to, and drops the rest.
func (f Found) group(hooks string) []folder {
	hasHooks := hooks != "." && filepath.IsLocal(hooks)
	hooksFolder := folder{path: hooks, isHooks: true}
	byPath := map[string]folder{}
	kinds := recognizer{project: f.project, known: map[string]*kind{}}
	for entry := range f.ignored {
		if !filepath.IsLocal(entry) {
			continue
		}
		if part, isHook := below(hooks, entry); hasHooks && isHook {
			hooksFolder.entries = append(hooksFolder.entries, part)
			continue
		}
		if _, holdsHooks := below(entry, hooks); hasHooks && holdsHooks {
			hooksFolder.entries = []string{"."}
		}
		root, kind := kinds.outermost(entry)
		if kind == nil {
			continue
		}
		part, _ := below(root, entry)
		byPath[root] = folder{path: root, isOutput: kind.isOutput, entries: append(byPath[root].entries, part)}
	}

	candidates := []folder{hooksFolder}
	for _, candidate := range byPath {
		candidates = append(candidates, candidate)
	}
	return f.withSources(candidates)
}

// withSources finds where each folder's content is, and drops those that have none.
func (f Found) withSources(candidates []folder) []folder {
	realProject := fspath.Canonical(f.project)
	var folders []folder
	for _, candidate := range candidates {
		if len(candidate.entries) == 0 {
			continue
		}
		candidate.source = fspath.Canonical(join(realProject, candidate.path))
		linksToWholeProject := fspath.IsWithin(candidate.source, realProject)
		if linksToWholeProject || !fspath.Exists(candidate.source) {
			continue
		}
		slices.Sort(candidate.entries)
		folders = append(folders, candidate)
	}
	return folders
}

// below returns name as seen from root, if it is root or lies under it. Both are clean, with slashes.
func below(root, name string) (string, bool) {
	if name == root {
		return ".", true
	}
	return strings.CutPrefix(name, root+"/")
}

// join adds a path with slashes to a path of this system.
func join(base, name string) string {
	return filepath.Join(base, filepath.FromSlash(name))
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// Files counts what was found.
func (f Found) Files() (count int) {
	for _, folder := range f.folders {
		count += int(folder.contents.items)
	}
	return count
}

// Digest changes when anything that was found does.
func (f Found) Digest() string {
	sum := sha256.New()
	for _, folder := range f.folders {
		fmt.Fprintf(sum, "%q %s\n", folder.path, folder.contents.digest)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
