package commands

import (
	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/internal/userfile"
)

const registryURL = "https://cdn.agentclientprotocol.com/registry/v1/latest/registry.json"

func registryVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "registry import", Summary: "Read the public ACP registry from a file",
			Help: "Meltemi downloads nothing, so fetch the file yourself:\n\n  curl -fsSL " + registryURL +
				" | meltemi registry import -\n\n" +
				"It replaces the last import. Agents that the catalog has are skipped. A binary entry is ready when " +
				"its command is on PATH; " +
				"an npx or uvx entry needs `registry enable`.",
			Examples: []string{"registry import registry.json", "registry import -"},
			Access:   Person,
		}, importRegistry, showRegistryImport),
		Define(Spec{
			Name: "registry list", Summary: "List the imported entries, and what each still needs",
			Examples: []string{"registry list"},
			Access:   Anyone,
		}, withFleet(listRegistry), showRegistryList),
		Define(Spec{
			Name: "registry enable", Summary: "Let an npx or uvx entry download its package on first use",
			Examples: []string{"registry enable some-agent", "registry enable some-agent --yes"},
			Access:   Person,
		}, withFleet(enableRegistryEntry), showRegistrySwitch),
		Define(Spec{
			Name: "registry disable", Summary: "Stop using an npx or uvx entry",
			Examples: []string{"registry disable some-agent"},
			Access:   Person,
		}, withFleet(disableRegistryEntry), showRegistrySwitch),
	}
}

type registryImportParams struct {
	File string `json:"file" arg:"FILE" help:"the registry's JSON, or - for standard input" complete:"file"`
}

func importRegistry(c *Call, p registryImportParams) (result fleet.Import, err error) {
	var text string
	switch {
	case p.File != "-":
		text, err = userfile.Read(c.Path(p.File))
	case c.Stdin == nil:
		err = fault.Usage.Errorf("- means standard input, which there is none of here").Try("give the path of a file")
	default:
		text, err = userfile.ReadAll(c.Stdin, "standard input", userfile.MaxSize)
	}
	if err != nil {
		return result, err
	}
	return withFleet((*fleet.Fleet).ImportRegistry)(c, text)
}

func showRegistryImport(console *Console, r fleet.Import) {
	agents := prose.Count(len(r.Imported), "agent")
	console.Out.Line("Imported %s; `meltemi registry list` says what each needs.", agents)
	for _, skipped := range r.Skipped {
		console.Out.Line("%s", view.Dim(view.Sprintf("  skipped %s: %s", skipped.ID, skipped.Reason)))
	}
	for _, id := range r.Disabled {
		console.Out.Line("%s %s is no longer enabled: its package has changed, or is gone", view.Yellow("!"), id)
	}
}

func listRegistry(f *fleet.Fleet, _ Done) (imported []fleet.Row, err error) {
	rows, err := f.Rows()
	for _, r := range rows {
		if r.Source == fleet.SourceRegistry {
			imported = append(imported, r)
		}
	}
	return imported, err
}

func showRegistryList(console *Console, rows []fleet.Row) {
	if len(rows) == 0 {
		console.Out.Line("Nothing is imported. `meltemi help registry import` says how.")
	}
	var cells [][]any
	for _, r := range rows {
		cells = append(cells, []any{view.Bold(r.ID), r.State, r.Remedy})
	}
	showFixes(console.Out, "AGENT", cells)
}

type registryEntryParams struct {
	ID string `json:"id" arg:"ID" help:"an imported entry" complete:"download"`
}

type registryEnableParams struct {
	registryEntryParams
	consent.Confirm
}

// RegistrySwitch is the result of `registry enable` and `registry disable`.
type RegistrySwitch struct {
	consent.Preview
	ID      string `json:"id"`
	Runner  string `json:"runner"`
	Package string `json:"package"`
	Enabled bool   `json:"enabled"`
	// Missing says what to install, if the runner is not on this machine.
	Missing string `json:"missing,omitzero"`
}

func enableRegistryEntry(f *fleet.Fleet, p registryEnableParams) (RegistrySwitch, error) {
	r, err := f.Downloadable(p.ID)
	if err != nil {
		return RegistrySwitch{}, err
	}
	result := RegistrySwitch{ID: r.ID, Runner: r.Runner, Package: r.Package.Package, Enabled: r.Enabled}
	confirmed := p.Yes && p.Holds(result.Package) == nil
	if !r.Enabled && !confirmed {
		result.Preview = consent.Preview{Question: "Enable " + r.ID + "?", Token: result.Package}
		return result, nil
	}
	if err := f.SetEnabled(r.ID, true); err != nil {
		return result, err
	}
	result.Enabled = true
	if _, err := f.Resolve(r.ID); err != nil {
		problem := fault.From(err)
		result.Missing = problem.Message + ": " + problem.Remedy
	}
	return result, nil
}

func disableRegistryEntry(f *fleet.Fleet, p registryEntryParams) (RegistrySwitch, error) {
	r, err := f.Downloadable(p.ID)
	if err != nil {
		return RegistrySwitch{}, err
	}
	return RegistrySwitch{ID: r.ID, Runner: r.Runner, Package: r.Package.Package}, f.SetEnabled(r.ID, false)
}

func showRegistrySwitch(console *Console, r RegistrySwitch) {
	out := console.Out
	switch {
	case r.Question != "":
		out.Line("%s runs through %s, which downloads %s on first use.",
			view.Bold(r.ID), r.Runner, view.Cyan(r.Package))
		out.Line("That code runs as you, and Meltemi has not measured whether it asks first.")
	case r.Enabled:
		out.Line("Enabled %s: %s downloads %s on first use.", view.Bold(r.ID), r.Runner, view.Cyan(r.Package))
	default:
		out.Line("Disabled %s.", view.Bold(r.ID))
	}
	if r.Missing != "" {
		out.Line("%s %s", view.Yellow("!"), r.Missing)
	}
}
