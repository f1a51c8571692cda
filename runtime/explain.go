package runtime

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// Rehearsal is the policy that a session would have, without an agent.
type Rehearsal struct {
	*policy.Policy
	// Unused lists the project's allow rules that wait for trust, and Untrusted the files that do.
	Unused    []*policy.Rule
	Untrusted []string
}

// Rehearse returns the policy of a session that c opened in place. The agent need not be named or installed.
func (d *Daemon) Rehearse(c *Caller, agentName, autonomy string, noProject bool) (*Rehearsal, error) {
	project, err := d.project(c.Dir, noProject)
	if err != nil {
		return nil, err
	}
	agent, err := project.Fleet.Lookup(agentName)
	if err != nil && agentName != "" {
		return nil, err
	}
	var set ruleSet
	r := &Rehearsal{Untrusted: project.Untrusted}
	set.rules, r.Unused, err = d.rulesOf(project, policy.Parse)
	if err != nil {
		return nil, err
	}
	set.init, err = d.initOf(project)
	if err != nil {
		return nil, err
	}
	session := governed{hooks: c.Hooks}
	session.apply(d.subject(&sessions.Header{
		Name:     "check",
		Entry:    agent.Entry.ID,
		Account:  agent.Account,
		Project:  project.Root,
		Tree:     project.Root,
		Dir:      d.inMainTree(c.Dir, project.Root),
		Settings: sessions.Settings{Autonomy: cmp.Or(autonomy, agent.Autonomy, project.Config.Sessions.Autonomy)},
	}, &fleet.Entry{Alias: agent.Entry.Alias}), set)
	r.Policy = session.policy.Load()
	return r, nil
}

// inMainTree returns dir, or root if dir is in one of its sessions' worktrees.
func (d *Daemon) inMainTree(dir, root string) string {
	if strings.HasPrefix(dir, d.Paths.InData("worktrees")) {
		return root
	}
	return dir
}

// PolicyCase is the outcome of one example or test.
type PolicyCase struct {
	Source  string `json:"source"` // file:line
	Name    string `json:"name"`
	Problem string `json:"problem,omitzero"` // empty if it passed
}

const luaTestEnding = "_test.lua"

// TestPolicy runs the rules' examples, and the Lua tests in files. With no files it runs the
// *_test.lua of the config folder and of the project, and lists those that wait for trust.
func (d *Daemon) TestPolicy(c *Caller, files []string) (cases []PolicyCase, skipped []string, err error) {
	project, err := d.Project(c.Dir)
	if err != nil {
		return nil, nil, err
	}
	rules, unused, err := d.rulesOf(project, policy.ParseUnchecked)
	if err != nil {
		return nil, nil, err
	}
	for _, rule := range slices.Concat(rules, unused) {
		for _, example := range rule.Examples() {
			cases = append(cases, PolicyCase{rule.Source, example.Name, example.Problem})
		}
	}
	if slices.ContainsFunc(cases, func(c PolicyCase) bool { return c.Problem != "" }) {
		return cases, nil, nil // the policy does not load, so every Lua test would fail
	}
	if _, err := d.initOf(project); err != nil {
		return nil, nil, err
	}
	var tests []LuaFile
	if len(files) == 0 {
		own, err := names(d.Paths.Config)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range slices.Sorted(slices.Values(own)) {
			if strings.HasSuffix(name, luaTestEnding) {
				files = append(files, filepath.Join(d.Paths.Config, name))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(project.files)) {
			if strings.HasSuffix(name, luaTestEnding) && project.inForce {
				tests = append(tests, project.luaFile(name))
			} else if strings.HasSuffix(name, luaTestEnding) {
				skipped = append(skipped, projectFolder+"/"+name)
			}
		}
	}
	for _, path := range files {
		text, err := userfile.Read(path)
		if err != nil {
			return nil, nil, err
		}
		tests = append(tests, LuaFile{Path: path, Text: text})
	}
	for _, file := range tests {
		cases = append(cases, d.runLuaTests(c, file)...)
	}
	return cases, skipped, c.Context.Err()
}

func (d *Daemon) runLuaTests(c *Caller, file LuaFile) []PolicyCase {
	loaded, err := d.LoadInit(c.Dir, []LuaFile{file})
	if err != nil {
		return []PolicyCase{{file.Path, "loads", fault.From(err).Message}}
	}
	defer loaded.Close()
	if cases := loaded.Test(c.Context); len(cases) > 0 {
		return cases
	}
	return []PolicyCase{{file.Path, "has tests", "it never calls m.test"}}
}

// Reversal is a logged request on which today's policy differs.
type Reversal struct {
	Session string         `json:"session"`
	Name    string         `json:"name"`
	Title   string         `json:"title"`
	Was     policy.Verdict `json:"was"`
	Now     policy.Verdict `json:"now"`
	Source  string         `json:"source"` // of today's verdict
	Reason  string         `json:"reason,omitzero"`
	Times   int            `json:"times"` // how often that session asked
}

// Replay judges the requests in the given logs under today's policy, at the given autonomy or else
// each session's own. It returns how many it judged, and those whose verdict changes.
func (d *Daemon) Replay(
	ctx context.Context, logs []sessions.Log, autonomy string,
) (judged int, changed []Reversal, err error) {
	type origin struct {
		root      string
		noProject bool
	}
	projects := map[origin]*Project{}
	sets := map[origin]ruleSet{}
	for _, log := range logs {
		header, err := log.Header()
		if err != nil {
			continue // `sessions` lists it as failed
		}
		from := origin{header.Project, header.Settings.NoProject}
		if projects[from] == nil {
			projects[from], err = d.project(from.root, from.noProject)
			if err == nil {
				sets[from], err = d.ruleSetOf(projects[from])
			}
			if err != nil {
				return 0, nil, err
			}
		}
		header.Settings.Autonomy = cmp.Or(autonomy, header.Settings.Autonomy)
		var session governed
		seen := map[Reversal]int{}
		if err := log.Each(func(r *sessions.Record) {
			if r.Decision == nil || r.Decision.Call == nil || ctx.Err() != nil {
				return
			}
			if session.policy.Load() == nil {
				session.apply(d.pastSubject(projects[from], header), sets[from])
			}
			judged++
			if reversal := reverse(ctx, session.policy.Load(), r); reversal.Was != reversal.Now {
				reversal.Session = header.ID
				reversal.Name = header.Name
				if _, known := seen[reversal]; !known {
					seen[reversal] = len(changed)
					changed = append(changed, reversal)
				}
				changed[seen[reversal]].Times++
			}
		}); err != nil {
			return 0, nil, err
		}
	}
	return judged, changed, ctx.Err()
}

// reverse compares the policy's verdicts, not the outcomes: a person's answer to an ask is no change.
func reverse(ctx context.Context, p *policy.Policy, r *sessions.Record) Reversal {
	decide := p.Review
	if r.Type == sessions.RecordDecision {
		decide = p.Decide
	}
	ruling := decide(ctx, *r.Decision.Call)
	reversal := Reversal{Title: r.Decision.Title, Now: ruling.Verdict, Source: ruling.Source, Reason: ruling.Reason}
	for i := range r.Decision.Actions {
		if verdict := r.Decision.Actions[i].Verdict; verdict.Stricter(reversal.Was) {
			reversal.Was = verdict
		}
	}
	return reversal
}
