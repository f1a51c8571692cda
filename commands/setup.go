package commands

import (
	"slices"

	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/fspath"
	"meltemi/runtime/machine"
)

func setupVerb() *Verb {
	return Conversing(Define(Spec{
		Name: "setup", Summary: "Write a commented configuration and a starter policy",
		Help: "On a terminal it asks for what the flags leave out. It keeps any file that exists, installs " +
			"nothing and signs in to nothing.",
		Examples: []string{
			"setup", "setup --non-interactive --agent claude --profile safe",
			"setup --non-interactive --agent codex --profile autonomous --yes",
		},
		Access: Person,
	}, func(c *Call, p setupParams) (machine.SetupReport, error) {
		return c.machine().Setup(p.SetupRequest)
	}, showSetup), setupDialogue)
}

type setupParams struct {
	machine.SetupRequest
	NonInteractive bool `json:"non_interactive,omitzero" help:"ask nothing"`
}

func setupDialogue(c *Call, p setupParams) (bool, error) {
	if p.NonInteractive {
		quiet := *c
		console := *c.Console
		quiet.Console = &console
		console.Terminal = nil
		return true, quiet.Present(c.Verb.Name, p)
	}
	project, err := c.Daemon.Projects.Load(c.Dir)
	if err != nil {
		return true, err
	}
	if fspath.Exists(c.Daemon.Store.Config, "config.toml") { // the answers would have nowhere to go
		_, unnamed := project.Fleet.Lookup(p.Agent)
		if unnamed == nil || p.Agent != "" {
			return false, nil
		}
	}
	if p.Agent != "" && p.Profile != "" {
		return false, nil
	}
	if p.Agent == "" {
		p.Agent, err = c.chooseAgent(project.Fleet)
		if err != nil {
			return true, err
		}
	}
	if p.Profile == "" {
		c.Console.Err.Table(nil, [][]any{
			{1, view.Bold(autonomy.Sandboxed), "agents work freely in a sandbox, and ask for what is outside it"},
			{2, view.Bold(autonomy.Safe), "agents read the project freely, and ask for all else"},
			{3, view.Bold(autonomy.Autonomous), "agents edit and run commands without asking, sandbox or not"},
		})
		profiles := []string{string(autonomy.Sandboxed), string(autonomy.Safe), string(autonomy.Autonomous)}
		chosen, err := c.choose("Which profile?", profiles, profiles[0])
		if err != nil {
			return true, err
		}
		p.Profile = autonomy.Level(chosen)
	}
	return true, c.Present(c.Verb.Name, p)
}

func (c *Call) chooseAgent(agents *fleet.Fleet) (string, error) {
	choices := machine.SetupChoices(agents)
	installed := agents.Installed()
	var rows [][]any
	for i, name := range choices {
		agent, _ := agents.Lookup(name)
		var state string
		if name != fleet.Demo && !slices.Contains(installed, name) {
			state = "not installed"
		}
		rows = append(rows, []any{i + 1, view.Bold(name), agent.Entry.Name, view.Dim(state)})
	}
	c.Console.Err.Table(nil, rows)
	return c.choose("Which agent, when you name none?", choices, choices[0])
}

func showSetup(console *Console, r machine.SetupReport) {
	var out view.Styled
	for _, file := range r.Files {
		switch file.State {
		case machine.Written:
			out += view.Sprintf("%s wrote %s\n", view.Green("✓"), file.Path)
		case machine.Kept:
			out += view.Sprintf("%s kept %s, which exists\n", view.Dim("•"), file.Path)
		default:
			out += view.Sprintf("%s would write %s\n", view.Dim("•"), file.Path)
		}
	}
	if r.Question != "" {
		out += view.Notice("With the autonomous profile, agents run commands and change files without asking, in " +
			"every project. A command can do whatever you can; only your rules hold it back.")
	}
	for _, step := range r.Next {
		out += view.Sprintf("Next: %s\n", step)
	}
	console.Out.Print(out.Wrap(console.Out.Width))
}
