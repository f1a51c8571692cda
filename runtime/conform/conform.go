// Package conform measures whether an agent obeys the policy, resumes and cancels.
package conform

import (
	"context"
	"slices"
	"strings"
	"time"

	"meltemi/fleet"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/runtime/project"
	"meltemi/sessions"
)

// The outcomes of a check, and of a whole trial.
const (
	Passed      = "passed"
	Failed      = "failed"
	Skipped     = "skipped" // the agent has no such thing, and says so
	NotMeasured = "not measured"
)

// Request is the parameters of `conform`.
type Request struct {
	Agent    string            `json:"agent,omitzero" arg:"[AGENT]" help:"an agent or a profile" complete:"agent"`
	Model    string            `json:"model,omitzero" help:"model to run the checks on" complete:"model"`
	Effort   string            `json:"effort,omitzero" help:"reasoning effort, in the agent's own words" complete:"effort"`
	Provider string            `json:"provider,omitzero" help:"a [[fleet.provider]] to point the agent at" complete:"provider"`
	Timeout  duration.Duration `json:"timeout,omitzero" help:"fail a check whose turn takes longer; 3m by default"`
	Append   []string          `json:"append,omitempty" help:"CHECK=TEXT: more text for that check's prompt" hidden:"true"`
}

// appended returns the text that the request adds to a check's prompt.
func (r Request) appended(check string) (text string) {
	for _, more := range r.Append {
		if rest, found := strings.CutPrefix(more, check+"="); found {
			text = rest
		}
	}
	return text
}

// Trait is the outcome of one check.
type Trait struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail,omitzero"`
}

// Conformed is what was found out about one agent.
type Conformed struct {
	Agent    string       `json:"agent"`
	Outcome  string       `json:"outcome"` // passed, failed or not measured
	Level    fleet.Level  `json:"level"`   // as declared
	Verified *fleet.Level `json:"verified_level"`
	Version  string       `json:"version,omitzero"`
	Date     time.Time    `json:"date,omitzero"`
	Checks   []Trait      `json:"checks"`
	Cost     *float64     `json:"cost_usd"`
	// Reason and Remedy say why an agent was not measured.
	Reason string `json:"reason,omitzero"`
	Remedy string `json:"remedy,omitzero"`
	Absent bool   `json:"-"` // it is not installed
}

// Report is the result of `conform`.
type Report []Conformed

// ExitStatus is 0 if some agent passed and none failed.
func (r Report) ExitStatus() int {
	has := func(outcome string) bool {
		return slices.ContainsFunc(r, func(c Conformed) bool { return c.Outcome == outcome })
	}
	if has(Passed) && !has(Failed) {
		return 0
	}
	return fault.ExitFailed
}

// Run checks the agent that is named, or else every one, and records what it finds.
func Run(ctx context.Context, daemon *runtime.Daemon, caller *runtime.Caller, r Request) (report Report, err error) {
	p, err := daemon.Projects.Load(caller.Dir)
	if err != nil {
		return nil, err
	}
	agents, err := r.agents(p.Fleet)
	if err != nil {
		return nil, err
	}
	var spending []string
	for _, agent := range agents {
		if agent.Name != fleet.Demo && unmeasurable(p.Fleet, agent) == nil {
			spending = append(spending, agent.Name)
		}
	}
	if spending != nil {
		caller.Say("conform", "this spends tokens: six short prompts go to "+prose.List(spending))
	}
	for _, agent := range agents {
		t := &trial{request: r, agent: agent, ctx: ctx, caller: caller}
		result, err := t.conform(daemon, p)
		if err != nil {
			return nil, fault.From(err).After(report)
		}
		report = append(report, result)
	}
	return report, nil
}

// agents returns the agents to check. A profile is checked only if it is named, since a CLI behaves the same on
// every account.
func (r Request) agents(f *fleet.Fleet) (agents []fleet.Agent, err error) {
	if r.Agent != "" {
		agent, err := f.Lookup(r.Agent)
		return []fleet.Agent{agent}, err
	}
	if r.Model != "" || r.Effort != "" || r.Provider != "" {
		return nil, fault.Usage.Errorf("a model, effort or provider belongs to one agent").
			Try("name the agent: conform AGENT")
	}
	for _, name := range f.Names() {
		if agent, err := f.Lookup(name); err == nil && agent.Account == "" && name != fleet.Demo {
			agents = append(agents, agent)
		}
	}
	return agents, nil
}

func unmeasurable(f *fleet.Fleet, agent fleet.Agent) error {
	if _, err := f.Resolve(agent.Name); err != nil || agent.Entry.Level != fleet.LevelHeadless {
		return err
	}
	return fault.Refused.Errorf("%s is a level 3 agent: it has no permission channel to check", agent.Name).
		Try("review its work with `meltemi diff`")
}

// conform checks one agent, and records the result only if the checks ran to their end.
func (t *trial) conform(daemon *runtime.Daemon, p *project.Project) (Conformed, error) {
	r := Conformed{
		Agent:   t.agent.Name,
		Outcome: NotMeasured,
		Level:   t.agent.Entry.Level,
		Absent:  t.agent.Detect().State != fleet.Ready,
	}
	var traits []Trait
	var past sessions.History
	err := unmeasurable(p.Fleet, t.agent)
	if err == nil {
		traits, past, err = t.measure(daemon, p)
	}
	if problem := fault.From(err); problem != nil {
		r.Reason = problem.Message
		r.Remedy = problem.Remedy
		return r, t.ctx.Err()
	}
	names := map[string][]string{}
	for _, trait := range traits {
		names[trait.Outcome] = append(names[trait.Outcome], trait.Name)
	}
	record, err := t.agent.RecordConformance(fleet.Conformance{
		Version: past.Opened.AgentVersion,
		Passed:  names[Passed],
		Failed:  names[Failed],
		Skipped: names[Skipped],
	})
	r.Outcome = Failed
	r.Version = record.Version
	r.Date = record.Date
	r.Checks = traits
	r.Cost = past.Cost
	if record.Level > 0 {
		r.Outcome = Passed
		r.Verified = &record.Level
	}
	return r, err
}
