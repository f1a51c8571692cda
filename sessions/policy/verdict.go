package policy

import (
	"context"
	"slices"

	"meltemi/internal/shellword"
	"meltemi/sessions/dialect"
)

// rule is the verdict, as the manual states it:
//
//  1. For an action, deny beats ask beats allow, whoever said it.
//  2. If nobody spoke, the autonomy level decides.
//  3. The request gets the verdict of its strictest action.
func (p *Policy) rule(ctx context.Context, call dialect.ToolCall, hooks []Hook, searchFolders bool) Ruling {
	p.bindOnce.Do(p.bind)
	actions, summary := split(&p.Subject, &call)
	request := RequestID(lastRequestID.Add(1))
	ruling := Ruling{Summary: summary, Actions: actions[:0]}
	for i := range actions {
		action := &actions[i]
		action.Request = request
		p.hearEveryone(ctx, action, hooks)
		if action.Verdict == "" {
			p.applyAutonomy(action)
		}
		if searchFolders && action.sweep != nil && action.Verdict != Deny {
			p.judgeContents(action)
		}
		p.Subject.judgeEdge(action)
		ruling.keepStrictest(action)
	}
	if ruling.Verdict == "" {
		ruling.Opinion = Opinion{Ask, SourceOpaque, "the request does not say what it would do"}
	}
	return ruling
}

// hearEveryone gives an action the strictest opinion of the rules, the hooks and the built-in limits.
// It leaves the verdict empty if none of them speaks.
func (p *Policy) hearEveryone(ctx context.Context, a *Action, hooks []Hook) {
	for i := range p.bound {
		if rule := &p.bound[i]; rule.Effect.Stricter(a.Verdict) {
			a.hear(rule.opinion(&p.Subject, a))
		}
	}
	a.deniedByRule = a.Verdict == Deny
	if !a.deniedByRule && a.role != guess {
		for _, hook := range hooks {
			p.hearHook(ctx, a, hook)
		}
	}
	if a.Opaque && p.Subject.trustsSandbox() && p.mayEvadeRules(a) {
		a.unread = true
	}
	a.hear(p.Subject.floor(a))
	p.Subject.guardCarried(a)
	a.beyondAllowing = a.Verdict.Stricter(Allow)
}

// hear takes an opinion if it is stricter than those heard so far.
func (a *Action) hear(said Opinion) {
	if said.Verdict.Stricter(a.Verdict) {
		a.Opinion = said
	}
}

// hearHook asks a hook. Its ask or deny always counts; its allow only if it saw all that will run.
func (p *Policy) hearHook(ctx context.Context, a *Action, hook Hook) {
	said := hook(ctx, p.Subject, *a)
	if said.Verdict != Allow || !a.disguised() {
		a.hear(said)
	}
	if plain, differs := a.withoutGitOptions(); differs {
		said := hook(ctx, p.Subject, plain)
		if said.Verdict != Allow {
			a.hear(said)
		}
	}
}

// applyAutonomy lets the session's level decide an action on which nobody spoke.
func (p *Policy) applyAutonomy(a *Action) {
	if !a.needsOwnVerdict() {
		return
	}
	a.Opinion = p.Subject.fallback(a)
	a.byDefault = true
	if a.Kind == Execute && a.cmd != nil {
		a.cmd.allowedByLevel = a.Verdict == Allow
	}
}

// needsOwnVerdict reports whether the autonomy level must judge the action. A rule or a hook that
// allows a command has allowed its files with it. The level vouches for less: when it allows a
// command, it also judges the files that the command is known to touch.
func (a *Action) needsOwnVerdict() bool {
	switch {
	case a.role == direct:
		return true
	case a.Kind == Fetch: // an address among a command's arguments
		return false
	case a.cmd == nil: // a folder or a file given to a tool
		return a.role == operand
	}
	knownToTouch := a.role == operand || a.cmd.reads
	return a.cmd.allowedByLevel && knownToTouch
}

// keepStrictest adds a judged action to the ruling, whose verdict is that of its strictest action.
func (r *Ruling) keepStrictest(a *Action) {
	addsNothing := a.role != direct && !a.Verdict.Stricter(Allow)
	if addsNothing || slices.ContainsFunc(r.Actions, a.repeats) {
		return
	}
	// Of two actions that both ask, show the one that no allow rule could settle.
	explainsBetter := a.Verdict == Ask && r.Verdict == Ask && a.beyondAllowing && r.Reason == ""
	// Whatever else asks, the person must see which of their files a push could publish.
	namesCarried := a.Source == SourceCarried && r.Verdict == Ask
	if a.Verdict.Stricter(r.Verdict) || explainsBetter || namesCarried {
		r.Opinion = a.Opinion
	}
	r.Actions = append(r.Actions, *a)
}

// repeats reports whether listing a beside b would tell a person nothing new.
func (a *Action) repeats(b Action) bool {
	sameTarget := a.Path == b.Path && a.Command == b.Command && a.URL == b.URL
	if !sameTarget || a.Kind != b.Kind || a.Opinion != b.Opinion {
		return false
	}
	// A rule saved for a command names its variables, so the same words with other variables are listed again.
	couldBeSaved := a.Kind == Execute && a.Verdict == Ask && !a.Opaque
	return !couldBeSaved || (b.cmd != nil && slices.Equal(a.cmd.env, b.cmd.env))
}

// disguised reports whether Program leaves out something about what runs: a variable that is set
// for it, or a path that is not the system's.
func (a *Action) disguised() bool {
	if a.Kind != Execute || a.cmd == nil {
		return false
	}
	written := a.cmd.words[0]
	isAnotherProgram := written != a.Program && !isSystemProgram(written)
	return len(a.cmd.env) > 0 || isAnotherProgram
}

// withoutGitOptions returns `git -C x push` as `git push`, for a hook that restricts by the first argument.
func (a *Action) withoutGitOptions() (plain Action, differs bool) {
	startsWithOption := len(a.Args) > 0 && isOption(a.Args[0])
	if a.Kind != Execute || !startsWithOption || programName(a.Program) != "git" {
		return plain, false
	}
	plain = *a
	plain.Program = "git"
	plain.Args = fromSubcommand(a.Args)
	plain.Command = "git " + shellword.Join(plain.Args)
	return plain, len(plain.Args) > 0
}
