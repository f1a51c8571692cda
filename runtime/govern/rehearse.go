package govern

import (
	"cmp"
	"slices"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/runtime/access"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
	"meltemi/sessions/policy"
)

// Choice describes the session whose policy a `policy` verb is asked about.
type Choice struct {
	Agent     string         `json:"agent,omitzero" short:"a" help:"the agent or profile that asks" complete:"agent"`
	Autonomy  autonomy.Level `json:"autonomy,omitzero" help:"the level of the session that asks" enum:"read-only,safe,edits,autonomous"`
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

// Rehearse returns the policy of a session opened in place in dir. The agent need not be named or installed.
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
	subject := g.subject(&sessions.Header{
		Name:     "check",
		Entry:    agent.Entry.ID,
		Account:  agent.Account,
		Project:  p.Root,
		Tree:     p.Root,
		Dir:      dir,
		Settings: sessions.Settings{Autonomy: cmp.Or(choice.Autonomy, agent.Autonomy, p.Config.Sessions.Autonomy)},
	}, &fleet.Entry{Alias: agent.Entry.Alias})
	return &Rehearsal{
		Policy:    ruleSet{rules, init}.policy(subject, nil, terms.hooks(access.Principal{})),
		HasInit:   init != nil,
		Unused:    unused,
		Untrusted: p.Untrusted,
	}, nil
}

// Listing is the result of `policy list`.
type Listing struct {
	Autonomy autonomy.Level `json:"autonomy"`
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
