package skills

import (
	"path/filepath"
	"slices"

	"meltemi/fleet"
)

const sharedFolder = ".agents/skills"

// Sources returns where agents look when they work in dir, of the project at root.
func Sources(agents []fleet.Agent, dir, root string) (sources []Source) {
	for _, agent := range agents {
		if Holder(agents, agent) == agent.Name {
			sources = append(sources, sourceOf(agent, dir, root))
		}
	}
	return sources
}

// Holder is the name under which an agent's skills are listed: a profile without a folder of its own has its agent's.
func Holder(agents []fleet.Agent, agent fleet.Agent) string {
	for _, base := range agents {
		if agent.Account != "" && base.Name == agent.Entry.ID && base.ContextDir() == agent.ContextDir() {
			return base.Name
		}
	}
	return agent.Name
}

func sourceOf(agent fleet.Agent, dir, root string) Source {
	known := agent.Entry.Skills
	source := Source{Agent: agent.Name, Nested: known.Nested}
	if home := agent.ContextDir(); filepath.IsAbs(home) {
		source.Plugins = known.Plugins
		source.Home = home
	}
	add := func(scope Scope, paths ...string) {
		for _, path := range paths {
			path = agent.Expand(path)
			if filepath.IsAbs(path) {
				source.Folders = append(source.Folders, Folder{path, scope})
			}
		}
	}
	add(Global, known.Global...)
	add(Builtin, known.Builtin...)
	inProject := known.Project
	if known.Shared {
		add(Shared, "~/"+sharedFolder)
		inProject = append(slices.Clip(inProject), sharedFolder)
	}
	for at := dir; within(root, at); at = filepath.Dir(at) {
		for _, folder := range inProject {
			add(Project, filepath.Join(at, folder))
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	return source
}
