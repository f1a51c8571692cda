// Package fleet turns the name of an agent into the argv and environment that launch it.
package fleet

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

//go:embed catalog.toml
var catalogText string

// The levels of integration.
const (
	LevelNative    = 1 // the CLI speaks ACP
	LevelAdapter   = 2 // an adapter pilots it
	LevelHeadless  = 3 // it runs once for each prompt, and asks nothing
	LevelArtifacts = 4 // nothing is started: it reads AGENTS.md
)

// Demo is the id of the scripted agent, which is used only when named.
const Demo = "demo"

// Source says where an agent was declared.
type Source string

// The sources.
const (
	SourceCatalog  Source = "catalog"
	SourceCustom   Source = "custom"
	SourceRegistry Source = "registry"
	SourceProfile  Source = "profile"
)

// Entry is one agent: of the catalog, declared by the user, or imported from the ACP registry.
type Entry struct {
	ID    string `toml:"id"`
	Alias string `toml:"alias"`
	Name  string `toml:"name"`
	Level int    `toml:"level"`
	// Command is the agent's own program with its arguments. In a headless one, {prompt}, {model}
	// and {effort} are filled in; an argument that names a lever nobody set is left out.
	Command    []string `toml:"command"`
	Builtin    string   `toml:"builtin"`    // the adapter in this binary that is launched, and runs Command
	Candidates []string `toml:"candidates"` // where its installer puts the program, under ~/
	State      []string `toml:"state"`      // the folders that a headless agent writes to
	Install    string   `toml:"install"`
	Login      string   `toml:"login"` // the command that signs it in
	Legal      string   `toml:"legal"`
	Measured   string   `toml:"measured"` // the version that the real-agent tests run; empty if they do not
	// Levers are those of "model" and "effort" that it takes at launch. With none, they go through its options.
	Levers   []string `toml:"levers"`
	Models   []string `toml:"models"` // the arguments that make its program list models
	Context  Context  `toml:"context"`
	Config   Channel  `toml:"config"`
	Gate     Gate     `toml:"gate"`
	Provider Routing  `toml:"provider"`
	Skills   Skills   `toml:"skills"`
	Quirks   Quirks   `toml:"quirks"`

	Source    Source `toml:"-"`
	Overrides bool   `toml:"-"` // a custom entry that has the id of one in the catalog

	pilots   string            // the CLI behind a third-party adapter
	env      map[string]string // may hold ${VAR}
	download *download
}

// Context is how an agent is given a login of its own.
type Context struct {
	Variable string   `toml:"variable"` // names the folder that holds the login
	Default  string   `toml:"default"`  // that folder when Variable is unset
	Keys     []string `toml:"keys"`     // variables that would stand in for the login
}

// Skills says where an agent finds skills. Agent.Expand resolves the paths in Global and Builtin.
type Skills struct {
	Global  []string `toml:"global"`
	Project []string `toml:"project"` // relative to the project
	Builtin []string `toml:"builtin"`
	Shared  bool     `toml:"shared"`  // it also reads .agents/skills, at home and in the project
	Nested  bool     `toml:"nested"`  // it looks in subfolders
	Plugins string   `toml:"plugins"` // the format of its plugins: "claude" or "codex"
}

// Quirks are the ways in which an agent departs from the protocol, or fills its gaps.
type Quirks struct {
	// TitleIsCommand says that a shell request carries its command only in the title.
	TitleIsCommand bool `toml:"title-is-command"`
	// Tokens says what the usage in a prompt's answer covers: "turn" (the default), "last-call" or
	// "cumulative"; or "chunks", when it comes for each model call on empty message chunks.
	Tokens string `toml:"tokens"`
	// Cost says how far back the running cost in usage updates reaches: "session", across resumes,
	// or "process". It is empty for an agent that is not known to report cost.
	Cost string `toml:"cost"`
	// DropsMCP says that it accepts MCP servers and never starts them.
	DropsMCP bool `toml:"drops-mcp"`
	// OwnDenial is how the output of a failed call starts when the agent's own rules kept it from running.
	OwnDenial string `toml:"own-denial"`
}

// listing is an entry of the catalog that is decoded only when it is needed: decoding them all
// would take a large part of the time that a session needs to start.
type listing struct {
	id, alias string
	entry     func() Entry
}

var listings = sync.OnceValue(indexCatalog)

func indexCatalog() (all []listing) {
	for _, text := range strings.Split(catalogText, "[[agent]]")[1:] {
		quoted := strings.SplitN(text, `"`, 5)
		all = append(all, listing{quoted[1], quoted[3], sync.OnceValue(func() Entry {
			file := struct {
				Agent Entry `toml:"agent"`
			}{Entry{Source: SourceCatalog}}
			if err := userfile.DecodeTOML("catalog.toml", "[agent]"+text, &file); err != nil {
				panic(err)
			}
			return file.Agent
		})})
	}
	return all
}

// listed finds an entry of the catalog by its id or alias.
func listed(name string) (listing, bool) {
	for _, l := range listings() {
		if name == l.id || name == l.alias {
			return l, true
		}
	}
	return listing{}, false
}

// Catalog returns the embedded entries.
func Catalog() (entries []Entry) {
	for _, l := range listings() {
		entries = append(entries, l.entry())
	}
	return entries
}

// ProjectSettings lists the files and folders in which a project configures any agent of the
// catalog, sorted, with forward slashes. It decodes no entry.
func ProjectSettings() (paths []string) {
	for line := range strings.Lines(catalogText) {
		var more []string
		if list, ok := strings.CutPrefix(line, "settings = "); ok && jsonx.Unmarshal([]byte(list), &more) == nil {
			paths = append(paths, more...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
