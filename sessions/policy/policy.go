// Package policy decides permission requests. It splits a request into actions and judges each alone.
//
// It looks at the file system, to resolve paths and globs, and changes nothing.
package policy

import (
	"context"
	"slices"
	"sync"
)

// Hook gives its opinion of one action. All the actions of one request, and no others, share a ctx.
type Hook func(ctx context.Context, subject Subject, action Action) Opinion

type requestKey struct{}

// Ruling is the policy's answer to a request: the opinion of its strictest action.
type Ruling struct {
	Opinion
	// Summary says what is asked, in full, such as "run go test ./...".
	Summary string   `json:"summary"`
	Actions []Action `json:"actions"`
}

// Violation reports whether the request does what a rule denies, or edits in a read-only session.
func (r *Ruling) Violation() bool {
	return slices.ContainsFunc(r.Actions, func(a Action) bool {
		return a.ruled || (a.Verdict == Deny && a.Kind == Edit && a.Source == SourceReadOnly)
	})
}

// Ordinary reports whether the request is allowed, and is only reads inside the tree or bookkeeping.
func (r *Ruling) Ordinary(s *Subject) bool {
	return r.Verdict == Allow && !slices.ContainsFunc(r.Actions, func(a Action) bool {
		outside := func(path string) bool { return !within(s.Tree, path) }
		return !a.Reads() || (a.Path != "" && outside(a.Path)) ||
			(a.cmd != nil && slices.ContainsFunc(a.cmd.paths, outside))
	})
}

// Policy is everything that has a say on one session's requests. It must not change once it is used.
type Policy struct {
	Subject Subject
	Rules   []*Rule
	Hooks   []Hook

	bindOnce sync.Once
	bound    []boundRule
}

// With returns a policy that has more rules.
func (p *Policy) With(rules ...*Rule) *Policy {
	return &Policy{Subject: p.Subject, Rules: slices.Concat(p.Rules, rules), Hooks: p.Hooks}
}

// Decide rules on a call.
func (p *Policy) Decide(ctx context.Context, call Call) Ruling {
	return p.rule(ctx, call, p.Hooks, true)
}

// Review rules on a call that has already run. It does not search folders, which have changed since.
func (p *Policy) Review(ctx context.Context, call Call) Ruling {
	return p.rule(ctx, call, p.Hooks, false)
}

// ReviewByRules is Review without the hooks, so it never waits.
func (p *Policy) ReviewByRules(call Call) Ruling {
	return p.rule(context.Background(), call, nil, false)
}

func (p *Policy) rule(ctx context.Context, call Call, hooks []Hook, sweeps bool) Ruling {
	p.bindOnce.Do(p.bind)
	if len(hooks) > 0 {
		ctx = context.WithValue(ctx, requestKey{}, nil)
	}
	actions, summary := split(&p.Subject, &call)
	ruling := Ruling{Summary: summary, Actions: actions[:0]}
	for i := range actions {
		a := &actions[i]
		p.judge(ctx, a, hooks)
		if sweeps && a.sweep != nil && a.Verdict != Deny {
			p.judgeContents(a)
		}
		if (a.role != direct && !a.Verdict.Stricter(Allow)) || slices.ContainsFunc(ruling.Actions, a.repeats) {
			continue
		}
		// Between equals, the one that no new rule could change explains more.
		if a.Verdict.Stricter(ruling.Verdict) ||
			(a.Verdict == Ask && ruling.Verdict == Ask && a.pinned && ruling.Reason == "") {
			ruling.Opinion = a.Opinion
		}
		ruling.Actions = append(ruling.Actions, *a)
	}
	if ruling.Verdict == "" {
		ruling.Opinion = Opinion{
			Verdict: Ask,
			Source:  SourceOpaque,
			Reason:  "the request does not say what it would do",
		}
	}
	return ruling
}

func (a *Action) repeats(b Action) bool {
	return a.Path == b.Path && a.Command == b.Command && a.Kind == b.Kind && a.URL == b.URL && a.Opinion == b.Opinion &&
		(a.Kind != Execute || a.Verdict != Ask || a.Opaque || (b.cmd != nil && slices.Equal(a.cmd.env, b.cmd.env)))
}

// judge is the one place where an action gets its verdict: deny beats ask beats allow, whoever said it.
func (p *Policy) judge(ctx context.Context, a *Action, hooks []Hook) {
	for i := range p.bound {
		if r := &p.bound[i]; r.Effect.Stricter(a.Verdict) {
			a.hear(r.opinion(&p.Subject, a))
		}
	}
	a.ruled = a.Verdict == Deny
	if !a.ruled && a.role != guess {
		for _, hook := range hooks {
			if said := hook(ctx, p.Subject, *a); said.Verdict != Allow || !a.disguised() {
				a.hear(said)
			}
			if plainly, differs := a.plainly(); differs {
				if said := hook(ctx, p.Subject, plainly); said.Verdict != Allow {
					a.hear(said)
				}
			}
		}
	}
	a.hear(p.Subject.floor(a))
	a.pinned = a.Verdict.Stricter(Allow)
	if a.Verdict != "" {
		return
	}
	if a.role == direct ||
		(a.Kind != Fetch && ((a.cmd == nil && a.role == operand) ||
			(a.cmd != nil && a.cmd.unspoken && (a.role == operand || a.cmd.reads)))) {
		a.Opinion = p.Subject.fallback(a)
		a.byDefault = true
		if a.Kind == Execute && a.cmd != nil {
			a.cmd.unspoken = a.Verdict == Allow
		}
	}
}

func (a *Action) hear(said Opinion) {
	if said.Verdict.Stricter(a.Verdict) {
		a.Opinion = said
	}
}

// disguised reports whether Program does not say all about what runs, so that a hook's allow must not count.
func (a *Action) disguised() bool {
	return a.Kind == Execute && a.cmd != nil &&
		(len(a.cmd.env) > 0 || (a.cmd.words[0] != a.Program && !isSystemProgram(a.cmd.words[0])))
}

// plainly returns `git -C x push` as `git push`, for a hook that restricts by the first argument.
func (a *Action) plainly() (plain Action, differs bool) {
	if a.Kind != Execute || len(a.Args) == 0 || !isOption(a.Args[0]) || programName(a.Program) != "git" {
		return plain, false
	}
	plain = *a
	plain.Program = "git"
	plain.Args = fromSubcommand(a.Args)
	plain.Command = "git " + quoteAll(plain.Args)
	return plain, len(plain.Args) > 0
}
