package skills

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
)

// Plugin is one installation of a plugin, with what it brings.
type Plugin struct {
	ID          string   `json:"id"` // NAME@MARKETPLACE
	Agent       string   `json:"agent"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Scope       string   `json:"scope"`            // user, project, local or managed
	Project     string   `json:"project,omitzero"` // for the project and local scopes
	Enabled     bool     `json:"enabled"`
	Path        string   `json:"path"`
	Skills      []string `json:"skills"`
	MCPServers  []string `json:"mcp_servers"`
	Apps        []string `json:"apps"`
	Commands    []string `json:"commands"`
	Subagents   []string `json:"subagents"`
	Hooks       []string `json:"hooks"` // the events that it hooks

	skillFolders []string
	uninstall    []string
}

// UninstallArgs are the arguments with which the agent's own CLI removes p, when run in p.Project if it has one.
func (p Plugin) UninstallArgs() []string { return p.uninstall }

// Same reports whether other is this installation.
func (p Plugin) Same(other Plugin) bool {
	return p.ID == other.ID && p.Agent == other.Agent && p.Scope == other.Scope && p.Project == other.Project
}

func installed(source Source) (plugins []Plugin, err error) {
	switch source.Plugins {
	case "claude":
		plugins, err = claudePlugins(source.Home)
	case "codex":
		plugins, err = codexPlugins(source.Home)
	}
	for i := range plugins {
		plugins[i].Agent = source.Agent
	}
	slices.SortStableFunc(plugins, func(a, b Plugin) int { return cmp.Compare(a.ID, b.ID) })
	return plugins, err
}

// FindPlugin returns the one installation that name means, with or without its marketplace. scope
// may be empty. What was installed for a project other than this one is never meant.
func (i Inventory) FindPlugin(name, scope, project string) (Plugin, error) {
	var found []Plugin
	var ids, described []string
	var elsewhere string
	for _, p := range i.Plugins {
		short, _, _ := strings.Cut(p.ID, "@")
		ids = append(ids, p.ID, short)
		switch {
		case (name != p.ID && name != short) || (scope != "" && scope != p.Scope):
		case p.Project != "" && !within(resolve(project), resolve(p.Project)):
			elsewhere = p.Project
		default:
			found = append(found, p)
			described = append(described, "\n  "+p.ID+" --agent "+p.Agent+" --scope "+p.Scope)
		}
	}
	const list = "`meltemi plugins` lists them"
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Plugin{}, fault.Usage.Errorf("%s is installed %d times:%s",
			name, len(found), strings.Join(described, "")).
			Try("name one of them in full")
	case elsewhere != "":
		return Plugin{}, fault.NotFound.Errorf("%s is installed for another project", name).
			Try("run this in %s", elsewhere)
	case slices.Contains(ids, name):
		return Plugin{}, fault.NotFound.Errorf("%s is not installed in the %s scope", name, scope).Try(list)
	}
	return Plugin{}, fault.NotFound.Errorf("there is no plugin %q", name).Try("%s", nearest(name, ids, list))
}

// bundle is a plugin's folder. What cannot be read in it, the agent cannot load either, so it is left out.
type bundle struct {
	root     string
	manifest gjson.Result
}

// open describes p from the first of manifests that its folder has.
func (p *Plugin) open(manifests ...string) bundle {
	b := bundle{root: p.Path}
	for _, dir := range manifests {
		if !b.manifest.Exists() {
			b.manifest = b.json(filepath.Join(dir, "plugin.json"))
		}
	}
	p.Version = cmp.Or(b.manifest.Get("version").Str, p.Version)
	p.Description = oneLine(b.manifest.Get("description").Str)
	p.skillFolders = b.paths("skills", "skills")
	p.MCPServers = b.keys("mcpServers", ".mcp.json")
	p.Hooks = b.keys("hooks", "hooks/hooks.json")
	return b
}

// path resolves a name from the manifest. One that leaves the plugin gives nothing.
func (b bundle) path(name string) string {
	name = filepath.FromSlash(name)
	if b.root == "" || !filepath.IsLocal(name) {
		return ""
	}
	return filepath.Join(b.root, name)
}

func (b bundle) json(name string) gjson.Result {
	value, _ := readJSON(b.path(name))
	return value
}

// paths returns the usual place of a component, and those that the manifest's field adds.
func (b bundle) paths(field, usual string) []string {
	paths := []string{b.path(usual)}
	for _, entry := range b.manifest.Get(field).Array() {
		paths = append(paths, b.path(entry.Str))
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// keys names the entries of a component that is a JSON object, in files or in the manifest itself.
func (b bundle) keys(field, usual string) (names []string) {
	objects := b.manifest.Get(field).Array()
	for _, path := range b.paths(field, usual) {
		object, _ := readJSON(path)
		objects = append(objects, object)
	}
	for _, object := range objects {
		if wrapped := object.Get(field); wrapped.IsObject() {
			object = wrapped
		}
		for name := range object.Map() {
			names = append(names, name)
		}
	}
	return distinct(names)
}

// documents names the entries of a component that is Markdown files.
func (b bundle) documents(field string) (names []string) {
	for _, path := range b.paths(field, field) {
		_ = filepath.WalkDir(path, func(path string, _ os.DirEntry, err error) error {
			if name, is := strings.CutSuffix(filepath.Base(path), ".md"); is && err == nil {
				names = append(names, name)
			}
			return nil
		})
	}
	return distinct(names)
}

// readJSON reads a file that need not exist.
func readJSON(path string) (gjson.Result, error) {
	text, err := readIfThere(path)
	if text != "" && !gjson.Valid(text) {
		return gjson.Result{}, unreadable(path, "it is not valid JSON")
	}
	return gjson.Parse(text), err
}

func unreadable(path, why string) error {
	return fault.Failed.Errorf("%s cannot be read, so its plugins are left out: %s", path, why).
		Try("repair it, or let the agent write it again")
}
