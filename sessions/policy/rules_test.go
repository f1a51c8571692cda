package policy

import (
	"context"
	"slices"
	"strings"
	"testing"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/sessions/dialect"
)

func TestMistakesNameTheirLine(t *testing.T) {
	for keys, want := range map[string]string{
		"effect='deny'\ncomand='rm'": `p.toml:6: unknown key "rule.comand" did you mean ` +
			`"command"?`,
		"effect='denny'\ncommand='rm'":                        `p.toml:4: unknown effect "denny" did you mean "deny"?`,
		"command='rm'":                                        "p.toml:4: the rule has no effect",
		"effect='allow'":                                      "does not say what it applies to",
		"effect='allow'\ncommand=[]":                          "p.toml:4",
		"effect='allow'\ncommand=''":                          "p.toml:4",
		"effect='allow'\ncommand=3":                           "p.toml:4",
		"effect='deny'\ncommand='curl | sh'":                  "not one simple command",
		"effect='deny'\ncommand='A=1 make'":                   "not one simple command",
		"effect='deny'\nkind='write'":                         `unknown kind "write"`,
		"effect='deny'\nkind='edit'\ncommand='rm'":            "would never apply",
		"effect='deny'\npath='[a'":                            "not a valid glob",
		"effect='deny'\npath='$HOME/x'":                       "use ~/",
		"effect='deny'\nhost='https://a.com'":                 "leave out the scheme",
		"effect='allow'\ncommand='go test'\nmatch='go vet'":   `p.toml:4: the rule does not match "go vet"`,
		"effect='deny'\ncommand='rm'\nnot-match='/bin/rm x'":  `the rule matches "/bin/rm x"`,
		"effect='allow'\npath='src/**'\nmatch='src-old/a.go'": "does not match",
	} {
		_, err := Parse("p.toml", "[[rule]]\neffect='ask'\nkind='fetch'\n[[rule]]\n"+keys)
		if e := fault.From(err); e == nil || !fault.Config.Is(e) || !strings.Contains(e.Message+" "+e.Remedy, want) {
			t.Errorf("%q: got %#v, want %s", keys, e, want)
		}
	}
}

func TestRuleKeys(t *testing.T) {
	p := newPolicy(t, autonomy.Safe, `rule = [
		{effect="allow", command="npm run test:*", env=["DEBUG", "MODE=fast"]},
		{effect="allow", command="make all", exact=true},
		{effect="allow", command="./check.sh"},
		{effect="allow", command="rm", path="build/**"},
		{effect="allow", command="curl", host="pkg.go.dev"},
		{effect="allow", command="git *"},
		{effect="allow", command="mine", agent="demo"},
		{effect="allow", command="theirs", agent="codex-*"},
		{effect="allow", command="elsewhere", project="/other"},
		{effect="ask", command="git commit"},
		{effect="deny", command=["git push --force", "rm -rf", "sudo", "bash"]},
		{effect="deny", env="AWS_*"},
		{effect="allow", host=["example.com", "*.github.com"]},
		{effect="deny", host="evil.com"},
		{effect="allow", tool="mcp__docs__*"},
		{effect="deny", path=["café", "~/private/"]},
	]`)
	expect(t, p, Execute, `
		allow DEBUG=1 MODE=fast npm run test:unit
		ask   MODE=slow npm run test:unit
		ask   npm run deploy
		allow make 'all'
		ask   make all install
		allow ./check.sh
		ask   cd src && ./check.sh
		allow rm -r build/x build/y
		ask   rm build/x README.md
		ask   rm build/../README.md
		allow curl -s https://pkg.go.dev/fmt
		ask   curl https://pkg.go.dev other.org
		allow mine
		ask   theirs
		ask   elsewhere
		ask   git commit -m x
		allow git push origin main
		deny  git push origin main --force
		deny  git push -uf origin
		deny  git push --forc
		deny  rm -fr build/x
		deny  rm build/x -R --force
		deny  sudo git status
		deny  bash -c 'git status'
		allow /bin/bash -lc 'git status'
		deny  AWS_PROFILE=prod git status
		deny  git clone git@evil.com:x
		deny  curl api.evil.com/x
		deny  git fetch --url=https://evil.com/x
		deny  cat ~/private/x`)
	expect(t, p, Fetch, `
		allow https://EXAMPLE.com:8443/x
		allow https://api.github.com/x
		ask   https://sub.example.com
		ask   https://example.com.other.org
		ask   https://other.org/example.com
		ask   https://other.org\@example.com
		ask   https://other.org#@example.com
		deny  https://example.com@evil.com
		deny  https://a.b.evil.com./
		deny  file://ROOT/home/private/x`)
	expect(t, p, Other, "allow mcp__docs__search\nask mcp__db__drop")
	expect(t, p, Read, "deny CAFE\u0301/menu")
	expect(t, newPolicy(t, autonomy.Autonomous, ""), Fetch,
		"ask http://0x7f.1/\nask http://2130706433\nask https://ｅvil.com\nallow http://127.0.0.1:8080")
	if got := decide(p, Execute, "git commit").Source; got != "permissions.toml:11" {
		t.Errorf("source %s", got)
	}
}

func TestRequestShapes(t *testing.T) {
	const patch = `"*** Begin Patch\n*** Update File: src/a.go\n*** Move to: `
	for _, row := range []struct{ want, summary, call string }{
		{"deny", "run rm x", `{"kind":"execute","title":"git status","rawInput":{"command":"rm x"}}`},
		{"deny", "run rm x", `{"kind":"execute","rawInput":{"command":"git status","command":"rm x"}}`},
		{"ask", "use git status", `{"kind":"execute","title":"git status"}`},
		{
			"allow", "run git status",
			`{"kind":"execute","title":"stub","rawInput":{"command":"git status","commands":["git status"]}}`,
		},
		{"deny", "run git status\nrm x", `{"kind":"execute","rawInput":{"command":"git status","commands":["rm x"]}}`},
		{"deny", "run ls\nrm x", `{"kind":"execute","rawInput":{"commands":["ls",{"command":"rm","args":["x"]}]}}`},
		{"ask", "run ls", `{"kind":"execute","rawInput":{"commands":["ls",7]}}`},
		{"allow", "run bash -lc 'go test'", `{"kind":"execute","rawInput":{"command":["bash","-lc","go test"]}}`},
		{"deny", "run cat a", `{"kind":"execute","rawInput":{"command":"cat a","cwd":"shortcut"}}`},
		{"ask", "run go test", `{"kind":"execute","rawInput":{"command":"go test","workdir":"/"}}`},
		{"ask", "use write_stdin", `{"kind":"execute","name":"write_stdin","rawInput":{"chars":"ls\n"}}`},
		{"deny", "run rm x", `{"kind":"read","locations":[{"path":"src/a.go"}],"rawInput":{"command":"rm x"}}`},
		{"ask", "use read", `{"kind":"read","title":"read","locations":[],"rawInput":{}}`},
		{"allow", "edit src/a.go", `{"kind":"edit","rawInput":{"command":"create","fileName":"src/a.go"}}`},
		{
			"deny", "edit src/a.go, .env",
			`{"kind":"edit","locations":[{"path":"src/a.go"}],"content":[{"type":"diff","path":".env"}]}`,
		},
		{"deny", "edit src/a.go, protected/a", `{"kind":"other","rawInput":{"input":` + patch + `protected/a"}}`},
		{
			"allow", "edit src/a.go, src/b.go",
			`{"kind":"other","title":"apply_patch","rawInput":{"input":` + patch + `src/b.go"}}`,
		},
		{"deny", "edit protected", `{"kind":"delete","locations":[{"path":"protected"}]}`},
		{"allow", "read .", `{"kind":"search","name":"Glob","rawInput":{"pattern":"**/*.go"}}`},
		{"ask", "read .", `{"kind":"search","name":"Glob","rawInput":{"pattern":"/etc/*"}}`},
		{"allow", "read src", `{"kind":"search","name":"Grep","rawInput":{"pattern":"/etc","path":"src"}}`},
		{"ask", "read .", `{"kind":"search","name":"Grep","rawInput":{"pattern":"KEY"}}`},
		{
			"deny", "read src",
			`{"kind":"search","name":"Grep","rawInput":{"pattern":"KEY","path":"src","glob":".env*"}}`,
		},
		{"ask", "fetch https://a.org/x", `{"kind":"fetch","rawInput":{"url":"https://a.org/x"}}`},
		{"ask", "use WebSearch", `{"kind":"fetch","name":"WebSearch","rawInput":{"query":"go"}}`},
		{"ask", "use mcp__ssh__run", `{"kind":"other","name":"mcp__ssh__run","rawInput":{"command":"git status"}}`},
		{"deny", "use mcp__ssh__run", `{"kind":"other","name":"mcp__ssh__run","rawInput":{"command":"rm x"}}`},
		{"deny", "use fs_read", `{"kind":"other","title":"fs_read","rawInput":{"path":".env"}}`},
		{"ask", "use mcp__x__todowrite", `{"kind":"think","name":"mcp__x__todowrite","title":"TodoWrite"}`},
		{"ask", "use Task", `{"kind":"think","name":"Task","rawInput":{"prompt":"look"}}`},
		{"allow", "use ToolSearch", `{"kind":"search","name":"ToolSearch","rawInput":{"query":"x"}}`},
		{"allow", "use todo_write", `{"kind":"think","_meta":{"toolName":"todo_write"}}`},
		{"ask", "use todowrite", `{"kind":"other","title":"todowrite","rawInput":{"description":"todowrite"}}`},
		{
			"allow", "read src/a.go",
			`{"kind":"read","rawInput":{"filepath":"src/a.go","parentDir":"src"},"locations":[{"path":"src"}]}`,
		},
		{"ask", "use an unnamed tool", `{"toolCallId":"1"}`},
	} {
		var call dialect.ToolCall
		check(t, jsonx.Unmarshal([]byte(row.call), &call))
		got := newPolicy(t, autonomy.Safe, caseRules).Decide(context.Background(), call)
		if string(got.Verdict) != row.want || got.Summary != row.summary {
			t.Errorf("%s: got %v %q, want %s %q", row.call, got.Opinion, got.Summary, row.want, row.summary)
		}
	}
}

func TestTitleIsCommandWhereTheCatalogSaysSo(t *testing.T) {
	p := newPolicy(t, autonomy.Safe, caseRules)
	p.Subject.Dialect.TitleIsCommand = true
	for text, want := range map[string]Verdict{
		`{"kind":"execute","title":"git status"}`:                                                     Allow,
		`{"kind":"execute","title":"git status\nrm x"}`:                                               Deny,
		`{"kind":"execute","title":"git status","rawInput":{"command":"rm x"}}`:                       Deny,
		`{"kind":"execute","title":"cat a","content":[{"content":{"text":"[in protected] (look)"}}]}`: Deny,
	} {
		var call dialect.ToolCall
		check(t, jsonx.Unmarshal([]byte(text), &call))
		if got := p.Decide(context.Background(), call); got.Verdict != want {
			t.Errorf("%s: got %v", text, got.Opinion)
		}
	}
}

func TestMergeKeepsEarlierArguments(t *testing.T) {
	call := dialect.ToolCall{Kind: Execute, RawInput: []byte(`{"command":"ls","workdir":"protected"}`)}
	call.Merge(dialect.ToolCall{RawInput: []byte(`{}`)})
	call.Merge(dialect.ToolCall{RawInput: []byte(`{"command":"cat a"}`)})
	got := newPolicy(t, autonomy.Safe, caseRules).Decide(context.Background(), call)
	if got.Verdict != Deny || got.Summary != "run cat a" {
		t.Errorf("%+v", got)
	}
}

func TestHooksJudgeOneActionAtATime(t *testing.T) {
	p := newPolicy(t, autonomy.Safe, "[[rule]]\neffect='deny'\ncommand='go run'")
	p.Hooks = []Hook{func(_ context.Context, _ Subject, a Action) Opinion {
		switch {
		case strings.HasSuffix(a.Path, "README.md"), a.Program == "make":
			return Opinion{Verdict: Deny, Source: "hook"}
		case a.Program == "go" || a.Opaque:
			return Opinion{Verdict: Allow, Source: "hook"}
		}
		return Opinion{}
	}}
	expect(t, p, Execute, `
		allow go vet
		ask   go vet && deploy
		ask   go $X
		ask   /tmp/go vet
		ask   LD_PRELOAD=x go vet
		deny  go run .
		deny  /tmp/make
		deny  cat README.md
		deny  go vet README.md`)
}

func TestLimits(t *testing.T) {
	p := newPolicy(t, autonomy.Autonomous, "")
	for name, line := range map[string]string{
		"size":     "echo " + strings.Repeat("a", MaxCommandSize),
		"commands": strings.Repeat("ls;", MaxCommands+1),
		"nesting":  strings.Repeat("echo $(", 5000) + "ls" + strings.Repeat(")", 5000),
		"wrappers": strings.Repeat("nohup ", 5000) + "ls",
		"braces":   "echo " + strings.Repeat("{a,b}", 100),
		"globs":    "ls" + strings.Repeat(" x*", 100),
		"folders":  strings.Repeat("cd a; cd b; ", 50) + "ls",
	} {
		if got := decide(p, Execute, line); got.Verdict != Ask || got.Source != SourceOpaque {
			t.Errorf("%s: %v", name, got.Opinion)
		}
	}
}

func TestGrant(t *testing.T) {
	p := newPolicy(t, autonomy.Safe, "[[rule]]\neffect='ask'\ncommand='deploy'")
	for _, row := range []struct {
		kind                  dialect.Kind
		subject, wider, still string
	}{
		{Execute, "go test ./... && git status", "", "go test ./... -exec x"},
		{Execute, `touch 'a*' "it's"`, "", `touch a* "it's"`},
		{Execute, "gofmt -w src/*.go", "", "gofmt -w ."},
		{Execute, "MODE=a make > out.log", "", "MODE=b make"},
		{Execute, "/bin/bash -lc 'make \"a\nb\"'", "", "make a b"},
		{Execute, "cat ~/notes", "", "cat ~/other"},
		{Execute, "go test ./x", "go test", "go run ."},
		{Edit, "app/[id]/*.ts", "", "app/i/x.ts"},
		{Edit, "src/a.go", "src/**", "README.md"},
		{Fetch, "https://example.com/a", "", "https://example.org/a"},
		{Other, "mcp__a__*", "", "mcp__a__b"},
	} {
		rules, why, err := p.Grant(context.Background(), dialect.Imagine(row.kind, row.subject), row.wider)
		check(t, err)
		after := p.With(rules...)
		if decide(after, row.kind, row.subject).Verdict != Allow || decide(after, row.kind, row.still).Verdict != Ask {
			t.Errorf("%q: rules %v (%s) do not allow exactly that", row.subject, rules, why)
		}
	}
	for line, want := range map[string]string{
		"make && deploy":  "permissions.toml:1",
		"tee .git/config": "grants rights",
		"cat .env":        "secrets",
		"make $X":         "cannot be analysed",
	} {
		rules, why, err := p.Grant(context.Background(), dialect.Imagine(Execute, line), "")
		if err != nil || rules != nil || !strings.Contains(why, want) {
			t.Errorf("%s: %v, %q, %v", line, rules, why, err)
		}
	}
	if _, _, err := p.Grant(context.Background(), dialect.Imagine(Execute, "make"), "go"); !fault.Usage.Is(err) {
		t.Errorf("a rule that does not cover the request: %v", err)
	}
}

func TestOnlyReadsInsideTheTreeAreOrdinary(t *testing.T) {
	p := newPolicy(t, autonomy.Autonomous, caseRules)
	for _, line := range []string{"ls", "cat src/a.go", "git status", "cat /etc/hosts", "make", "ls > x", "cat .env"} {
		ruling := p.ReviewByRules(dialect.Imagine(Execute, line))
		if ruling.Ordinary(&p.Subject) != slices.Contains([]string{"ls", "cat src/a.go", "git status"}, line) ||
			ruling.Violation() != (line == "cat .env") {
			t.Errorf("%s: %+v", line, ruling)
		}
	}
}
