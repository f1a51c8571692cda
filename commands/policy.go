package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/fleet/autonomy"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/runtime/govern"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
	"meltemi/sessions/policy"
)

func policyVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "policy list", Summary: "List the rules in force here, and what is built in",
			Examples: []string{"policy list", "policy list --json"},
			Access:   Anyone,
		}, listPolicy, showPolicy),
		Define(Spec{
			Name: "policy check", Summary: "Explain the verdict on a command, a path, an address or a tool",
			Help: "Nothing is run but your hooks. The exit status is 0 whatever the verdict.",
			Examples: []string{
				`policy check --command "git status && rm -rf build"`, "policy check --edit src/a.go --autonomy edits",
				"policy check --fetch https://pkg.go.dev/fmt",
			},
			Access: Anyone,
		}, checkPolicy, showPolicyVerdict),
		Define(Spec{
			Name: "policy test", Summary: "Run the rules' examples and the Lua policy tests",
			Help: "With no file, it runs every *_test.lua in the config folder and in a trusted project's " +
				".meltemi.",
			Examples: []string{"policy test", "policy test policy_test.lua"},
			Access:   OwnProcess,
		}, testPolicy, showPolicyTests),
		Define(Spec{
			Name:     "policy replay",
			Summary:  "Judge logged requests under today's policy, and list the verdicts that change",
			Examples: []string{"policy replay", "policy replay api --autonomy edits"},
			Access:   Anyone,
		}, replayPolicy, showPolicyReplay),
		Define(Spec{
			Name: "reload", Summary: "Apply edits of permissions.toml and init.lua to live sessions",
			Help: "If the new policy does not load, the sessions keep the old one. New sessions always read the " +
				"files afresh.",
			Examples: []string{"reload"},
			Access:   Person,
		}, func(c *Call, _ Done) (runtime.Reloaded, error) {
			return c.Daemon.Reload(c.Context, &c.Caller)
		}, showReloaded),
		trustVerb(),
	}
}

func listPolicy(c *Call, choice govern.Choice) (govern.Listing, error) {
	r, err := c.Daemon.Governor.Rehearse(c.Dir, choice, c.Terms)
	if err != nil {
		return govern.Listing{}, err
	}
	return r.List(), nil
}

func styledVerdict(v policy.Verdict) view.Styled {
	padded := fmt.Sprintf("%-5s", v)
	switch v {
	case policy.Allow:
		return view.Green(padded)
	case policy.Deny:
		return view.Red(padded)
	}
	return view.Yellow(padded)
}

// wrapItems writes items after an indent, as many to a line as fit.
func wrapItems(out *view.Stream, indent string, items []string) {
	line := ""
	for i, item := range items {
		if i < len(items)-1 {
			item += ","
		}
		if line != "" && len(indent+line+item) >= min(cmp.Or(out.Width, 80), 100) {
			out.Line("%s%s", indent, strings.TrimSpace(line))
			line = ""
		}
		line += item + " "
	}
	out.Line("%s%s", indent, strings.TrimSpace(line))
}

func showPolicy(console *Console, l govern.Listing) {
	out := console.Out
	for _, rule := range slices.Concat(l.Rules, l.Unused) {
		var note view.Styled
		if slices.Contains(l.Unused, rule) {
			note = view.Yellow("not in force until `trust`")
		}
		out.Line("%s  %s", styledVerdict(rule.Effect), view.Join("  ", view.Dim(l.Subject.Shorten(rule.Source)), note))
		for _, key := range rule.Keys() {
			wrapItems(out, "       ", strings.Split(strings.ReplaceAll(key, `", "`, "\"\x00\""), "\x00"))
		}
	}
	if len(l.Rules)+len(l.Unused) == 0 {
		out.Line("No rules yet. They go in %s/permissions.toml.", l.Subject.Shorten(l.Subject.Guarded[0]))
	}
	if l.Lua {
		out.Line("\nAny hooks in init.lua are asked too.")
	}
	out.Line("\nWhere nobody speaks, autonomy %s decides.", view.Bold(l.Autonomy))
	if l.Autonomy == autonomy.Sandboxed && l.Sandbox == sessions.TierNone {
		out.Line("A session here would have no sandbox, so that acts as %s.", autonomy.Edits)
	}
	for _, part := range []struct {
		title string
		items []string
	}{
		{"Commands that count as reads, inside the tree", l.Reads},
		{"Bookkeeping tools, which are allowed", l.Bookkeeping},
		{"Variables that may be set before a command", l.Variables},
		{"Files that grant rights or run code; changing one always asks", l.Guarded},
		{"Files that usually hold secrets", l.Secret},
	} {
		out.Line("\n%s", view.Bold(part.title))
		wrapItems(out, "  ", part.items)
	}
	noteUntrusted(console, l.Untrusted)
}

// noteUntrusted warns that a project's own allow rules and Lua were left out.
func noteUntrusted(console *Console, files []string) {
	files = slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		return !strings.HasPrefix(name, ".meltemi/")
	})
	if len(files) > 0 {
		console.Err.Print(view.Notice(
			view.Sprintf("only this project's deny and ask rules count until `trust` accepts %s", prose.List(files))))
	}
}

type policyCheckParams struct {
	Command string   `json:"command,omitzero" short:"c" help:"a command line" stdin:"true"`
	Edit    []string `json:"edit,omitempty" help:"a path to change; may be repeated" complete:"file"`
	Read    []string `json:"read,omitempty" help:"a path to read; may be repeated" complete:"file"`
	Fetch   string   `json:"fetch,omitzero" help:"an address to fetch"`
	Tool    string   `json:"tool,omitzero" help:"the name of a tool, alone or as the one that asks for the above"`
	govern.Choice
}

// PolicyVerdict is the result of `policy check`.
type PolicyVerdict struct {
	policy.Ruling
	Autonomy  autonomy.Level `json:"autonomy"`
	Sandbox   sessions.Tier  `json:"sandbox"`
	Untrusted []string       `json:"untrusted,omitempty"`

	subject policy.Subject
}

func checkPolicy(c *Call, p policyCheckParams) (PolicyVerdict, error) {
	var calls []dialect.ToolCall
	for kind, subjects := range map[dialect.Kind][]string{
		policy.Execute: {p.Command},
		policy.Edit:    p.Edit,
		policy.Read:    p.Read,
		policy.Fetch:   {p.Fetch},
	} {
		if len(subjects) > 0 && subjects[0] != "" {
			calls = append(calls, dialect.Imagine(kind, subjects...))
		}
	}
	if len(calls) == 0 && p.Tool != "" {
		calls = append(calls, dialect.Imagine(policy.Other, p.Tool))
	}
	if len(calls) != 1 {
		return PolicyVerdict{}, c.Verb.misuse("policy check takes one of --command, --edit, --read, --fetch and --tool")
	}
	r, err := c.Daemon.Governor.Rehearse(c.Dir, p.Choice, c.Terms)
	if err != nil {
		return PolicyVerdict{}, err
	}
	calls[0].Name = p.Tool
	ruling := r.Decide(c.Context, calls[0])
	return PolicyVerdict{ruling, r.Subject.Autonomy, r.Tier(), r.Untrusted, r.Subject}, c.Context.Err()
}

func showPolicyVerdict(console *Console, v PolicyVerdict) {
	if len(v.Actions) > 1 {
		console.Out.Line("%s  %s\n",
			view.Bold(styledVerdict(v.Verdict)), view.Dim(fmt.Sprintf("the strictest of %d actions", len(v.Actions))))
	}
	for i := range v.Actions {
		a := &v.Actions[i]
		console.Out.Line("%s  %s", styledVerdict(a.Verdict), view.Visible(a.Describe(&v.subject)).Fit(200))
		console.Out.Line("       %s",
			view.Dim(view.Join(": ", view.Text(v.subject.Shorten(a.Source)), view.Visible(a.Reason))))
		if len(a.Needs) > 0 {
			console.Out.Line("       %s", view.Dim(view.Sprintf("a yes lets it %s", view.Things(a.Needs))))
		}
	}
	noteUntrusted(console, v.Untrusted)
}

type policyTestParams struct {
	Files []string `json:"files,omitempty" arg:"[FILE...]" help:"Lua files that call m.test" complete:"file"`
}

func testPolicy(c *Call, p policyTestParams) (govern.Tests, error) {
	var paths []string
	for _, name := range p.Files {
		paths = append(paths, c.Path(name))
	}
	return c.Daemon.Governor.Test(c.Context, c.Dir, paths)
}

func showPolicyTests(console *Console, t govern.Tests) {
	for _, tried := range t.Cases {
		if tried.Problem != "" {
			console.Out.Line("%s %s  %s\n  %s", view.Red("✗"), tried.Name, view.Dim(tried.Source), tried.Problem)
		}
	}
	for _, name := range t.Skipped {
		console.Out.Line("%s %s was not run: it waits for `trust`", view.Yellow("!"), name)
	}
	if len(t.Cases)+len(t.Skipped) == 0 {
		console.Out.Line("There is nothing to test. Give rules match and not-match examples, or write a\n" +
			"policy_test.lua beside permissions.toml.")
	} else {
		console.Out.Line("%d passed, %d failed", t.Passed, t.Failed)
	}
}

type policyReplayParams struct {
	Sessions []string       `json:"sessions,omitempty" arg:"[SESSION...]" help:"the sessions to replay; by default all of this project's" complete:"session"`
	Autonomy autonomy.Level `json:"autonomy,omitzero" help:"judge at this level, not at each session's own" enum:"read-only,safe,edits,sandboxed,autonomous"`
}

func replayPolicy(c *Call, p policyReplayParams) (none govern.Replay, err error) {
	var logs []sessions.Log
	for _, ref := range p.Sessions {
		session, err := c.find(ref)
		if err != nil {
			return none, err
		}
		logs = append(logs, session.Found().Log)
	}
	if len(logs) == 0 {
		return c.Daemon.Governor.ReplayProject(c.Context, c.Dir, p.Autonomy)
	}
	return c.Daemon.Governor.Replay(c.Context, logs, p.Autonomy)
}

func showPolicyReplay(console *Console, r govern.Replay) {
	changed := 0
	for _, c := range r.Changes {
		var times string
		changed += c.Times
		if c.Times > 1 {
			times = fmt.Sprintf(", %d times", c.Times)
		}
		console.Out.Line("%s → %s  %s", styledVerdict(c.Was), styledVerdict(c.Now), view.Visible(c.Title).Fit(200))
		console.Out.Line("               %s",
			view.Dim(view.Join(": ", view.Sprintf("%s%s · %s", c.Name, times, c.Source), view.Visible(c.Reason))))
	}
	console.Out.Line("%d of %d logged verdicts would change", changed, r.Requests)
}

func showReloaded(console *Console, r runtime.Reloaded) {
	if len(r.Sessions) == 0 {
		console.Out.Line("The policy loads. No session is live.")
	} else {
		console.Out.Line("The policy is reloaded for %s.", prose.List(r.Sessions))
	}
}
