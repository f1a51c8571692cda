package method

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"meltemi/runtime"
	"meltemi/runtime/spec"
	"meltemi/sessions"
)

// AgentChoice says who does a verb's work.
type AgentChoice struct {
	Agent string `json:"agent,omitzero" short:"a" help:"an agent or a profile; by default agent.id of config.toml" complete:"agent"`
	runtime.Tuning
}

// mostAttempts bounds the turns that one draft may take: the first, and those that answer findings.
const mostAttempts = 3

// Draft is the result of a verb that has an agent write. The session's fields are those of its last
// turn, but cost, tokens and time are those of all.
type Draft struct {
	sessions.Result
	Change   string         `json:"change,omitzero"`
	Files    []string       `json:"files"` // written by this draft
	Attempts int            `json:"attempts"`
	Valid    bool           `json:"valid"`
	Findings []spec.Finding `json:"findings"`
	// Strayed lists the other files that changed meanwhile, whether by the agent or by someone else.
	Strayed []string `json:"strayed,omitempty"`
	Deltas  int      `json:"deltas,omitzero"`
	Tasks   int      `json:"tasks,omitzero"`
}

// ExitStatus is that of a turn that went wrong, and else 1 for a draft that is not valid.
func (d Draft) ExitStatus() int { return cmp.Or(d.Result.ExitStatus(), failedUnless(d.Valid)) }

// followedBy returns turn, with the cost, tokens, time and counts of the earlier turns added.
func followedBy(earlier, turn sessions.Result) sessions.Result {
	spent := sessions.Spending{Cost: earlier.Cost, Tokens: earlier.Tokens}
	spent.Add(sessions.Spending{Cost: turn.Cost, Tokens: turn.Tokens})
	turn.Cost = spent.Cost
	turn.Tokens = spent.Tokens
	turn.Seconds += earlier.Seconds
	turn.Denied += earlier.Denied
	turn.Unasked = slices.Concat(earlier.Unasked, turn.Unasked)
	return turn
}

// commission is one piece of writing.
type commission struct {
	stem string // of the session's name
	// place is the file or folder that may be written; empty makes the session read-only.
	place string
	// begin runs once the agent is up and has taken its levers. It returns the prompt.
	begin func(briefing string) (string, error)
	// check returns what is wrong with the draft so far.
	check func() ([]spec.Finding, error)
}

// author runs a commission on an ordinary session, in place, and closes that session.
func (p *Documents) author(
	ctx context.Context, caller *runtime.Caller, agent AgentChoice, job commission,
) (d Draft, err error) {
	briefing, err := p.briefing()
	if err != nil {
		return d, err
	}
	s, err := p.openAuthor(ctx, caller, agent, job)
	if err != nil {
		return d, err
	}
	defer s.Close()
	d.Result = s.Header().Blank()
	prompt, err := job.begin(briefing)
	if err != nil {
		return d, err
	}
	before, err := p.stamps(ctx)
	for err == nil {
		var turn sessions.Result
		turn, err = caller.Ask(ctx, s, sessions.Prompt{Text: prompt})
		d.Result = followedBy(d.Result, turn)
		d.Attempts++
		if err != nil || job.check == nil {
			break
		}
		d.Findings, err = job.check()
		if len(d.Findings) == 0 || d.Attempts == mostAttempts || d.Attempts == agent.MaxTurns ||
			d.StopReason != sessions.StopEndTurn {
			break
		}
		caller.Say(d.Name, fmt.Sprintf("the draft has findings (%d), so it goes back to the agent", len(d.Findings)))
		prompt = findingsPrompt(d.Findings)
	}
	for _, file := range p.changedSince(before) {
		if within(file, job.place) {
			d.Files = append(d.Files, file)
		} else if job.place == "" || !within(file, p.changeFolder("")) {
			// The folder of changes is exempt, since others may be drafted at the same time.
			d.Strayed = append(d.Strayed, file)
		}
	}
	// People edit while an agent drafts, so other changes fail a draft only if the agent is a suspect.
	suspect := job.place == "" || len(d.Unasked) > 0
	d.Valid = err == nil && len(d.Findings) == 0 && (!suspect || len(d.Strayed) == 0)
	return d, err
}

func within(file, place string) bool {
	return place != "" && (file == place || strings.HasPrefix(file, place+"/"))
}

func (p *Documents) openAuthor(
	ctx context.Context, caller *runtime.Caller, agent AgentChoice, job commission,
) (*sessions.Session, error) {
	options := runtime.Options{Agent: agent.Agent, Stem: job.stem, Tuning: agent.Tuning, Drafting: true}
	if job.place != "" {
		place, err := p.resolve(job.place)
		if err != nil {
			return nil, err
		}
		options.MayWrite, err = filepath.Rel(p.Root, place)
		if err != nil {
			return nil, err
		}
	}
	atRoot := *caller
	atRoot.Dir = p.Root
	s, err := p.daemon.Open(ctx, &atRoot, options)
	if err != nil {
		return nil, err
	}
	if err := s.Ready(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// draftStem starts the names of the sessions that write a change. Its own name is kept for the one that implements it.
func draftStem(change string) string { return sessionName(change) + "-draft" }

// asBefore fills in, when no agent is named, the agent and levers that last wrote the change.
func (c *Change) asBefore(agent AgentChoice) AgentChoice {
	logs, _ := c.project.daemon.Store.Logs(c.project.Root)
	for _, stored := range logs {
		suffix, ours := strings.CutPrefix(stored.Name, draftStem(c.Name))
		if n, _ := strconv.Atoi(suffix); agent.Agent != "" || !ours || (suffix != "" && n >= 0) {
			continue
		}
		if header, err := stored.Log.Header(); err == nil {
			return agent.inheriting(header)
		}
	}
	return agent
}
