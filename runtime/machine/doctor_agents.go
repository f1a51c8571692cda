package machine

import (
	"context"
	"slices"
	"strings"
	"time"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/parallel"
	"meltemi/internal/prose"
	"meltemi/runtime/project"
)

// signInWait is how long doctor waits for an agent, and signInJobs how many it asks at once.
const (
	signInWait = 30 * time.Second
	signInJobs = 4
)

// examineAgents fails if no agent can be used, or if the default one cannot. Trouble with any other is a warning.
func (m Machine) examineAgents(ctx context.Context, project *project.Project, quick bool) []Finding {
	rows, err := project.Fleet.Rows()
	if err != nil {
		return []Finding{failedFinding("agent", err)}
	}
	rows = slices.DeleteFunc(rows, func(r fleet.Row) bool {
		declared := r.Source == fleet.SourceProfile || r.Source == fleet.SourceCustom
		present := (r.State == fleet.Ready || r.State == fleet.NotLaunchable) && r.ID != fleet.Demo &&
			r.Level != fleet.LevelArtifacts
		return !r.Default && !declared && !present
	})
	each := make([][]Finding, len(rows))
	err = parallel.Each(len(rows), signInJobs, func(i int) error {
		each[i] = m.examineAgent(ctx, rows[i], quick)
		return nil
	})
	if err != nil {
		return []Finding{failedFinding("agent", err)}
	}
	findings := slices.Concat(each...)
	if _, err := project.Fleet.Lookup(""); err != nil && project.Config.Agent.ID != "" {
		unknown := failedFinding("agent", err)
		unknown.Message = "agent.id: " + unknown.Message
		findings = append(findings, unknown)
	}
	switch {
	case len(rows) == 0:
		return append(findings, Finding{
			Check:   "agent",
			Status:  FindingFailed,
			Message: "no agent is installed",
			Remedy:  "`meltemi fleet` says how to install each",
		})
	case !slices.ContainsFunc(findings, func(f Finding) bool { return f.Status != FindingWarning }):
		return append(findings, Finding{
			Check:   "agent",
			Status:  FindingFailed,
			Message: "no agent is ready",
			Remedy:  "one of the steps above is enough",
		})
	}
	return findings
}

// examineAgent gives an ok finding, first, only to an agent that can be used.
func (m Machine) examineAgent(ctx context.Context, row fleet.Row, quick bool) (findings []Finding) {
	check := "agent"
	unusable := FindingWarning
	if row.Source == fleet.SourceProfile {
		check = "account"
	}
	if row.Default {
		unusable = FindingFailed
	}
	usable := row.Problem == ""
	add := func(status, message, remedy string) {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Message == message }) {
			findings = append(findings, Finding{check, row.ID, status, message, remedy})
		}
	}
	if !usable {
		add(unusable, row.Problem, row.Remedy)
	}
	for _, d := range row.Diagnoses {
		usable = usable && !d.Blocks
		if d.Blocks {
			add(unusable, d.Message, d.Remedy)
		} else {
			add(FindingWarning, d.Message, d.Remedy)
		}
	}
	if !usable {
		return findings
	}
	if past := row.Conformance; past != nil && len(past.Failed) > 0 {
		add(FindingWarning, "its last conformance run failed: "+prose.List(past.Failed),
			"`meltemi conform "+row.ID+"` says how")
	}
	state := "installed"
	if !quick && row.Level != fleet.LevelHeadless {
		if err := m.askForConversation(ctx, row.ID); err != nil {
			problem := fault.From(err)
			lead := "opens no conversation: "
			if fault.SignedOut.Is(err) {
				lead = "looks signed out: "
			}
			add(unusable, lead+strings.TrimPrefix(problem.Message, row.ID+": "), problem.Remedy)
			return findings
		}
		state = "opens a conversation"
	}
	return slices.Insert(findings, 0, Finding{
		Check:   check,
		Name:    row.ID,
		Status:  FindingOK,
		Message: state + " (" + row.Layers[0].Path + ")",
	})
}

func (m Machine) askForConversation(ctx context.Context, name string) error {
	p, err := m.probe(name)
	if err != nil {
		return err
	}
	p.wait = p.project.Config.Sessions.HandshakeWait.Or(signInWait)
	_, err = p.offer(ctx)
	return err
}
