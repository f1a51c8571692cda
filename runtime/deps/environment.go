package deps

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"meltemi/internal/fspath"
)

// pathVariables hold a path, or a list of them, by which a program finds code.
var pathVariables = []string{"PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"}

// Environment returns env for a check or command that runs in tree, so that it uses the tree's code and
// not the project's. It runs no program, and leaves env itself unchanged.
func Environment(env []string, project, tree string) []string {
	result := variables(slices.Clone(env))
	if fspath.Same(project, tree) {
		return result
	}
	places := treePlaces{project: fspath.Canonical(project), tree: tree, realTree: fspath.Canonical(tree)}
	for _, name := range pathVariables {
		before := filepath.SplitList(result.get(name))
		after := make([]string, len(before))
		for i, entry := range before {
			after[i], _ = places.equivalent(entry)
		}
		if !slices.Equal(before, after) {
			result = result.withList(name, after)
		}
	}

	// PYTHONPATH comes before every installed package, and so before an editable install of the project.
	var first []string
	for _, installed := range editableFolders(result) {
		inTree, isMoved := places.equivalent(installed)
		if isMoved && !slices.Contains(first, inTree) {
			first = append(first, inTree)
		}
	}
	if len(first) == 0 {
		return result
	}
	rest := filepath.SplitList(result.get("PYTHONPATH"))
	rest = slices.DeleteFunc(rest, func(entry string) bool { return slices.Contains(first, entry) })
	return result.withList("PYTHONPATH", append(first, rest...))
}

// treePlaces finds the tree's equivalents of paths in the project.
type treePlaces struct {
	project  string // canonical
	tree     string
	realTree string // canonical
}

// equivalent returns the same place in the tree if name is in the project and that place exists, and else name.
func (p treePlaces) equivalent(name string) (string, bool) {
	if !filepath.IsAbs(name) {
		return name, false
	}
	// Links are followed only as far as the project: below it, .venv may be a link that was copied by content.
	top := fspath.Nearest(filepath.Clean(name), func(dir string) bool { return fspath.Same(dir, p.project) })
	realName := fspath.Canonical(name)
	inTree, isMoved := moved([]move{{p.project, p.tree}}, realName)
	if top != "" {
		inTree, isMoved = moved([]move{{top, p.tree}}, name)
	}
	if !isMoved || fspath.IsWithin(p.realTree, realName) || !fspath.Exists(inTree) {
		return name, false
	}
	return inTree, true
}

// variables is an environment, as NAME=value. Of two with one name, the last counts.
type variables []string

func (v variables) get(name string) string {
	for _, variable := range slices.Backward(v) {
		if isNamed(variable, name) {
			_, value, _ := strings.Cut(variable, "=")
			return value
		}
	}
	return ""
}

func (v variables) withList(name string, list []string) variables {
	variable := name + "=" + strings.Join(list, string(filepath.ListSeparator))
	for i := range slices.Backward(v) {
		if isNamed(v[i], name) {
			v[i] = variable
			return v
		}
	}
	return append(v, variable)
}

func isNamed(variable, name string) bool {
	actual, _, _ := strings.Cut(variable, "=")
	if runtime.GOOS == "windows" {
		return strings.EqualFold(actual, name)
	}
	return actual == name
}
