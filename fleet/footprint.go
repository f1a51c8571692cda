package fleet

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fspath"
)

// Home says how an agent uses its own files, so that a sandbox can share its login and nothing more. A bare name
// is in the first of the entry's State folders; other paths are as Agent.Expand takes them.
type Home struct {
	// Pinned are the settings, hooks and programs that its later runs obey. A folder's name ends with a slash.
	// One that is missing is made, since the agent could otherwise make it.
	Pinned []string
	// PinnedIfThere are more of them, where an empty one would itself change what the agent does.
	PinnedIfThere []string
	// Blanks has the text of each pinned file that is not right as an empty object, if it is JSON, or as nothing.
	Blanks map[string]string
	// Shadows has, for a pinned file, another that the agent would ignore because of it. While that other is there,
	// no blank is made.
	Shadows map[string]string
	// Afresh are settings and hooks that are copy-on-write, outside its login folder. Each launch gets the user's.
	Afresh []string
	// History are the folders of its conversations, of which each session has its own. Records are globs for
	// files of the same kind, and Env sends those to the session's own folder, {history}.
	History, Records []string
	Env              map[string]string
	// Notes, if set, returns a folder in History that is shared with the user all the same.
	Notes func(login, project string) string
	// Beside are its files elsewhere, which are copy-on-write for it and hidden from other agents.
	Beside []string
	// Settings are the files that may name a variable, a cloud provider or a server. None holds its login.
	Settings []string
	// Keys are the beginnings of the names of its own variables.
	Keys []string
	// Keyring, if set, says that it keeps its login in the keyring when it has none of these files.
	Keyring []string
	// KeyringSetting, if set, must be in its Settings for that to be so.
	KeyringSetting string
}

// Footprint is an account's Home on this machine. Its paths are canonical, but for the last element of a pin.
type Footprint struct {
	Shared  []string // the login folder first
	Pins    []Pin
	History []string
	Records []string
	Notes   string
	Beside  []string
	Afresh  []string
	// Context is the folder that holds the login folder, if the account has one of its own.
	Context string
	// Reads are its skills in other agents' folders.
	Reads []string
	Env   map[string]string
	Wants
}

// Pin is a file or a folder that the agent must not change.
type Pin struct {
	Path     string
	IsFolder bool
	Optional bool   // it is not made if it is missing
	Blank    string // the text of a file that is made
}

// CanBeSandboxed reports whether it is known which folders the agent must be able to write to.
func (e *Entry) CanBeSandboxed() bool { return e.State != nil }

// Footprint resolves the agent's Home, for a session at site.
func (a Agent) Footprint(site Site) Footprint {
	home := a.Entry.Home
	f := Footprint{Shared: a.loginFolders(), Env: home.Env}
	f.Beside = a.resolveAll(home.Beside)
	f.Afresh = a.resolveAll(home.Afresh)
	f.Reads = a.resolveAll(a.Entry.Skills.Global)
	f.Wants = a.wants(site)
	if dir := a.ContextDir(); dir != "" && dir != a.Expand(a.Entry.Context.Default) {
		f.Context = fspath.Canonical(dir)
	}
	if len(f.Shared) == 0 {
		return f
	}
	login := f.Shared[0]
	f.History = a.resolveAll(home.History)
	f.Pins = a.pins(login, f.Context != "")
	for _, glob := range home.Records {
		names, _ := fspath.Names(login)
		for _, name := range names {
			if matches, _ := filepath.Match(glob, name); matches {
				f.Records = append(f.Records, filepath.Join(login, name))
			}
		}
	}
	if home.Notes != nil {
		f.Notes = home.Notes(login, site.Project)
	}
	return f
}

func (a Agent) loginFolders() (folders []string) {
	for _, folder := range a.Entry.State {
		if folder = a.Expand(folder); filepath.IsAbs(folder) {
			folders = append(folders, fspath.Canonical(folder))
		}
	}
	return folders
}

// locate turns a path of Home into an absolute one.
func (a Agent) locate(path string) string {
	if !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "{") && len(a.Entry.State) > 0 {
		path = a.Entry.State[0] + "/" + path
	}
	return a.Expand(path)
}

func (a Agent) resolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		if path = a.locate(path); filepath.IsAbs(path) {
			resolved = append(resolved, fspath.Canonical(path))
		}
	}
	return resolved
}

func (a Agent) pins(login string, hasOwnContext bool) (pins []Pin) {
	home := a.Entry.Home
	for _, name := range home.Pinned {
		pin := home.pin(login, name)
		if other, shadows := home.Shadows[name]; shadows {
			pin.Optional = fspath.Exists(a.locate(other))
		}
		pins = append(pins, pin)
	}
	for _, name := range home.PinnedIfThere {
		pins = append(pins, Pin{Path: filepath.Join(login, name), Optional: true})
	}
	if hasOwnContext { // what is beside the usual login folder is inside an account's
		for _, path := range home.Beside {
			if name, isAtHome := strings.CutPrefix(path, "~/"); isAtHome && filepath.Ext(name) == ".json" {
				pins = append(pins, home.pin(login, name))
			}
		}
	}
	if a.Entry.Level == LevelHeadless || len(home.Pinned) == 0 {
		return pins
	}
	entries, _ := os.ReadDir(login)
	for _, entry := range entries { // a script that its settings may name, as for a status line
		if slices.Contains([]string{".sh", ".py", ".js", ".mjs", ".ts", ".md"}, filepath.Ext(entry.Name())) {
			pins = append(pins, Pin{Path: filepath.Join(login, entry.Name()), Optional: true})
		}
	}
	return pins
}

func (h Home) pin(login, name string) Pin {
	pin := Pin{Path: filepath.Join(login, name), IsFolder: strings.HasSuffix(name, "/"), Blank: h.Blanks[name]}
	if pin.Blank == "" && filepath.Ext(name) == ".json" {
		pin.Blank = "{}\n"
	}
	return pin
}

// Logins lists the files and folders in which any agent or account may keep its login or its conversations.
func (f *Fleet) Logins() []string {
	agents := map[string]Agent{}
	for _, name := range f.Names() {
		if agent, err := f.Lookup(name); err == nil {
			agents[name] = agent
		}
	}
	var paths []string
	for agent := range maps.Values(agents) {
		paths = append(paths, agent.loginFolders()...)
		paths = append(paths, agent.resolveAll(agent.Entry.Home.Beside)...)
		if _, hasOwn := agent.env[agent.Entry.Context.Variable]; hasOwn && len(agent.Entry.State) == 0 {
			paths = append(paths, agent.resolveAll([]string{"{context}"})...)
		}
		for _, folder := range agent.Entry.State { // where it is when no variable moves it
			usual := strings.Replace(folder, "{context}", agent.Entry.Context.Default, 1)
			paths = append(paths, agent.resolveAll([]string{usual})...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// SettingsAndInstructions lists what an agent's adapter may read of the user's checkout, in each folder from its
// top down to the session's.
func SettingsAndInstructions() []string {
	names := gather(func(g Gate) []string { return slices.Concat(g.Settings, g.Instructions) })
	return append(names, "CLAUDE.local.md", "AGENTS.override.md", ".agents/skills")
}
