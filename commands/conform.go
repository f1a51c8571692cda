package commands

import (
	"strings"

	"meltemi/commands/view"
	"meltemi/runtime/conform"
)

func conformVerb() *Verb {
	return Define(Spec{
		Name:    "conform",
		Summary: "Check that an agent obeys the policy, resumes and cancels; this spends tokens",
		Long:    true,
		Help: "Seven checks run in a throwaway repository, under rules of their own: " +
			strings.Join(conform.Checks(), ", ") +
			". The dated result shows in `fleet`. With no AGENT, every installed agent is checked.",
		Examples: []string{"conform claude", "conform opencode --model openai/gpt-5-mini", "conform --json"},
		Access:   Person, // its sessions have rules of their own
	}, func(c *Call, r conform.Request) (conform.Report, error) {
		return conform.Run(c.Context, c.Daemon, &c.Caller, r)
	}, showConformance)
}

func showConformance(console *Console, report conform.Report) {
	var out view.Styled
	var absent []string
	for _, r := range report {
		name := view.Join(" ", view.Bold(r.Agent), view.Text(r.Version))
		switch {
		case r.Absent && len(report) > 1:
			absent = append(absent, r.Agent)
		case r.Outcome == conform.NotMeasured:
			out += view.Sprintf("%s %s not measured: %s\n  %s\n", view.Yellow("■"), name, r.Reason, view.Dim(r.Remedy))
		case r.Verified != nil:
			out += view.Join(", ", view.Sprintf("%s %s verified at level %d", view.Green("✓"), name, *r.Verified),
				view.Text(view.Cost(r.Cost))) + "\n"
		default:
			out += view.Join(", ", view.Sprintf("%s %s failed", view.Red("✗"), name), view.Text(view.Cost(r.Cost))) +
				"\n"
		}
		for _, check := range r.Checks {
			if check.Outcome != conform.Passed {
				out += view.Sprintf("  %s %s: %s\n", check.Name, check.Outcome, check.Detail)
			}
		}
	}
	if absent != nil {
		out += view.Dim("Not installed, so not measured: "+strings.Join(absent, ", ")) + "\n"
	}
	console.Out.Print(out.Wrap(console.Out.Width))
}
