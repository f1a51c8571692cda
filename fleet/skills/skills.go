// Package skills finds the skills and plugins that agents load. It only reads their files, so it
// works whether or not an agent is installed.
package skills

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/userfile"
)

const (
	skillFile = "SKILL.md"
	// nestedDepth is how far below a skills folder the agents that search subfolders are followed.
	nestedDepth = 6
)

// Scope says whose a copy is.
type Scope string

// The scopes.
const (
	Project    Scope = "project"
	Global     Scope = "global"
	Shared     Scope = "shared"
	FromPlugin Scope = "plugin"
	Builtin    Scope = "builtin"
)

// Protected reports whether copies in this scope belong to a program rather than to the user.
func (s Scope) Protected() bool { return s == FromPlugin || s == Builtin }

// Folder is a place where an agent looks for skills.
type Folder struct {
	Path  string
	Scope Scope
}

// Source is where one agent, or one account of it, keeps skills and plugins.
type Source struct {
	Agent   string
	Folders []Folder
	Nested  bool   // it also searches subfolders
	Plugins string // the layout of its plugins: "claude", "codex" or none
	Home    string // its own folder, which holds them
}

// Skill is every copy that goes by one name.
type Skill struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Agents      []string `json:"agents"`
	Copies      []Copy   `json:"copies"`
}

// Copy is one folder that holds a skill, or one link to such a folder.
type Copy struct {
	Path        string   `json:"path"`
	LinksTo     string   `json:"links_to,omitzero"`
	Scope       Scope    `json:"scope"`
	Plugin      string   `json:"plugin,omitzero"`
	Protected   bool     `json:"protected"`
	Agents      []string `json:"agents"` // those that load it; none, if its plugin is disabled
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Problem     string   `json:"problem,omitzero"` // why its SKILL.md could not be read
}

// Inventory is what was found.
type Inventory struct {
	Skills  []Skill
	Plugins []Plugin
	// Problems are the files that could not be read. What they describe is missing above.
	Problems []error

	// What every agent has, even after Of: deleting a copy concerns them all.
	allCopies  []Copy
	allPlugins []Plugin
}

// Scan looks through sources. A project's plugins count if project is its root, or above them.
func Scan(sources []Source, project string) Inventory {
	s := scan{copies: map[string]*Copy{}}
	for _, source := range sources {
		for _, folder := range source.Folders {
			s.folder(folder.Path, source.Nested, Copy{Scope: folder.Scope, Agents: []string{source.Agent}})
		}
		plugins, err := installed(source)
		if err != nil {
			s.Problems = append(s.Problems, err)
		}
		for _, plugin := range plugins {
			s.plugin(plugin, project)
		}
	}
	for _, c := range s.copies {
		s.allCopies = append(s.allCopies, *c)
	}
	slices.SortFunc(s.allCopies, func(a, b Copy) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(rank(a.Scope), rank(b.Scope)),
			cmp.Compare(a.Path, b.Path))
	})
	s.Skills = group(s.allCopies)
	s.allPlugins = s.Plugins
	return s.Inventory
}

type scan struct {
	Inventory
	copies map[string]*Copy // by path
}

func (s *scan) plugin(p Plugin, project string) {
	kind := Copy{Scope: FromPlugin, Plugin: p.ID}
	if p.Enabled {
		kind.Agents = []string{p.Agent}
	}
	into := s
	if p.Project != "" && !within(resolve(project), resolve(p.Project)) {
		into = &scan{copies: map[string]*Copy{}} // another project's skills are not offered here
	}
	for _, folder := range p.skillFolders {
		if isSkill(folder) {
			p.Skills = append(p.Skills, into.add(folder, kind))
		} else {
			p.Skills = append(p.Skills, into.folder(folder, false, kind)...)
		}
	}
	p.Skills = distinct(p.Skills)
	s.Plugins = append(s.Plugins, p)
}

// folder adds the skills below path, each as a copy like kind, and returns their names.
func (s *scan) folder(path string, nested bool, kind Copy) (names []string) {
	level := []string{path}
	seen := map[string]bool{}
	deepest := 1
	if nested {
		deepest = nestedDepth
	}
	for depth := 0; len(level) > 0 && depth < deepest; depth++ {
		var below []string
		for _, dir := range level {
			dir = resolve(dir)
			if seen[dir] {
				continue
			}
			seen[dir] = true
			for _, child := range s.subfolders(dir) {
				if isSkill(child) {
					names = append(names, s.add(child, kind))
				} else {
					below = append(below, child)
				}
			}
		}
		level = below
	}
	return names
}

func (s *scan) subfolders(dir string) (paths []string) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !slices.ContainsFunc(s.Problems, func(known error) bool { return known.Error() == err.Error() }) {
		s.Problems = append(s.Problems, err)
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.Type().IsRegular() && !strings.HasPrefix(name, ".") && name != "node_modules" {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func isSkill(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, skillFile))
	return err == nil
}

// add records the copy at path, which several agents may reach by several ways, and returns its name.
func (s *scan) add(path string, kind Copy) string {
	path = Locate(path)
	c := s.copies[path]
	if c == nil {
		c = readCopy(path)
		s.copies[path] = c
	}
	if rank(kind.Scope) > rank(c.Scope) {
		c.Scope = kind.Scope
		c.Plugin = kind.Plugin
		c.Protected = kind.Scope.Protected()
	}
	c.Agents = distinct(append(c.Agents, kind.Agents...))
	return c.Name
}

// rank orders scopes from the nearest to the furthest. A copy reached in two scopes has the further one.
func rank(s Scope) int { return slices.Index([]Scope{Project, Global, Shared, FromPlugin, Builtin}, s) }

func readCopy(path string) *Copy {
	c := &Copy{Path: path}
	if target := resolve(path); target != path {
		c.LinksTo = target
	}
	text, err := userfile.Read(filepath.Join(path, skillFile))
	if err != nil {
		c.Problem = err.Error()
	}
	front, _ := splitFrontMatter(text)
	c.Name = cmp.Or(front.Name, filepath.Base(path))
	c.Description = front.Description
	return c
}

// group gathers copies that are sorted by name.
func group(copies []Copy) (skills []Skill) {
	for _, c := range copies {
		if len(skills) == 0 || skills[len(skills)-1].Name != c.Name {
			skills = append(skills, Skill{Name: c.Name})
		}
		skill := &skills[len(skills)-1]
		skill.Description = cmp.Or(skill.Description, c.Description)
		skill.Agents = distinct(append(skill.Agents, c.Agents...))
		skill.Copies = append(skill.Copies, c)
	}
	return skills
}

// Of narrows the inventory to one agent's plugins, and the copies that it loads.
func (i Inventory) Of(agent string) Inventory {
	i.Skills = group(slices.DeleteFunc(slices.Clone(i.allCopies), func(c Copy) bool {
		return !slices.Contains(c.Agents, agent)
	}))
	i.Plugins = slices.DeleteFunc(slices.Clone(i.allPlugins), func(p Plugin) bool { return p.Agent != agent })
	return i
}

// Find returns the skill called name, or else the skill at path, with only the copy that is there.
func (i Inventory) Find(name, path string) (Skill, error) {
	var names []string
	for _, skill := range i.Skills {
		if skill.Name == name {
			return skill, nil
		}
		names = append(names, skill.Name)
	}
	if filepath.Base(path) == skillFile {
		path = filepath.Dir(path)
	}
	path = Locate(path)
	for _, skill := range i.Skills {
		if at := slices.IndexFunc(skill.Copies, func(c Copy) bool { return c.Path == path }); at >= 0 {
			return group(skill.Copies[at : at+1])[0], nil
		}
	}
	return Skill{}, fault.NotFound.Errorf("there is no skill %q", name).
		Try("%s", nearest(name, names, "`meltemi skills` lists every copy"))
}

func nearest(word string, known []string, otherwise string) string {
	if remedy, found := fault.Nearest(word, known); found {
		return remedy
	}
	return otherwise
}

// Instructions returns the text of the copy's SKILL.md, after its front matter.
func (c Copy) Instructions() string {
	text, _ := userfile.Read(filepath.Join(c.Path, skillFile)) // a failure is in c.Problem
	_, body := splitFrontMatter(text)
	return strings.TrimSpace(body)
}

// Locate follows the links on the way to path, but not path itself: a link to a skill is a copy of its own.
func Locate(path string) string {
	path = filepath.Clean(path)
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func within(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

func distinct(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}

// readIfThere is userfile.Read for a file that need not exist.
func readIfThere(path string) (string, error) {
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text, err
}
