package commands

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/runtime"
)

func conformVerb() *Verb {
	return Define(Spec{
		Name:    "conform",
		Summary: "Check that an agent obeys the policy, resumes and cancels; this spends tokens",
		Long:    true,
		Help: "Seven checks run in a throwaway repository, under rules of their own: " +
			strings.Join(runtime.ConformChecks(), ", ") +
			". The dated result shows in `fleet`. With no AGENT, every installed agent is checked.",
		Examples: []string{"conform claude", "conform opencode --model openai/gpt-5-mini", "conform --json"},
	}, conform, showConformance)
}

type conformParams struct {
	Agent    string           `json:"agent,omitzero" arg:"[AGENT]" help:"an agent or a profile" complete:"agent"`
	Model    string           `json:"model,omitzero" help:"model to run the checks on" complete:"model"`
	Effort   string           `json:"effort,omitzero" help:"reasoning effort, in the agent's own words" complete:"effort"`
	Provider string           `json:"provider,omitzero" help:"a [[fleet.provider]] to point the agent at" complete:"provider"`
	Timeout  runtime.Duration `json:"timeout,omitzero" help:"fail a check whose turn takes longer; 3m by default"`
	Append   []string         `json:"append,omitempty" help:"CHECK=TEXT: more text for that check's prompt" hidden:"true"`
}

// Conformed is what `conform` found out about one agent.
type Conformed struct {
	Agent    string                 `json:"agent"`
	Outcome  string                 `json:"outcome"` // passed, failed or not measured
	Level    int                    `json:"level"`   // as declared
	Verified *int                   `json:"verified_level"`
	Version  string                 `json:"version,omitzero"`
	Date     time.Time              `json:"date,omitzero"`
	Checks   []runtime.ConformCheck `json:"checks"`
	Cost     *float64               `json:"cost_usd"`
	// Reason and Remedy say why an agent was not measured.
	Reason string `json:"reason,omitzero"`
	Remedy string `json:"remedy,omitzero"`

	absent bool
}

// ConformReport is the result of `conform`.
type ConformReport []Conformed

// ExitStatus is 0 if some agent passed and none failed.
func (r ConformReport) ExitStatus() int {
	has := func(outcome string) bool {
		return slices.ContainsFunc(r, func(c Conformed) bool { return c.Outcome == outcome })
	}
	if has(runtime.CheckPassed) && !has(runtime.CheckFailed) {
		return 0
	}
	return fault.ExitFailed
}

func conform(c *Call, p conformParams) (report ConformReport, err error) {
	if err := c.CheckPerson("run conform, whose sessions have rules of their own"); err != nil {
		return nil, err
	}
	project, err := c.Daemon.Project(c.Dir)
	if err != nil {
		return nil, err
	}
	options := runtime.ConformOptions{
		Tuning: runtime.Tuning{Model: p.Model, Effort: p.Effort, Provider: p.Provider, Timeout: p.Timeout},
		Append: map[string]string{},
		Equip:  func(daemon *runtime.Daemon) { daemon.Methods = (&App{Daemon: daemon}).Method },
	}
	for _, more := range p.Append {
		check, text, _ := strings.Cut(more, "=")
		options.Append[check] = text
	}
	agents, err := conformAgents(project.Fleet, p)
	if err != nil {
		return nil, err
	}
	var spending []string
	for _, agent := range agents {
		if agent.Name != fleet.Demo && unmeasurable(project.Fleet, agent) == nil {
			spending = append(spending, agent.Name)
		}
	}
	if spending != nil {
		c.Say("conform", "this spends tokens: six short prompts go to "+fault.List(spending))
	}
	for _, agent := range agents {
		result, err := c.conformOne(project, agent, options)
		if err != nil {
			return nil, fault.From(err).After(report)
		}
		report = append(report, result)
	}
	return report, nil
}

// conformAgents returns the agent that was named, or else all. Profiles count only when named: one
// CLI behaves the same on every account.
func conformAgents(f *fleet.Fleet, p conformParams) (agents []fleet.Agent, err error) {
	if p.Agent != "" {
		agent, err := f.Lookup(p.Agent)
		return []fleet.Agent{agent}, err
	}
	if p.Model != "" || p.Effort != "" || p.Provider != "" {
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

// conformOne records a result only if the checks ran to their end.
func (c *Call) conformOne(
	project *runtime.Project, agent fleet.Agent, options runtime.ConformOptions,
) (Conformed, error) {
	r := Conformed{
		Agent:   agent.Name,
		Outcome: runtime.CheckNotMeasured,
		Level:   agent.Entry.Level,
		absent:  agent.Detect().State != fleet.Ready,
	}
	var measured runtime.Conformance
	err := unmeasurable(project.Fleet, agent)
	if err == nil {
		options.Agent = agent.Name
		options.Checked = func(check runtime.ConformCheck) {
			c.Say(agent.Name, fmt.Sprint(check.Name, " ", check.Outcome))
		}
		measured, err = runtime.Conform(c.Context, project, options)
	}
	if problem := fault.From(err); problem != nil {
		r.Reason = problem.Message
		r.Remedy = problem.Remedy
		return r, c.Context.Err()
	}
	record := fleet.Conformance{Version: measured.Version}
	lists := map[string]*[]string{
		runtime.CheckPassed:  &record.Passed,
		runtime.CheckFailed:  &record.Failed,
		runtime.CheckSkipped: &record.Skipped,
	}
	for _, check := range measured.Checks {
		*lists[check.Outcome] = append(*lists[check.Outcome], check.Name)
	}
	record, err = agent.RecordConformance(record)
	r.Outcome = runtime.CheckFailed
	r.Version = record.Version
	r.Date = record.Date
	r.Checks = measured.Checks
	r.Cost = measured.Cost
	if record.Level > 0 {
		r.Outcome = runtime.CheckPassed
		r.Verified = &record.Level
	}
	return r, err
}

func showConformance(console *Console, report ConformReport) {
	var out view.Styled
	var absent []string
	for _, r := range report {
		name := view.Join(" ", view.Bold(r.Agent), view.Text(r.Version))
		switch {
		case r.absent && len(report) > 1:
			absent = append(absent, r.Agent)
		case r.Outcome == runtime.CheckNotMeasured:
			out += view.Sprintf("%s %s not measured: %s\n  %s\n", view.Yellow("■"), name, r.Reason, view.Dim(r.Remedy))
		case r.Verified != nil:
			out += view.Join(", ", view.Sprintf("%s %s verified at level %d", view.Green("✓"), name, *r.Verified),
				view.Text(view.Cost(r.Cost))) + "\n"
		default:
			out += view.Join(", ", view.Sprintf("%s %s failed", view.Red("✗"), name), view.Text(view.Cost(r.Cost))) +
				"\n"
		}
		for _, check := range r.Checks {
			if check.Outcome != runtime.CheckPassed {
				out += view.Sprintf("  %s %s: %s\n", check.Name, check.Outcome, check.Detail)
			}
		}
	}
	if absent != nil {
		out += view.Dim("Not installed, so not measured: "+strings.Join(absent, ", ")) + "\n"
	}
	console.Out.Print(out.Wrap(console.Out.Width))
}
