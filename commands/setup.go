package commands

import (
	"cmp"
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

var (
	//go:embed starter/config.toml
	starterConfig string
	//go:embed starter/permissions.toml
	starterRules string
)

const (
	profileSafe       = "safe"
	profileAutonomous = "autonomous"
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
	}, setup, showSetup), setupDialogue)
}

type setupParams struct {
	Agent          string `json:"agent,omitzero" short:"a" help:"the agent to use when none is named" complete:"agent"`
	Profile        string `json:"profile,omitzero" help:"how much agents do without asking; safe by default" enum:"safe,autonomous"`
	NonInteractive bool   `json:"non_interactive,omitzero" help:"ask nothing"`
	Confirm
}

// SetupReport is the result of `setup`.
type SetupReport struct {
	Preview
	Agent   string      `json:"agent"`
	Profile string      `json:"profile"`
	Files   []SetupFile `json:"files"`
	Next    []string    `json:"next"` // steps that are left to the person
}

// SetupFile is a file that `setup` provides.
type SetupFile struct {
	Path  string `json:"path"`
	State string `json:"state"` // written, kept or planned

	text string
}

func setup(c *Call, p setupParams) (r SetupReport, err error) {
	project, err := c.Daemon.Project(c.Dir)
	if err != nil {
		return r, err
	}
	agent, err := project.Fleet.Lookup(p.Agent)
	if p.Agent == "" && fault.UnknownAgent.Is(err) {
		return r, fault.Usage.Errorf("setup needs an agent").
			Try("pass --agent with one of %s", fault.List(setupChoices(project.Fleet)))
	}
	if err != nil {
		return r, err
	}
	_, unready := project.Fleet.Resolve(agent.Name)
	if agent.Entry.Level == fleet.LevelArtifacts {
		return r, unready
	}
	dir := c.Daemon.Paths.Config
	r = SetupReport{Agent: agent.Name, Profile: cmp.Or(p.Profile, profileSafe)}
	id, _ := jsonx.Marshal(agent.Name) // a JSON string is a TOML string too
	autonomy := `# autonomy = "safe"`
	if r.Profile == profileAutonomous {
		autonomy = `autonomy = "autonomous"`
	}
	// The rules come first, so that no crash leaves autonomy without them.
	r.Files = []SetupFile{
		{filepath.Join(dir, "permissions.toml"), "planned", starterRules},
		{
			filepath.Join(dir, "config.toml"), "planned",
			strings.NewReplacer("{agent}", string(id), "{autonomy}", autonomy).Replace(starterConfig),
		},
	}
	for i, file := range r.Files {
		if occupied(dir, filepath.Base(file.Path)) {
			r.Files[i].State = "kept"
		}
	}
	if config := r.Files[1]; config.State == "kept" {
		if preferred, _ := project.Fleet.Lookup(""); preferred.Name != agent.Name {
			r.Next = append(r.Next, "to make it the default, set id = "+string(id)+" under [agent] in config.toml")
		}
		if p.Profile != "" && cmp.Or(project.Config.Sessions.Autonomy, profileSafe) != p.Profile {
			r.Next = append(r.Next, `set autonomy = "`+p.Profile+`" under [sessions] in config.toml`)
		}
	} else if r.Profile == profileAutonomous {
		if !p.Yes {
			r.Question = "Let agents act without asking?"
			r.Next = nil
			return r, nil
		}
		if err := c.CheckPerson("set up autonomous sessions"); err != nil {
			return SetupReport{}, err
		}
	}
	for i, file := range r.Files {
		if file.State == "kept" {
			continue
		}
		if err := userfile.Replace(file.Path, []byte(file.text), 0o600); err != nil {
			return r, fault.From(err).After(r)
		}
		r.Files[i].State = "written"
	}
	if unready != nil {
		r.Next = append(r.Next, fault.From(unready).Message+"; "+fault.From(unready).Remedy)
	}
	r.Next = append(r.Next, "`meltemi doctor` checks this machine, and whether "+agent.Name+" is signed in")
	return r, nil
}

// setupChoices lists the installed agents, or else those that could be, and the demo agent.
func setupChoices(f *fleet.Fleet) []string {
	names := f.Installed()
	if len(names) == 0 {
		for _, entry := range fleet.Catalog() {
			if entry.Level <= fleet.LevelAdapter && entry.ID != fleet.Demo {
				names = append(names, entry.ID)
			}
		}
	}
	return append(names, fleet.Demo)
}

func setupDialogue(c *Call, p setupParams) (bool, error) {
	if p.NonInteractive {
		quiet := *c
		console := *c.Console
		quiet.Console = &console
		console.Terminal = nil
		return true, quiet.Present(c.Verb.Name, p)
	}
	project, err := c.Daemon.Project(c.Dir)
	if err != nil {
		return true, err
	}
	if occupied(c.Daemon.Paths.Config, "config.toml") { // the answers would have nowhere to go
		_, unnamed := project.Fleet.Lookup(p.Agent)
		if unnamed == nil || p.Agent != "" {
			return false, nil
		}
	}
	if p.Agent != "" && p.Profile != "" {
		return false, nil
	}
	if p.Agent == "" {
		choices := setupChoices(project.Fleet)
		installed := project.Fleet.Installed()
		var rows [][]any
		for i, name := range choices {
			agent, _ := project.Fleet.Lookup(name)
			var state string
			if name != fleet.Demo && !slices.Contains(installed, name) {
				state = "not installed"
			}
			rows = append(rows, []any{i + 1, view.Bold(name), agent.Entry.Name, view.Dim(state)})
		}
		c.Console.Err.Table(nil, rows)
		p.Agent, err = c.choose("Which agent, when you name none?", choices, choices[0])
		if err != nil {
			return true, err
		}
	}
	if p.Profile == "" {
		c.Console.Err.Table(nil, [][]any{
			{1, view.Bold(profileSafe), "agents read the project freely, and ask for all else"},
			{2, view.Bold(profileAutonomous), "agents also edit and run commands without asking"},
		})
		p.Profile, err = c.choose("Which profile?", []string{profileSafe, profileAutonomous}, profileSafe)
		if err != nil {
			return true, err
		}
	}
	return true, c.Present(c.Verb.Name, p)
}

func showSetup(console *Console, r SetupReport) {
	var out view.Styled
	for _, file := range r.Files {
		switch file.State {
		case "written":
			out += view.Sprintf("%s wrote %s\n", view.Green("✓"), file.Path)
		case "kept":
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
