package govern

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"meltemi/fleet/autonomy"
	"meltemi/runtime/project"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// Replay is the result of `policy replay`.
type Replay struct {
	Requests int        `json:"requests"`
	Changes  []Overturn `json:"changes"`
}

// Overturn is a logged request on which today's policy differs.
type Overturn struct {
	Session string         `json:"session"`
	Name    string         `json:"name"`
	Title   string         `json:"title"`
	Was     policy.Verdict `json:"was"`
	Now     policy.Verdict `json:"now"`
	Source  string         `json:"source"` // of today's verdict
	Reason  string         `json:"reason,omitzero"`
	Times   int            `json:"times"` // how often that session asked
}

// ReplayProject is Replay for all the sessions of dir's project, oldest first.
func (g *Governor) ReplayProject(ctx context.Context, dir string, level autonomy.Level) (Replay, error) {
	stored, err := g.store.Logs(g.projects.Root(dir))
	if err := cmp.Or(err, g.Check(dir)); err != nil {
		return Replay{}, err
	}
	var logs []sessions.Log
	for _, s := range slices.Backward(stored) {
		logs = append(logs, s.Log)
	}
	return g.Replay(ctx, logs, level)
}

// Replay judges the requests in logs under today's policy, at the given level or else each session's own.
func (g *Governor) Replay(ctx context.Context, logs []sessions.Log, level autonomy.Level) (r Replay, err error) {
	type origin struct {
		root      string
		noProject bool
	}
	type inForce struct {
		project *project.Project
		files   ruleSet
	}
	loaded := map[origin]inForce{}
	for _, log := range logs {
		header, err := log.Header()
		if err != nil {
			continue // `sessions` lists it as failed
		}
		from := origin{header.Project, header.Settings.NoProject}
		today, known := loaded[from]
		if !known {
			today.project, err = g.projects.LoadAs(from.root, from.noProject)
			if err == nil {
				today.files, err = g.ruleSetOf(today.project)
			}
			if err != nil {
				return r, err
			}
			defer today.files.init.release()
			loaded[from] = today
		}
		header.Settings.Autonomy = cmp.Or(level, header.Settings.Autonomy)
		judge := sync.OnceValue(func() *policy.Policy { // many sessions have no request
			return g.pastPolicy(today.project, header, today.files)
		})
		if err := r.add(ctx, log, header, judge); err != nil {
			return r, err
		}
	}
	return r, ctx.Err()
}

// add judges the requests of one session.
func (r *Replay) add(ctx context.Context, log sessions.Log, h *sessions.Header, judge func() *policy.Policy) error {
	positions := map[Overturn]int{}
	return log.Each(func(record *sessions.Record) {
		if record.Decision == nil || record.Decision.Call == nil || ctx.Err() != nil {
			return
		}
		r.Requests++
		change := judgeAgain(ctx, judge(), record)
		if change.Was == change.Now {
			return
		}
		change.Session = h.ID
		change.Name = h.Name
		if _, known := positions[change]; !known {
			positions[change] = len(r.Changes)
			r.Changes = append(r.Changes, change)
		}
		r.Changes[positions[change]].Times++
	})
}

// judgeAgain compares today's verdict on a request with the logged one. It compares verdicts and not outcomes,
// so a person's answer to an ask does not count as a difference.
func judgeAgain(ctx context.Context, p *policy.Policy, r *sessions.Record) Overturn {
	decide := p.Review
	if r.Type == sessions.RecordDecision {
		decide = p.Decide
	}
	ruling := decide(ctx, *r.Decision.Call)
	change := Overturn{Title: r.Decision.Title, Now: ruling.Verdict, Source: ruling.Source, Reason: ruling.Reason}
	for _, action := range r.Decision.Actions {
		if action.Verdict.Stricter(change.Was) {
			change.Was = action.Verdict
		}
	}
	return change
}
