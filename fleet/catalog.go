// Package fleet turns the name of an agent into the argv and environment that launch it.
package fleet

import (
	"slices"
	"sync"
)

// Level says how closely Meltemi can drive an agent.
type Level int

// The levels of integration.
const (
	LevelNative    Level = 1 // the CLI speaks ACP
	LevelAdapter   Level = 2 // an adapter pilots it
	LevelHeadless  Level = 3 // it runs once for each prompt, and asks nothing
	LevelArtifacts Level = 4 // nothing is started: it reads AGENTS.md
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
	ID    string
	Alias string
	Name  string
	Level Level
	// Command is the agent's own program with its arguments. In a headless one, {prompt}, {model}
	// and {effort} are filled in; an argument that names a lever nobody set is left out.
	Command    []string
	Builtin    string   // the adapter in this binary that is launched, and runs Command
	Candidates []string // where its installer puts the program, under ~/
	// State lists the folders that it must be able to write to, its login's first. With nil they are not known.
	State    []string
	Home     Home
	Package  string // on npm, if it is there
	Install  string
	Login    string // the command that signs it in
	Legal    string
	Measured string // the version that the real-agent tests run; empty if they do not
	// Levers are those of "model" and "effort" that it takes at launch. With none, they go through its options.
	Levers   []string
	Models   []string // the arguments that make its program list models
	Context  Context
	Config   Channel
	Gate     Gate
	Provider Routing
	Skills   Skills
	Quirks   Quirks

	Source    Source
	Overrides bool // a custom entry that has the id of one in the catalog

	pilots   string            // the CLI behind a third-party adapter
	env      map[string]string // may hold ${VAR}
	download *download
	// runnerWords counts the words of Command that come before the one which names the agent.
	runnerWords int
}

// Context is how an agent is given a login of its own.
type Context struct {
	Variable string   // names the folder that holds the login
	Default  string   // that folder when Variable is unset
	Keys     []string // variables that would stand in for the login
}

// Skills says where an agent finds skills. Agent.Expand resolves the paths in Global and Builtin.
type Skills struct {
	Global  []string
	Project []string // relative to the project
	Builtin []string
	Shared  bool   // it also reads .agents/skills, at home and in the project
	Nested  bool   // it looks in subfolders
	Plugins string // the format of its plugins: "claude" or "codex"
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

// Catalog returns the agents that Meltemi knows. The caller must not change them.
var Catalog = sync.OnceValue(func() []Entry {
	entries := []Entry{
		claudeCodeEntry(), codexEntry(), geminiEntry(), openCodeEntry(), copilotEntry(), qwenEntry(), droidEntry(),
		clineEntry(), piEntry(), cursorEntry(), kiroEntry(), kiloEntry(), auggieEntry(), aiderEntry(),
		antigravityEntry(), demoEntry(),
	}
	for i := range entries {
		entries[i].Source = SourceCatalog
	}
	return entries
})

// listed finds an entry of the catalog by its id or alias.
func listed(name string) (Entry, bool) {
	for _, e := range Catalog() {
		if name == e.ID || name == e.Alias {
			return e, true
		}
	}
	return Entry{}, false
}

// ProjectSettings lists the files and folders in which a project configures any agent of the
// catalog, sorted, with forward slashes.
func ProjectSettings() []string {
	return gather(func(g Gate) []string { return g.Settings })
}

// GuardedSettings is ProjectSettings with all else through which an edit could change what an agent may do.
func GuardedSettings() []string {
	return gather(func(g Gate) []string { return slices.Concat(g.Settings, g.Guarded) })
}

func gather(of func(Gate) []string) (paths []string) {
	for _, e := range Catalog() {
		paths = append(paths, of(e.Gate)...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
