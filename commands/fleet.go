package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/runtime/machine"
)

func fleetVerbs() []*Verb {
	return slices.Concat([]*Verb{
		Define(Spec{
			Name: "fleet", Summary: "List the agents and accounts, and the step that fixes each missing one",
			Help: "Detection looks at files and runs nothing. LEVEL is what the entry declares: 1 speaks ACP, 2 goes " +
				"through an adapter, 3 is headless, 4 only reads AGENTS.md. VERIFIED is what `conform` last measured " +
				"on this machine.",
			Examples: []string{"fleet", "fleet claude-code", "fleet --json"},
			Access:   Anyone,
		}, listFleet, showFleet),
		Define(Spec{
			Name: "link", Summary: "Add an account of an agent, with a login of its own",
			Help: "It makes the profile ALIAS-NAME with an empty private folder, and prints the command that signs " +
				"in there. Meltemi never reads that folder.",
			Examples: []string{"link claude-code work", "link codex alt"},
			Access:   Person,
		}, withFleet(func(f *fleet.Fleet, p linkParams) (fleet.Link, error) {
			return f.Link(p.Agent, p.Name)
		}), showLinked),
		Define(Spec{
			Name: "unlink", Summary: "Forget a linked account, leaving its folder",
			Examples: []string{"unlink claude-work"},
			Access:   Person,
		}, withFleet(func(f *fleet.Fleet, p unlinkParams) (fleet.Link, error) {
			return f.Unlink(p.Name)
		}), showUnlinked),
	}, registryVerbs())
}

// withFleet makes a verb's run of something that needs only the fleet of the current project.
func withFleet[P, R any](run func(*fleet.Fleet, P) (R, error)) func(*Call, P) (R, error) {
	return func(c *Call, p P) (result R, err error) {
		project, err := c.Daemon.Projects.Load(c.Dir)
		if err != nil {
			return result, err
		}
		return run(project.Fleet, p)
	}
}

type fleetParams struct {
	Agent string `json:"agent,omitzero" arg:"[AGENT]" help:"show all about one agent or profile" complete:"agent"`
}

func listFleet(c *Call, p fleetParams) ([]fleet.Row, error) {
	project, err := c.Daemon.Projects.Load(c.Dir)
	if err != nil {
		return nil, err
	}
	f := project.Fleet
	rows, err := f.Rows()
	machine.AddTiers(project, rows)
	if err != nil || p.Agent == "" {
		return rows, err
	}
	agent, err := f.Lookup(p.Agent)
	rows = slices.DeleteFunc(rows, func(r fleet.Row) bool { return r.ID != cmp.Or(agent.Name, p.Agent) })
	if len(rows) == 0 {
		return nil, err
	}
	return rows, nil
}

func showFleet(console *Console, rows []fleet.Row) {
	if len(rows) == 1 { // the whole fleet has the catalog in it
		showFleetRow(console.Out, rows[0])
		return
	}
	var usable, missing [][]any
	var dormant int
	for _, r := range rows {
		switch {
		case r.State == fleet.Ready:
			usable = append(usable, []any{fleetRowName(r), r.Level, verifiedLevel(r), r.Sandbox, fleetRowOrigin(r)})
		case r.Source == fleet.SourceRegistry && (r.State == fleet.NotEnabled || r.Layers[0].Kind == "cli"):
			dormant++
		default:
			missing = append(missing, []any{fleetRowName(r), view.Yellow(r.State), r.Remedy})
		}
	}
	out := console.Out
	out.Table([]string{"READY", "LEVEL", "VERIFIED", "SANDBOX", ""}, usable)
	if missing != nil {
		out.Line("")
		showFixes(out, "NOT READY", missing)
	}
	for _, r := range rows {
		showFleetDiagnoses(out, r)
	}
	out.Line("")
	if dormant > 0 {
		out.Line("%s", view.Dim(fmt.Sprintf("%d more from the ACP registry: `meltemi registry list`.", dormant)))
	}
	out.Line("%s", view.Dim("Ready means installed: `meltemi doctor` says which are signed in."))
	out.Line("%s", view.Dim("`meltemi fleet AGENT` has the details; `meltemi conform AGENT` verifies one."))
}

// showFixes writes a table that may run over the terminal: a command that was cut to fit could not be copied.
func showFixes(out *view.Stream, heading string, rows [][]any) {
	(&view.Stream{To: out.To, Color: out.Color}).Table([]string{heading, "STATE", "FIX"}, rows)
}

func fleetRowName(r fleet.Row) view.Styled {
	if r.Default {
		return view.Sprintf("%s %s", view.Bold(r.ID), view.Dim("(default)"))
	}
	return view.Bold(r.ID)
}

func fleetRowOrigin(r fleet.Row) string {
	switch {
	case r.Linked:
		return "linked account of " + r.Agent
	case r.Source == fleet.SourceProfile:
		return "profile of " + r.Agent
	case r.Overrides:
		return "custom, overrides the catalog"
	case r.Source != fleet.SourceCatalog:
		return r.Name + " (" + string(r.Source) + ")"
	case r.Level == fleet.LevelArtifacts:
		return r.Name + "; use `meltemi project`"
	}
	return r.Name
}

func verifiedLevel(r fleet.Row) view.Styled {
	c := r.Conformance
	if c == nil {
		return view.Dim("not measured")
	}
	outcome := view.Red("failed")
	if r.Verified != nil {
		outcome = view.Green(*r.Verified)
	}
	return view.Sprintf("%s (%s)",
		outcome, view.Join(", ", view.Text(c.Version), view.Text(c.Date.Format(time.DateOnly))))
}

func showFleetDiagnoses(out *view.Stream, r fleet.Row) {
	for _, d := range r.Diagnoses {
		out.Line("\n%s %s\n  %s", view.Yellow("!"), d.Message, view.Dim(d.Remedy))
	}
}

func showFleetRow(out *view.Stream, r fleet.Row) {
	const labelWidth = 10
	field := func(label string, value any) {
		if text := view.Text(value); text != "" {
			out.Line("%s%s",
				view.Dim(fmt.Sprintf("%-*s", labelWidth, label)),
				text.Indent(view.Styled(strings.Repeat(" ", labelWidth)))[labelWidth:])
		}
	}
	out.Line("%s  %s", fleetRowName(r), fleetRowOrigin(r))
	field("state", r.State)
	field("problem", r.Problem)
	field("fix", view.Cyan(r.Remedy))
	if r.Level > 0 {
		field("level", r.Level)
	}
	field("verified", verifiedLevel(r))
	field("sandbox", view.Join("\n", view.Text(r.Sandbox), view.Dim(r.SandboxStep)))
	if r.Conformance != nil {
		field("failed", strings.Join(r.Conformance.Failed, ", "))
	}
	for _, layer := range r.Layers {
		if layer.Path == "" {
			field(layer.Kind, view.Sprintf("%s %s", layer.Program, view.Yellow("(not found)")))
		} else {
			field(layer.Kind, view.Sprintf("%s %s", layer.Path, view.Dim("("+layer.Found+")")))
		}
	}
	if r.Alias != r.ID {
		field("alias", r.Alias)
	}
	field("command", strings.Join(r.Command, " "))
	field("sign in", view.Cyan(r.Login))
	if r.Variable != "" {
		field("context", view.Join(" ", view.Text(r.Context), view.Dim("("+r.Variable+")")))
	}
	field("levers", strings.Join(r.Levers, ", "))
	field("model", r.Model)
	field("effort", r.Effort)
	field("provider", r.Provider)
	field("legal", view.Text(r.Legal).Wrap(cmp.Or(out.Width, 80)-labelWidth))
	showFleetDiagnoses(out, r)
}

type linkParams struct {
	Agent string `json:"agent" arg:"AGENT" help:"the agent" complete:"linkable"`
	Name  string `json:"name" arg:"NAME" help:"what to call the account, such as work"`
}

type unlinkParams struct {
	Name string `json:"name" arg:"NAME" help:"the profile, such as claude-work" complete:"profile"`
}

func showLinked(console *Console, l fleet.Link) {
	how := view.Cyan("meltemi login " + l.Profile)
	if l.Login != "" {
		how += view.Sprintf(" or:\n\n  %s", view.Cyan(l.Login))
	}
	console.Out.Line("Linked %s, an account of %s. Sign it in once,\nwith %s\n\nThen use it: %s",
		view.Bold(l.Profile), l.Agent, how, view.Cyan("meltemi session -a "+l.Profile))
}

func showUnlinked(console *Console, l fleet.Link) {
	console.Out.Line("Unlinked %s. Its folder stays, with any login in it:\n\n  %s", view.Bold(l.Profile), l.Dir)
}

// fleetCompleter completes from the fleet of the current project.
func fleetCompleter(list func(*fleet.Fleet) []string) completer {
	return func(c *Call, _ func(string) string) (all []Completion) {
		if project, err := c.Daemon.Projects.Load(c.Dir); err == nil {
			for _, word := range list(project.Fleet) {
				all = append(all, Completion{Word: word})
			}
		}
		return all
	}
}

func init() {
	completers["agent"] = func(c *Call, _ func(string) string) (all []Completion) {
		rows, _ := listFleet(c, fleetParams{})
		var missing []Completion
		for _, r := range rows {
			if r.State == fleet.Ready {
				all = append(all, Completion{r.ID, fleetRowOrigin(r)})
			} else {
				missing = append(missing, Completion{r.ID, string(r.State)})
			}
		}
		return append(all, missing...)
	}
	completers["linkable"] = fleetCompleter((*fleet.Fleet).Linkable)
	completers["profile"] = fleetCompleter((*fleet.Fleet).Linked)
	completers["provider"] = fleetCompleter(func(f *fleet.Fleet) (names []string) {
		for _, p := range f.Providers() {
			names = append(names, p.Name)
		}
		return names
	})
	completers["download"] = fleetCompleter(func(f *fleet.Fleet) (ids []string) {
		imported, _ := f.Imported()
		for _, r := range imported {
			if r.Package != nil {
				ids = append(ids, r.ID)
			}
		}
		return ids
	})
}
