package govern

import (
	"cmp"
	"slices"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/runtime/access"
	"meltemi/runtime/project"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
	"meltemi/sessions/policy"
)

// Choice describes the session whose policy a `policy` verb is asked about.
type Choice struct {
	Agent     string         `json:"agent,omitzero" short:"a" help:"the agent or profile that asks" complete:"agent"`
	Autonomy  autonomy.Level `json:"autonomy,omitzero" help:"the level of the session that asks" enum:"read-only,safe,edits,sandboxed,autonomous"`
	Here      bool           `json:"here,omitzero" help:"ask about a session that works in place"`
	NoProject bool           `json:"no_project,omitzero" help:"use only the deny and ask rules of the project's own files"`
}

// Rehearsal is the policy that a session would have, without an agent. Do not keep it: its Lua is freed once the
// files change.
type Rehearsal struct {
	*policy.Policy
	HasInit bool
	// Unused lists the project's allow rules that wait for trust, and Untrusted the files that do.
	Unused    []*policy.Rule
	Untrusted []string
}

// Rehearse returns the policy of the session that would open in dir, with the user's files for its tree.
// The agent need not be named or installed.
func (g *Governor) Rehearse(dir string, choice Choice, terms Terms) (*Rehearsal, error) {
	p, err := g.projects.LoadAs(dir, choice.NoProject)
	if err != nil {
		return nil, err
	}
	agent, err := p.Fleet.Lookup(choice.Agent)
	if err != nil && choice.Agent != "" {
		return nil, err
	}
	rules, unused, err := p.Rules(policy.Parse)
	if err != nil {
		return nil, err
	}
	init, err := g.inits.hold(p)
	if err != nil {
		return nil, err
	}
	defer init.release()
	if _, inWorktree := g.store.InTrees(dir); inWorktree {
		dir = p.Root
	}
	header := &sessions.Header{
		ID:       "check",
		Name:     "check",
		Entry:    agent.Entry.ID,
		Account:  agent.Account,
		Project:  p.Root,
		Tree:     p.Root,
		Dir:      dir,
		Settings: sessions.Settings{Autonomy: cmp.Or(choice.Autonomy, agent.Autonomy, p.Config.Sessions.Autonomy)},
	}
	var box *sandbox.Sandbox
	if !choice.Here && !p.Config.Sessions.InPlace() && worktree.IsRepo(p.Root) {
		header.Settings.Autonomy = cmp.Or(header.Settings.Autonomy, autonomy.Sandboxed)
		box, err = g.likelySandbox(p, header, &agent)
		if err != nil {
			return nil, err
		}
	}
	subject := g.subject(header, &fleet.Entry{Alias: agent.Entry.Alias})
	return &Rehearsal{
		Policy:    ruleSet{rules, init}.policyWithin(box, subject, terms.hooks(access.Principal{})),
		HasInit:   init != nil,
		Unused:    unused,
		Untrusted: p.Untrusted,
	}, nil
}

// likelySandbox returns the one that a session with its own tree would get, or nil. An agent that is not named is
// taken to be one that can have it.
func (g *Governor) likelySandbox(
	p *project.Project, header *sessions.Header, agent *fleet.Agent,
) (*sandbox.Sandbox, error) {
	if agent.Name == "" {
		agent = nil
	}
	isPossible := p.Config.Sandbox.Mode.Tries() && (agent == nil || agent.Entry.CanBeSandboxed())
	if !isPossible || sandbox.Try() != nil {
		return nil, nil
	}
	return g.NewSandbox(p, header, agent, nil)
}

// Tier is what would contain the session.
func (r *Rehearsal) Tier() sessions.Tier {
	if r.Subject.Sandbox == nil {
		return sessions.TierNone
	}
	return sessions.TierMeltemi
}

// Listing is the result of `policy list`.
type Listing struct {
	Autonomy autonomy.Level `json:"autonomy"`
	Sandbox  sessions.Tier  `json:"sandbox"`
	Rules    []*policy.Rule `json:"rules"`
	// Unused is the project's allow rules that wait for trust.
	Unused      []*policy.Rule `json:"unused"`
	Lua         bool           `json:"lua"` // an init.lua is loaded, and may have hooks
	Untrusted   []string       `json:"untrusted"`
	Reads       []string       `json:"built_in_reads"`
	Bookkeeping []string       `json:"bookkeeping"`
	Variables   []string       `json:"harmless_variables"`
	Guarded     []string       `json:"guarded"`
	Secret      []string       `json:"secret"`
	Subject     policy.Subject `json:"-"`
}

// List describes the rules that apply to the subject, and what is built in.
func (r *Rehearsal) List() Listing {
	secret := slices.Concat(policy.SecretNames, []string{".env.*"})
	for _, ending := range policy.SecretEndings {
		secret = append(secret, "*"+ending)
	}
	forOthers := func(rule *policy.Rule) bool { return !rule.IsFor(&r.Subject) }
	return Listing{
		Autonomy:    r.Subject.Autonomy,
		Sandbox:     r.Tier(),
		Rules:       slices.DeleteFunc(slices.Clone(r.Rules), forOthers),
		Unused:      r.Unused,
		Lua:         r.HasInit,
		Untrusted:   r.Untrusted,
		Reads:       policy.BuiltInReads,
		Bookkeeping: dialect.Bookkeeping,
		Variables:   policy.HarmlessVariables,
		Guarded:     slices.Concat(policy.GuardedNames(), r.Subject.Guarded),
		Secret:      secret,
		Subject:     r.Subject,
	}
}
