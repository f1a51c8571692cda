package policy

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"meltemi/fleet/autonomy"
	"meltemi/sessions/dialect"
)

// TestMain seeds the properties, unless -rapid.seed names another seed.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

var (
	someCommands = []string{
		"git status", "git log -p", "go test ./...", "cat src/*.go", "echo 'a; b'", "cd src", "cd shortcut", "make",
		"ls ..", "grep -r x src",
		"cp src/a.go out", "CI=1 go test", "echo $HOME", "echo x > src/out", "cat .env",
		"curl https://example.com", "true # note",
	}
	someJoints   = []string{" && ", " || ", "; ", " | ", " & ", "\n", " |& "}
	someWrappers = []string{
		"%s", "( %s\n)", "{ %s\n}", "echo $( %s\n)", "if true; then %s\nfi", "cat <( %s\n)", "time %s",
		"for i in 1; do %s\ndone",
	}
	someDenied = []string{
		"rm x", "/bin/rm -rf y", "git -C . push", "env A=1 nice rm x", "sh -c 'git clean -f'", `\rm x`,
	}
	someDenials = []string{
		"command='go test'", "command='git'", "command='cat'", "command='cd'", "path='src/**'", "path='**/*.go'",
		"kind='read'", "kind='execute'",
		"kind='edit'\npath='**'", "host='example.com'", "agent='demo'", "command='cp'\npath='out'",
	}
)

func someLine(t *rapid.T) string {
	line := rapid.SampledFrom(someCommands).Draw(t, "command")
	for range rapid.IntRange(0, 3).Draw(t, "more") {
		line = fmt.Sprintf(rapid.SampledFrom(someWrappers).Draw(t, "wrapper"), line) +
			rapid.SampledFrom(someJoints).Draw(t, "joint") + rapid.SampledFrom(someCommands).Draw(t, "command")
	}
	return line
}

func atEveryLevel(t *testing.T) (policies []*Policy) {
	for _, level := range autonomy.Levels {
		policies = append(policies, newPolicy(t, level, caseRules))
	}
	return policies
}

func TestJoiningADeniedCommandNeverAllows(t *testing.T) {
	policies := atEveryLevel(t)
	rapid.Check(t, func(t *rapid.T) {
		p := rapid.SampledFrom(policies).Draw(t, "level")
		joint := rapid.SampledFrom(someJoints).Draw(t, "joint")
		denied := fmt.Sprintf(rapid.SampledFrom(someWrappers).Draw(t, "wrapper"),
			rapid.SampledFrom(someDenied).Draw(t, "denied"))
		for _, line := range []string{denied + joint + someLine(t), "{ " + someLine(t) + "\n}" + joint + denied} {
			if got := decide(p, Execute, line); got.Verdict == Allow {
				t.Fatalf("%q is allowed by %v", line, got.Opinion)
			}
		}
	})
}

func TestAddingADenyRuleNeverLoosens(t *testing.T) {
	policies := atEveryLevel(t)
	rapid.Check(t, func(t *rapid.T) {
		p := rapid.SampledFrom(policies).Draw(t, "level")
		line := someLine(t)
		effect := rapid.SampledFrom([]string{"deny", "ask"}).Draw(t, "effect")
		more, err := Parse("more.toml",
			"[[rule]]\neffect='"+effect+"'\n"+rapid.SampledFrom(someDenials).Draw(t, "rule"))
		if err != nil {
			t.Fatal(err)
		}
		before := decide(p, Execute, line)
		after := decide(p.With(more...), Execute, line)
		if before.Verdict.Stricter(after.Verdict) {
			t.Fatalf("%q went from %v to %v", line, before.Opinion, after.Opinion)
		}
	})
}

// FuzzCommand holds that no text crashes the analysis, or hides a denied command that comes before it.
func FuzzCommand(f *testing.F) {
	for _, line := range append(someCommands, "cp -r {a,b} \"$(cat <<'E'\nx\nE\n)\"", "sed -n 1p a",
		"find . -exec x {} +", "sudo -u a env -- bash -c ls", "ln -s a") {
		f.Add(line)
	}
	p := newPolicy(f, autonomy.Safe, caseRules)
	f.Fuzz(func(t *testing.T, line string) {
		if got := decide(p, Execute, line); got.Verdict.rank() == 0 {
			t.Fatalf("no verdict for %q", line)
		}
		if got := decide(p, Execute, "rm x\n"+line); got.Verdict == Allow {
			t.Fatalf("%q hides a denied command", line)
		}
	})
}

// FuzzRules holds that whatever loads can be written out, read back and used.
func FuzzRules(f *testing.F) {
	f.Add(caseRules)
	f.Add("[[rule]]\neffect='deny'\ncommand='git push -f *'\nhost='*.a'\nmatch='git push -f https://b.a'\nexact=false")
	subject := newPolicy(f, autonomy.Safe, "").Subject
	f.Fuzz(func(t *testing.T, text string) {
		rules, _ := Parse("p.toml", text)
		for _, rule := range rules {
			if again, err := Parse("p.toml", rule.TOML()); err != nil || again[0].TOML() != rule.TOML() {
				t.Fatalf("%s: %v", rule.TOML(), err)
			}
		}
		decide(&Policy{Subject: subject, Rules: rules}, Execute, "git push -f src/a.go https://a.b > x")
	})
}

// manyRules is caseRules after enough others to make count.
func manyRules(count int) string {
	var rules strings.Builder
	for i := range count/4 - 1 {
		fmt.Fprintf(&rules,
			"[[rule]]\neffect='allow'\ncommand='tool%d run'\n[[rule]]\neffect='deny'\ncommand='git sub%[1]d'\n", i)
		fmt.Fprintf(&rules,
			"[[rule]]\neffect='allow'\npath='dir%d/**'\n[[rule]]\neffect='deny'\npath='**/*.kind%[1]d'\n", i)
	}
	return rules.String() + caseRules
}

func BenchmarkDecide(b *testing.B) {
	p := newPolicy(b, autonomy.Safe, manyRules(200))
	for name, call := range map[string]dialect.ToolCall{
		"command":  dialect.Imagine(Execute, "go test ./..."),
		"pipeline": dialect.Imagine(Execute, "git log --oneline | grep fix"),
		"edit":     dialect.Imagine(Edit, "src/a.go"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if p.Decide(context.Background(), call).Verdict != Allow {
					b.Fatal("not allowed")
				}
			}
		})
	}
}

// BenchmarkLoad reads a file of rules and decides once, as a one-shot turn does.
func BenchmarkLoad(b *testing.B) {
	subject := newPolicy(b, autonomy.Safe, "").Subject
	for _, count := range []int{200, 500, 5000} {
		text := manyRules(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				rules, err := Parse("permissions.toml", text)
				check(b, err)
				if decide(&Policy{Subject: subject, Rules: rules}, Execute, "go test ./...").Verdict != Allow {
					b.Fatal("not allowed")
				}
			}
		})
	}
}
