package govern

import (
	"context"
	"path/filepath"
	"slices"
	"sync/atomic"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/runtime/access"
	"meltemi/runtime/project"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/store"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// Script is running Lua whose permission hooks govern the sessions that it opens.
type Script interface {
	// Name says which Lua it is, in the log. A later run under the same name may resume its sessions.
	Name() string
	// HasHooks reports whether it has set any yet. When that changes, it must call Governor.Record.
	HasHooks() bool
	Judge(ctx context.Context, subject policy.Subject, action policy.Action) policy.Opinion
}

// Terms are what a caller brings to the sessions that it opens.
type Terms struct {
	Scripts []Script
	// Budget, if set, is shared by them. When it gets a limit, the caller must call Governor.Record.
	Budget *sessions.Budget
}

// Restricts reports whether a session would be freer without these terms.
func (t Terms) Restricts() bool {
	return slices.ContainsFunc(t.Scripts, Script.HasHooks) || t.limitsCost()
}

func (t Terms) limitsCost() bool { return t.Budget != nil && t.Budget.Limit() > 0 }

// hooks returns the scripts' hooks. An agent could write a script, so unless a person is the caller they may ask
// or deny, but not allow.
func (t Terms) hooks(by access.Principal) (hooks []policy.Hook) {
	for _, script := range t.Scripts {
		if by.IsPerson() {
			hooks = append(hooks, script.Judge)
		} else {
			hooks = append(hooks, withoutAllows(script.Judge))
		}
	}
	return hooks
}

func withoutAllows(hook policy.Hook) policy.Hook {
	return func(ctx context.Context, subject policy.Subject, action policy.Action) policy.Opinion {
		if said := hook(ctx, subject, action); said.Verdict != policy.Allow {
			return said
		}
		return policy.Opinion{}
	}
}

// Run describes a run of a session that is about to start.
type Run struct {
	Project *project.Project
	Header  *sessions.Header
	Entry   *fleet.Entry
	By      access.Principal
	Terms   Terms
	// Sandbox is nil if it has none. It is given the run's policy.
	Sandbox *sandbox.Sandbox
	// Earlier is what governed its last run.
	Earlier sessions.Governance
}

// Governed is what governs one run of a session.
type Governed struct {
	// Budgets are the cost limits that it shares with other sessions.
	Budgets []*sessions.Budget

	governor *Governor
	session  *sessions.Session
	subject  policy.Subject
	scripts  []Script
	hooks    []policy.Hook
	policy   atomic.Pointer[policy.Policy]

	// The governor's lock guards these.
	files   ruleSet
	granted []*policy.Rule // by `allow --session`
}

// Prepare works out what governs a run, and refuses one that would be freer than the last. It creates
// nothing. The caller must End the result.
func (g *Governor) Prepare(run Run) (s *Governed, err error) {
	if err := requireScripts(run); err != nil {
		return nil, err
	}
	s = &Governed{
		governor: g,
		subject:  within(run.Sandbox, g.subject(run.Header, run.Entry)),
		scripts:  run.Terms.Scripts,
		hooks:    run.Terms.hooks(run.By),
		granted:  restoreGrants(run.Earlier.Grants),
	}
	if run.Header.MayWrite != "" {
		s.hooks = append(s.hooks, writingOnly(run.Header.Tree, run.Header.MayWrite))
	}
	s.Budgets, err = g.budgetsOf(run)
	if err != nil {
		return nil, err
	}
	s.files, err = g.ruleSetOf(run.Project)
	if err != nil {
		return nil, err
	}
	s.apply()
	if run.Sandbox != nil {
		run.Sandbox.Policy = s.Policy
	}
	return s, nil
}

const dropScript = "`direct %s --without-script PROMPT` goes on without the script's hooks and budget"

func requireScripts(run Run) error {
	for _, name := range run.Earlier.Scripts {
		isBack := func(script Script) bool { return script.Name() == name && script.HasHooks() }
		if !slices.ContainsFunc(run.Terms.Scripts, isBack) {
			return fault.Ungoverned.Errorf("%s ran under the permission hooks of %s, which are not in force here",
				run.Header.Name, name).
				Try("resume it from that script; or "+dropScript, run.Header.Name)
		}
	}
	return nil
}

// budgetsOf adds the last run's budgets to the caller's, unless a person has set a new limit.
func (g *Governor) budgetsOf(run Run) (budgets []*sessions.Budget, err error) {
	if run.Terms.Budget != nil {
		budgets = append(budgets, run.Terms.Budget)
	}
	if run.By.IsPerson() && run.Terms.limitsCost() {
		return budgets, nil
	}
	for _, id := range run.Earlier.Budgets {
		if run.Terms.limitsCost() && g.ledgerID(run.Terms.Budget) == id {
			continue
		}
		budget, err := sessions.OpenBudget(g.store.Ledger(filepath.Base(id)))
		if err != nil {
			return nil, fault.Ungoverned.Errorf("%s drew on a script's budget, which cannot be read: %w",
				run.Header.Name, err).
				Try(dropScript, run.Header.Name)
		}
		if spent := budget.Admit(); spent != nil {
			return nil, fault.From(spent).Try(dropScript, run.Header.Name)
		}
		budgets = append(budgets, budget)
	}
	return budgets, nil
}

// ledgerID gives a budget a ledger, unless it has one, and returns its id.
func (g *Governor) ledgerID(budget *sessions.Budget) string {
	return filepath.Base(budget.Keep(g.store.Ledger(store.NewID())))
}

// Policy returns the policy in force.
func (s *Governed) Policy() *policy.Policy { return s.policy.Load() }

func (s *Governed) apply() { s.policy.Store(s.files.policy(s.subject, s.granted, s.hooks)) }

// Begin logs what governs the session, and has init.lua's handlers hear of it. Its agent has not started.
func (s *Governed) Begin(session *sessions.Session) {
	g := s.governor
	g.mu.Lock()
	defer g.mu.Unlock()
	s.session = session
	g.live = append(g.live, s)
	s.record()
	if s.files.init != nil {
		s.files.init.Watch(session)
	}
}

// End lets go of a run that has ended, or that never began.
func (s *Governed) End() {
	g := s.governor
	g.mu.Lock()
	defer g.mu.Unlock()
	g.live = slices.DeleteFunc(g.live, func(other *Governed) bool { return other == s })
	s.files.init.release()
}

// exchange puts other files in force, and returns the old ones. No event is lost between their
// handlers, and none is heard twice.
func (s *Governed) exchange(next ruleSet) (old ruleSet) {
	old = s.files
	s.files = next
	s.apply()
	cursor := s.session.Logged()
	if old.init != nil {
		old.init.Abandon(s.session, cursor)
	}
	if next.init != nil {
		next.init.Adopt(s.session, cursor)
	}
	return old
}

// Record logs any change in what governs this process's sessions.
func (g *Governor) Record() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.live {
		s.record()
	}
}

func (s *Governed) record() {
	var now sessions.Governance
	for _, script := range s.scripts {
		if script.HasHooks() {
			now.Scripts = append(now.Scripts, script.Name())
		}
	}
	for _, budget := range s.Budgets {
		if budget.Limit() > 0 {
			now.Budgets = append(now.Budgets, s.governor.ledgerID(budget))
		}
	}
	for _, rule := range s.granted {
		now.Grants = append(now.Grants, rule.TOML())
	}
	s.session.Govern(now)
}
