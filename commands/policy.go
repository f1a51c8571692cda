package commands

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

func policyVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "policy list", Summary: "List the rules in force here, and what is built in",
			Examples: []string{"policy list", "policy list --json"},
		}, listPolicy, showPolicy),
		Define(Spec{
			Name: "policy check", Summary: "Explain the verdict on a command, a path, an address or a tool",
			Help: "Nothing is run but your hooks. The exit status is 0 whatever the verdict.",
			Examples: []string{
				`policy check --command "git status && rm -rf build"`, "policy check --edit src/a.go --autonomy edits",
				"policy check --fetch https://pkg.go.dev/fmt",
			},
		}, checkPolicy, showPolicyVerdict),
		Define(Spec{
			Name: "policy test", Summary: "Run the rules' examples and the Lua policy tests",
			Help: "With no file, it runs every *_test.lua in the config folder and in a trusted project's " +
				".meltemi.",
			Examples: []string{"policy test", "policy test policy_test.lua"},
		}, testPolicy, showPolicyTests),
		Define(Spec{
			Name:     "policy replay",
			Summary:  "Judge logged requests under today's policy, and list the verdicts that change",
			Examples: []string{"policy replay", "policy replay api --autonomy edits"},
		}, replayPolicy, showPolicyReplay),
		Define(Spec{
			Name: "reload", Summary: "Apply edits of permissions.toml and init.lua to live sessions",
			Help: "If the new policy does not load, the sessions keep the old one. New sessions always read the " +
				"files afresh.",
			Examples: []string{"reload"},
		}, reloadPolicy, showReloaded),
		trustVerb(),
	}
}

// PolicyChoice is the flags that say whose policy is meant.
type PolicyChoice struct {
	Agent     string `json:"agent,omitzero" short:"a" help:"the agent or profile that asks" complete:"agent"`
	Autonomy  string `json:"autonomy,omitzero" help:"the level of the session that asks" enum:"read-only,safe,edits,autonomous"`
	NoProject bool   `json:"no_project,omitzero" help:"use only the deny and ask rules of the project's own files"`
}

func (p PolicyChoice) rehearse(c *Call) (*runtime.Rehearsal, error) {
	return c.Daemon.Rehearse(&c.Caller, p.Agent, p.Autonomy, p.NoProject)
}

// PolicyListing is the result of `policy list`.
type PolicyListing struct {
	Autonomy string         `json:"autonomy"`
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

	subject policy.Subject
}

func listPolicy(c *Call, p PolicyChoice) (PolicyListing, error) {
	r, err := p.rehearse(c)
	if err != nil {
		return PolicyListing{}, err
	}
	secret := slices.Concat(policy.SecretNames, []string{".env.*"})
	for _, ending := range policy.SecretEndings {
		secret = append(secret, "*"+ending)
	}
	return PolicyListing{
		Autonomy:  r.Subject.Autonomy,
		Unused:    r.Unused,
		Lua:       len(r.Hooks) > len(c.Hooks),
		Untrusted: r.Untrusted,
		subject:   r.Subject,
		Rules: slices.DeleteFunc(slices.Clone(r.Rules), func(rule *policy.Rule) bool {
			return !rule.IsFor(&r.Subject)
		}),
		Reads:       policy.BuiltInReads,
		Bookkeeping: policy.Bookkeeping,
		Variables:   policy.HarmlessVariables,
		Guarded:     slices.Concat(policy.GuardedNames, r.Subject.Guarded),
		Secret:      secret,
	}, nil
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

func showPolicy(console *Console, l PolicyListing) {
	out := console.Out
	for _, rule := range slices.Concat(l.Rules, l.Unused) {
		var note view.Styled
		if slices.Contains(l.Unused, rule) {
			note = view.Yellow("not in force until `trust`")
		}
		out.Line("%s  %s", styledVerdict(rule.Effect), view.Join("  ", view.Dim(l.subject.Shorten(rule.Source)), note))
		for _, key := range rule.Keys() {
			wrapItems(out, "       ", strings.Split(strings.ReplaceAll(key, `", "`, "\"\x00\""), "\x00"))
		}
	}
	if len(l.Rules)+len(l.Unused) == 0 {
		out.Line("No rules yet. They go in %s/permissions.toml.", l.subject.Shorten(l.subject.Guarded[0]))
	}
	if l.Lua {
		out.Line("\nAny hooks in init.lua are asked too.")
	}
	out.Line("\nWhere nobody speaks, autonomy %s decides.", view.Bold(l.Autonomy))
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
			view.Sprintf("only this project's deny and ask rules count until `trust` accepts %s", fault.List(files))))
	}
}

type policyCheckParams struct {
	Command string   `json:"command,omitzero" short:"c" help:"a command line" stdin:"true"`
	Edit    []string `json:"edit,omitempty" help:"a path to change; may be repeated" complete:"file"`
	Read    []string `json:"read,omitempty" help:"a path to read; may be repeated" complete:"file"`
	Fetch   string   `json:"fetch,omitzero" help:"an address to fetch"`
	Tool    string   `json:"tool,omitzero" help:"the name of a tool, alone or as the one that asks for the above"`
	PolicyChoice
}

// PolicyVerdict is the result of `policy check`.
type PolicyVerdict struct {
	policy.Ruling
	Autonomy  string   `json:"autonomy"`
	Untrusted []string `json:"untrusted,omitempty"`

	subject policy.Subject
}

func checkPolicy(c *Call, p policyCheckParams) (PolicyVerdict, error) {
	var calls []policy.Call
	for kind, subjects := range map[string][]string{
		policy.Execute: {p.Command},
		policy.Edit:    p.Edit,
		policy.Read:    p.Read,
		policy.Fetch:   {p.Fetch},
	} {
		if len(subjects) > 0 && subjects[0] != "" {
			calls = append(calls, policy.Imagine(kind, subjects...))
		}
	}
	if len(calls) == 0 && p.Tool != "" {
		calls = append(calls, policy.Imagine(policy.Other, p.Tool))
	}
	if len(calls) != 1 {
		return PolicyVerdict{}, c.Verb.misuse("policy check takes one of --command, --edit, --read, --fetch and --tool")
	}
	r, err := p.rehearse(c)
	if err != nil {
		return PolicyVerdict{}, err
	}
	calls[0].Name = p.Tool
	return PolicyVerdict{r.Decide(c.Context, calls[0]), r.Subject.Autonomy, r.Untrusted, r.Subject}, c.Context.Err()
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
	}
	noteUntrusted(console, v.Untrusted)
}

type policyTestParams struct {
	Files []string `json:"files,omitempty" arg:"[FILE...]" help:"Lua files that call m.test" complete:"file"`
}

// PolicyTests is the result of `policy test`.
type PolicyTests struct {
	Passed  int                  `json:"passed"`
	Failed  int                  `json:"failed"`
	Cases   []runtime.PolicyCase `json:"cases"`
	Skipped []string             `json:"skipped,omitempty"` // test files that wait for trust
}

// ExitStatus is 1 if a test failed or could not be run.
func (t PolicyTests) ExitStatus() int { return min(t.Failed+len(t.Skipped), fault.ExitFailed) }

func testPolicy(c *Call, p policyTestParams) (t PolicyTests, err error) {
	files := make([]string, len(p.Files))
	for i, name := range p.Files {
		files[i] = c.Path(name)
	}
	t.Cases, t.Skipped, err = c.Daemon.TestPolicy(&c.Caller, files)
	for _, tried := range t.Cases {
		if tried.Problem == "" {
			t.Passed++
		} else {
			t.Failed++
		}
	}
	return t, err
}

func showPolicyTests(console *Console, t PolicyTests) {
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
	Sessions []string `json:"sessions,omitempty" arg:"[SESSION...]" help:"the sessions to replay; by default all of this project's" complete:"session"`
	Autonomy string   `json:"autonomy,omitzero" help:"judge at this level, not at each session's own" enum:"read-only,safe,edits,autonomous"`
}

// PolicyReplay is the result of `policy replay`.
type PolicyReplay struct {
	Requests int                `json:"requests"`
	Changes  []runtime.Reversal `json:"changes"`
}

func replayPolicy(c *Call, p policyReplayParams) (r PolicyReplay, err error) {
	var logs []sessions.Log
	for _, name := range p.Sessions {
		found, err := c.Daemon.Find(c.Dir, name)
		if err != nil {
			return r, err
		}
		logs = append(logs, found.Log)
	}
	if len(logs) == 0 {
		stored, err := c.Daemon.Logs(c.Daemon.Root(c.Dir))
		err = cmp.Or(err, c.Daemon.CheckPolicy(c.Dir))
		if err != nil {
			return r, err
		}
		for _, s := range slices.Backward(stored) {
			logs = append(logs, s.Log)
		}
	}
	r.Requests, r.Changes, err = c.Daemon.Replay(c.Context, logs, p.Autonomy)
	return r, err
}

func showPolicyReplay(console *Console, r PolicyReplay) {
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

// Reloaded is the result of `reload`.
type Reloaded struct {
	Sessions []string `json:"sessions"`
}

// reloadPolicy reloads here, and then in every other process that owns sessions of this project.
func reloadPolicy(c *Call, _ Done) (r Reloaded, err error) {
	if err := c.CheckPerson("change the policy of live sessions"); err != nil {
		return r, err
	}
	kept := func(err error) error {
		failure := fault.From(fmt.Errorf("%w; the old policy stays in force", err))
		if runtime.NotTrusted.Is(err) {
			return failure.Try("accept them with `trust`, then `reload` again")
		}
		return failure
	}
	r.Sessions, err = c.Daemon.Reload()
	if err == nil && len(r.Sessions) == 0 {
		err = c.Daemon.CheckPolicy(c.Dir)
	}
	if err != nil {
		return r, kept(err)
	}
	if c.Forwarded {
		return r, nil
	}
	processes, err := c.Daemon.Processes()
	if err != nil {
		return r, err
	}
	live, err := c.Daemon.Live()
	root := c.Daemon.Root(c.Dir)
	for _, process := range processes {
		if process.PID == os.Getpid() || !slices.ContainsFunc(live, func(l runtime.Live) bool {
			return l.Endpoint == process.Endpoint && l.Project == root
		}) {
			continue
		}
		var there Reloaded
		err := runtime.Forward(&c.Caller, process.Endpoint, c.Verb.Name, Done{}, &there)
		if err != nil && !runtime.Unreachable.Is(err) {
			return r, fault.From(err).After(r)
		}
		r.Sessions = append(r.Sessions, there.Sessions...)
	}
	return r, err
}

func showReloaded(console *Console, r Reloaded) {
	if len(r.Sessions) == 0 {
		console.Out.Line("The policy loads. No session is live.")
	} else {
		console.Out.Line("The policy is reloaded for %s.", fault.List(r.Sessions))
	}
}
