package project

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
	"meltemi/sessions/policy"
)

// LuaFile is a Lua file to run.
type LuaFile struct {
	Path string
	Text string
	// Modules holds the only project code that the file may load, by absolute path, as it was when
	// it was trusted. It is nil for the user's own file, which may load anything.
	Modules map[string]string
}

// Equal reports whether running either file comes to the same.
func (f LuaFile) Equal(other LuaFile) bool {
	return f.Path == other.Path && f.Text == other.Text && maps.Equal(f.Modules, other.Modules)
}

// luaFile returns one of the project's Lua files, which may load only the others.
func (p *Project) luaFile(name string) LuaFile {
	file := LuaFile{Path: p.ownPath(name), Text: p.files[name], Modules: map[string]string{}}
	for module, text := range p.files {
		if filepath.Ext(module) == ".lua" {
			file.Modules[p.ownPath(module)] = text
		}
	}
	return file
}

// LoadLua is Load for a caller that needs only InitFiles. A mistake in the configuration does not make it fail.
func (l Loader) LoadLua(dir string) (*Project, error) {
	p := l.at(dir)
	return p, l.checkTrust(p)
}

// InitFiles returns the init.lua files in force, the user's first.
func (p *Project) InitFiles() ([]LuaFile, error) {
	path := filepath.Join(p.configDir, initFile)
	text, err := userfile.ReadOptional(path)
	files := []LuaFile{{Path: path, Text: text}}
	if p.inForce {
		files = append(files, p.luaFile(initFile))
	}
	return slices.DeleteFunc(files, func(f LuaFile) bool { return f.Text == "" }), err
}

// TestFiles returns the project's own policy tests and the paths of the user's, and names those that wait for trust.
func (p *Project) TestFiles() (own []LuaFile, users, untrusted []string, err error) {
	notTest := func(name string) bool { return !strings.HasSuffix(name, "_test.lua") }
	for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(p.files)), notTest) {
		if p.inForce {
			own = append(own, p.luaFile(name))
		} else {
			untrusted = append(untrusted, projectFolder+"/"+name)
		}
	}
	names, err := fspath.Names(p.configDir)
	slices.Sort(names)
	for _, name := range slices.DeleteFunc(names, notTest) {
		users = append(users, filepath.Join(p.configDir, name))
	}
	return own, users, untrusted, err
}

// UserRules is the path of the user's own permissions.toml.
func (l Loader) UserRules() string { return filepath.Join(l.Paths.Config, permissionsFile) }

// UserFiles lists the files of the config folder that bear on what sessions may do.
func (l Loader) UserFiles() []string {
	return []string{filepath.Join(l.Paths.Config, configFile), l.UserRules(), filepath.Join(l.Paths.Config, initFile)}
}

// Rules reads the user's rules and the project's, with parse. The project's rules that wait for trust are
// returned separately.
func (p *Project) Rules(
	parse func(path, text string) ([]*policy.Rule, error),
) (rules, unused []*policy.Rule, err error) {
	path := filepath.Join(p.configDir, permissionsFile)
	text, err := userfile.ReadOptional(path)
	if err != nil {
		return nil, nil, err
	}
	rules, err = parse(path, text)
	if err != nil {
		return nil, nil, err
	}
	own, err := parse(p.ownPath(permissionsFile), p.files[permissionsFile])
	for _, rule := range own {
		if p.inForce || rule.Effect != policy.Allow {
			rules = append(rules, rule)
		} else {
			unused = append(unused, rule)
		}
	}
	return rules, unused, err
}
