package deps

import (
	"cmp"
	"path"
	"slices"

	"meltemi/internal/fspath"
)

// A kind says how to know one sort of dependency folder.
type kind struct {
	name     string   // "" for any name
	beside   []string // if set, one of these manifests must lie beside it
	holds    string   // if set, this file must lie in it
	isFile   bool
	isOutput bool // a build tool compares its times with those of the sources
}

var kinds = []kind{
	{name: "node_modules"},
	{name: "bower_components"},
	{name: "jspm_packages"},
	{name: ".yarn"},
	{name: ".pnp.cjs", isFile: true},
	{name: ".pnp.js", isFile: true},
	{name: ".pnp.loader.mjs", isFile: true},
	{name: ".pnp.data.json", isFile: true},
	{name: "vendor"},
	{name: "Pods"},
	{name: "Carthage"},
	{name: "target", beside: []string{"Cargo.toml", "pom.xml", "build.sbt"}, isOutput: true},
	{name: "deps", beside: []string{"mix.exs"}},
	{name: "_build", beside: []string{"mix.exs"}, isOutput: true},
	{name: ".build", beside: []string{"Package.swift"}, isOutput: true},
	{holds: "pyvenv.cfg"}, // a Python virtual environment
}

func (k kind) matches(project, name string) bool {
	if k.name != "" && k.name != path.Base(name) {
		return false
	}
	if k.holds != "" {
		return fspath.Exists(join(project, name), k.holds)
	}
	liesBeside := func(manifest string) bool { return fspath.Exists(join(project, path.Dir(name)), manifest) }
	if len(k.beside) > 0 && !slices.ContainsFunc(k.beside, liesBeside) {
		return false
	}
	return isFolder(join(project, name)) != k.isFile
}

// A recognizer remembers its answers, because many ignored entries share their parents.
type recognizer struct {
	project string
	known   map[string]*kind // nil for a path of no kind
}

// outermost returns the first dependency folder on the way to entry, or a nil kind.
func (r recognizer) outermost(entry string) (string, *kind) {
	for end := 1; end <= len(entry); end++ {
		if end < len(entry) && entry[end] != '/' {
			continue
		}
		if found := r.kindOf(entry[:end]); found != nil {
			return entry[:end], found
		}
	}
	return "", nil
}

func (r recognizer) kindOf(name string) *kind {
	found, isKnown := r.known[name]
	if isKnown {
		return found
	}
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.matches(r.project, name) }); i >= 0 {
		found = &kinds[i]
	}
	r.known[name] = found
	return found
}

// AnyIn reports whether a dependency folder of a usual name lies at the top of a project. It reads no folder.
func AnyIn(project string) bool {
	return slices.ContainsFunc(kinds, func(k kind) bool {
		name := cmp.Or(k.name, ".venv")
		return fspath.Exists(project, name) && k.matches(project, name)
	})
}
