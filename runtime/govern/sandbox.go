package govern

import (
	"sync"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/runtime/project"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/store"
	"meltemi/sessions"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// NewSandbox returns the sandbox of a session, which still needs its Policy. agent is nil for one in which
// no agent runs.
func (g *Governor) NewSandbox(
	p *project.Project, header *sessions.Header, agent *fleet.Agent, granted grant.Set,
) (*sandbox.Sandbox, error) {
	config := sandbox.Config{
		Place: sandbox.Place{
			Paths: g.store.Paths, ID: header.ID, Project: header.Project, Tree: header.Tree, Dir: header.Dir,
		},
		Name:     header.Name,
		Settings: p.Config.Sandbox,
		Granted:  granted,
		Logins:   p.Fleet.Logins(),
	}
	if agent != nil {
		config.Agent = agent.Footprint(fleet.Site{
			Project: header.Project, Trusted: p.Trusted, Provider: header.Settings.Provider, MCP: p.Config.MCP,
		})
	}
	return sandbox.New(config)
}

// within returns the subject as it is in a sandbox, which may be nil.
func within(box *sandbox.Sandbox, s policy.Subject) policy.Subject {
	if box == nil {
		return s
	}
	s.Sandbox = box
	if s.Tree != s.Project {
		s.Stored = s.Tree
	}
	s.Dir = box.Seen(s.Dir)
	s.Tree = s.Project
	return s
}

// SandboxOf returns a session's sandbox from its log and today's files, for running a command there. The session may
// be live or have ended. Do not keep the result: the Lua of its policy is freed once the files change.
func (g *Governor) SandboxOf(session store.Found) (*sandbox.Sandbox, error) {
	if !session.Header.Sandboxed() {
		return nil, NoSandbox(session.Header)
	}
	past, err := session.Log.History()
	if err != nil {
		return nil, err
	}
	header := past.Latest(*session.Header)
	p, err := g.projects.LoadAs(header.Project, header.Settings.NoProject)
	if err != nil {
		return nil, err
	}
	box, err := g.NewSandbox(p, header, nil, past.Granted)
	if err != nil {
		return nil, err
	}
	files, err := g.ruleSetOf(p)
	if err != nil {
		return nil, err
	}
	defer files.init.release()
	if !header.Settings.Autonomy.Exceeds(autonomy.Sandboxed) { // the command is the person's, whatever the agent may do
		header.Settings.Autonomy = autonomy.Sandboxed
	}
	box.Policy = sync.OnceValue(func() *policy.Policy {
		return files.policy(within(box, g.pastSubject(p, header)), restoreGrants(past.Governance.Grants), nil)
	})
	return box, nil
}

// NoSandbox is the refusal to change the sandbox of a session that has none.
func NoSandbox(header *sessions.Header) error {
	return fault.Refused.Errorf("%s has no sandbox, so there is nothing to grant", header.Name).
		Try("its rules and its autonomy say what it may do; `meltemi fleet %s` says how to get a sandbox", header.Agent)
}

// pastPolicy returns the policy that a logged session would have under some files.
func (g *Governor) pastPolicy(p *project.Project, header *sessions.Header, files ruleSet) *policy.Policy {
	var box *sandbox.Sandbox
	if header.Sandboxed() {
		box, _ = g.NewSandbox(p, header, nil, nil) // without it the policy is only stricter; `doctor` reports why
	}
	return files.policyWithin(box, g.pastSubject(p, header), nil)
}

// policyWithin is policy for a subject that may be in a sandbox, which it makes that sandbox's.
func (set ruleSet) policyWithin(box *sandbox.Sandbox, subject policy.Subject, hooks []policy.Hook) *policy.Policy {
	judge := set.policy(within(box, subject), nil, hooks)
	if box != nil {
		box.Policy = func() *policy.Policy { return judge }
	}
	return judge
}
