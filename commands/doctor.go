package commands

import (
	"cmp"

	"meltemi/commands/view"
	"meltemi/runtime/machine"
)

func doctorVerb() *Verb {
	return Define(Spec{
		Name: "doctor", Summary: "Check git, configuration, policy, folders, agents and accounts", Long: true,
		Help: "To learn whether an agent is signed in, it starts the agent in an empty folder and opens a " +
			"conversation; it sends no prompt and reads no credential. It exits with 1 when the machine is not ready.",
		Examples: []string{"doctor", "doctor --quick --json"},
		Access:   OwnProcess,
	}, func(c *Call, p doctorParams) (machine.Report, error) {
		return c.machine().Doctor(c.Context, p.Quick)
	}, showDiagnosis)
}

type doctorParams struct {
	Quick bool `json:"quick,omitzero" help:"start no agent, and so say nothing about sign-ins"`
}

func showDiagnosis(console *Console, r machine.Report) {
	marks := map[string]view.Styled{
		machine.FindingOK:      view.Green("✓"),
		machine.FindingWarning: view.Yellow("!"),
		machine.FindingFailed:  view.Red("✗"),
	}
	var out view.Styled
	for _, f := range r.Findings {
		out += view.Sprintf("%s %s: %s\n",
			marks[f.Status], view.Bold(cmp.Or(f.Name, f.Check)), view.Text(f.Message).Trimmed().Indent("  ")[2:])
		if f.Remedy != "" {
			out += view.Dim(f.Remedy).Indent("  ") + "\n"
		}
	}
	verdict := view.Green("This machine is ready.")
	if !r.Ready {
		verdict = view.Red("This machine is not ready.")
	}
	console.Out.Print((out + verdict + "\n").Wrap(console.Out.Width))
}
