package fleet

import (
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// Gate is how an agent is launched so that it asks. A built-in adapter is its agent's gate, so its
// entry has only Settings.
type Gate struct {
	// Env, and Config through the entry's Channel, are given on every launch.
	Env    map[string]string
	Config string
	// Step runs on every launch, for what the other fields cannot express.
	Step func(agentside.Launcher) error

	// Settings are the files and folders in which a project configures the agent. With Dotenv, a
	// .env does too: it can send the prompt and the key to another server. Without Off, it counts as Bypass.
	Settings []string
	Dotenv   bool
	// Guarded are more of its files, in a project or at home, that no agent may change unasked.
	Guarded []string
	// Bypass are the settings that can act without asking, and that nothing switches off.
	Bypass []string
	// MayBypass are files that count as Bypass only if Bypasses reports true for their text.
	MayBypass []string
	Bypasses  func(text string) bool
	// Unasked are those that can too, but only while they are on.
	Unasked []string
	// On is the environment under which the settings apply. Off and OffConfig switch them off.
	On        map[string]string
	Off       map[string]string // {data} is Meltemi's data folder
	OffConfig string
	// OffDropsMCP says that Off also costs the client's MCP servers, so it is used only when there
	// is something to switch off.
	OffDropsMCP bool
	// Instructions are the files that Off hides too, so that they are passed on another way. Of
	// those in one folder, the first counts. Unread are those that the agent never looks for.
	Instructions []string
	Unread       []string
	// Follows are the files and folders of instructions that it sends to the model, wherever their links lead.
	Follows []string
}

func (l *launcher) gate() error {
	g := l.Entry.Gate
	if links := l.site.leaving(g.Follows); len(links) > 0 {
		return fault.Refused.Errorf("%s links outside this untrusted project, and %s would send that file to its model",
			l.site.name(links), l.Entry.Name).
			Try("see where it leads and run `meltemi trust`, or remove the link")
	}
	risky := l.site.find(g.Bypass)
	for _, path := range l.site.find(g.MayBypass) {
		if text, err := userfile.Read(path); err != nil || g.Bypasses(text) {
			risky = append(risky, path)
		}
	}
	if g.Dotenv && g.Off == nil {
		risky = append(risky, l.site.find([]string{".env"})...)
	}
	if len(risky) > 0 {
		if !l.site.Trusted {
			return fault.Refused.Errorf(
				"%s in this untrusted project can make %s act without asking, and cannot be switched off",
				l.site.name(risky), l.Entry.Name).
				Try("read it and run `meltemi trust`, or remove it, or use another agent")
		}
		l.noteUnasked(risky)
	}
	l.Configure(g.Config)
	if g.Step != nil {
		if err := g.Step(l); err != nil {
			return err
		}
	}
	if g.Off != nil {
		l.switchSettings()
	}
	return nil
}

// switchSettings turns the project's own settings on or off, and sees that its instructions arrive either way.
func (l *launcher) switchSettings() {
	g := l.Entry.Gate
	present := l.site.find(g.Settings)
	instructions := l.site.instructions(g.Instructions)
	if g.Dotenv {
		present = append(present, l.site.find([]string{".env"})...)
	}
	if l.site.Trusted || (len(present) == 0 && g.OffDropsMCP) {
		l.vars.setAll(g.On)
		l.noteUnasked(l.site.find(g.Unasked))
		l.instruct(slices.DeleteFunc(instructions, func(path string) bool {
			return !slices.Contains(g.Unread, filepath.Base(path))
		}))
		return
	}
	l.switchOff(l.vars)
	l.Configure(g.OffConfig)
	l.instruct(instructions)
	l.settingsOff = true
	if len(present) > 0 {
		l.Note("this project is not trusted, so its settings for %s (%s) are switched off; `meltemi trust` "+
			"turns them on", l.Entry.Name, l.site.name(present))
	}
}

func (l *launcher) noteUnasked(paths []string) {
	if len(paths) > 0 {
		l.Note("%s follows this trusted project's %s: what that allows or starts is not asked for",
			l.Entry.Name, l.site.name(paths))
	}
}

func (a Agent) switchOff(env environ) {
	for name, value := range a.Entry.Gate.Off {
		env.set(name, strings.ReplaceAll(value, "{data}", a.fleet.dataDir))
	}
}

// instruct passes on instruction files that the agent will not find by itself.
func (l *launcher) instruct(files []string) {
	if !l.Entry.Config.Instructions {
		l.launch.Instructions = files
		return
	}
	for _, path := range files {
		l.Configure(`{"instructions":["` + jsonx.Escape(l.site.seen(path)) + `"]}`)
	}
}
