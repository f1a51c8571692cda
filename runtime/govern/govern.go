// Package govern puts together what has a say on a session's requests: the rules, init.lua, the hooks
// and budget of a script, and what a person has granted. It keeps that up to date while the session
// lives, logs the part that comes from no file, and restores it on a resume.
package govern

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/fspath"
	"meltemi/runtime/project"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
	"meltemi/sessions/policy"
)

// Governor governs the sessions of one process.
type Governor struct {
	store    *store.Store
	projects project.Loader
	inits    inits

	mu   sync.Mutex // guards live, and each one's files and grants; never taken under a session's lock
	live []*Governed
}

// New returns a governor that runs Lua files with load.
func New(known *store.Store, projects project.Loader, load LoadInit) *Governor {
	return &Governor{store: known, projects: projects, inits: inits{load: load}}
}

// ruleSet is what a project's files, and the user's, say. Its init must be released.
type ruleSet struct {
	rules []*policy.Rule
	init  *heldInit // nil if there is no init.lua
}

func (g *Governor) ruleSetOf(p *project.Project) (set ruleSet, err error) {
	set.rules, _, err = p.Rules(policy.Parse)
	if err == nil {
		set.init, err = g.inits.hold(p)
	}
	return set, err
}

// policy returns the policy of a subject under these files, with more rules and hooks.
func (set ruleSet) policy(subject policy.Subject, granted []*policy.Rule, hooks []policy.Hook) *policy.Policy {
	if set.init != nil {
		hooks = append([]policy.Hook{set.init.Judge}, hooks...)
	}
	return &policy.Policy{Subject: subject, Rules: slices.Concat(set.rules, granted), Hooks: hooks}
}

// subject describes a session to the policy.
func (g *Governor) subject(header *sessions.Header, entry *fleet.Entry) policy.Subject {
	paths := g.store.Paths
	s := policy.Subject{
		Session:  header.Name,
		Agent:    header.Entry,
		Alias:    entry.Alias,
		Account:  header.Account,
		Dir:      header.Dir,
		Tree:     header.Tree,
		Project:  header.Project,
		Autonomy: header.Settings.Autonomy.OrSafe(),
		Dialect:  dialect.Of(entry.Quirks),
		Guarded:  []string{paths.Config, paths.Data},
		Secret:   []string{paths.InData("accounts")},
	}
	if trees := paths.Trees(); !fspath.IsWithin(paths.Data, trees) {
		s.Guarded = append(s.Guarded, trees)
	}
	if header.Worktree != nil {
		s.Carried = func() []string { return worktree.Carried(paths, header.Project, header.ID) }
	}
	if home, err := os.UserHomeDir(); err == nil {
		s.Home = fspath.Canonical(home)
	}
	// The user's files may be links into a repository of dotfiles, where an agent works.
	for _, path := range g.projects.UserFiles() {
		target, err := filepath.EvalSymlinks(path)
		if err == nil && filepath.Dir(target) != paths.Config {
			s.Guarded = append(s.Guarded, target)
		}
	}
	return s
}

// pastSubject is subject for a session whose agent may no longer be installed.
func (g *Governor) pastSubject(p *project.Project, header *sessions.Header) policy.Subject {
	agent, _ := p.Fleet.Lookup(header.Entry)
	return g.subject(header, &agent.Entry)
}

func (g *Governor) liveNow() []*Governed {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.live), func(s *Governed) bool { return s.session.Ended() })
}

// Reload reads the rules and runs init.lua afresh, and applies them to this process's live sessions,
// whose names it returns. If anything fails to load, every session keeps the policy that it has.
func (g *Governor) Reload() (reloaded []string, err error) {
	g.inits.retireAll() // a module that the user's file requires may have changed
	sets := map[*Governed]ruleSet{}
	defer func() {
		for _, leftOver := range sets {
			leftOver.init.release()
		}
	}()
	for _, s := range g.liveNow() {
		header := s.session.Header()
		p, err := g.projects.ForSession(header.Project, header.Settings.NoProject)
		if err != nil {
			return nil, err
		}
		sets[s], err = g.ruleSetOf(p)
		if err != nil {
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.live {
		if set, loaded := sets[s]; loaded {
			sets[s] = s.exchange(set)
			reloaded = append(reloaded, s.session.Header().Name)
		}
	}
	slices.Sort(reloaded)
	return reloaded, nil
}

// Check loads the configuration, the rules and the Lua that are in force for dir, and returns the first error.
func (g *Governor) Check(dir string) error {
	p, err := g.projects.Load(dir)
	if err != nil {
		return err
	}
	set, err := g.ruleSetOf(p)
	set.init.release()
	return err
}

// DeniedEdits returns those of paths, relative to the session's tree, that a rule forbids it to edit.
func (g *Governor) DeniedEdits(header *sessions.Header, paths []string) (denied []policy.Action, err error) {
	p, err := g.projects.LoadAs(header.Project, header.Settings.NoProject)
	if err != nil {
		return nil, err
	}
	rules, _, err := p.Rules(policy.Parse)
	if err != nil {
		return nil, err
	}
	judge := &policy.Policy{Subject: g.pastSubject(p, header), Rules: rules}
	judge.Subject.Autonomy = autonomy.Safe
	for _, path := range paths {
		ruling := judge.ReviewByRules(dialect.Imagine(dialect.Edit, filepath.Join(header.Tree, path)))
		if ruling.Verdict == policy.Deny {
			denied = append(denied, policy.Action{Kind: dialect.Edit, Path: path, Opinion: ruling.Opinion})
		}
	}
	return denied, nil
}
