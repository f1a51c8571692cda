// Package policy decides permission requests. It splits a request into actions and judges each alone.
//
// It looks at the file system, to resolve paths and globs, and changes nothing.
package policy

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"meltemi/sessions/dialect"
)

// Hook gives its opinion of one action.
type Hook func(ctx context.Context, subject Subject, action Action) Opinion

// RequestID tells apart the requests that this process has judged. It is never 0.
type RequestID uint64

var lastRequestID atomic.Uint64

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
		editsReadOnly := a.Verdict == Deny && a.Kind == Edit && a.Source == SourceReadOnly
		return a.deniedByRule || editsReadOnly
	})
}

// Ordinary reports whether the request is allowed, and is only reads inside the tree or bookkeeping.
func (r *Ruling) Ordinary(s *Subject) bool {
	return r.Verdict == Allow && !slices.ContainsFunc(r.Actions, func(a Action) bool {
		return !a.Reads() || a.leaves(s.Tree)
	})
}

// leaves reports whether the action names any path outside tree.
func (a *Action) leaves(tree string) bool {
	outside := func(path string) bool { return !within(tree, path) }
	if a.Path != "" && outside(a.Path) {
		return true
	}
	return a.cmd != nil && slices.ContainsFunc(a.cmd.paths, outside)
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
func (p *Policy) Decide(ctx context.Context, call dialect.ToolCall) Ruling {
	return p.rule(ctx, call, p.Hooks, true)
}

// Review rules on a call that has already run. It does not search folders, which have changed since.
func (p *Policy) Review(ctx context.Context, call dialect.ToolCall) Ruling {
	return p.rule(ctx, call, p.Hooks, false)
}

// ReviewByRules is Review without the hooks, so it never waits.
func (p *Policy) ReviewByRules(call dialect.ToolCall) Ruling {
	return p.rule(context.Background(), call, nil, false)
}
