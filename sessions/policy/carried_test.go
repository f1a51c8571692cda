package policy

import (
	"context"
	"strings"
	"testing"

	"meltemi/fleet/autonomy"
	"meltemi/internal/jsonx"
	"meltemi/sessions/dialect"
)

var pushingLines = []string{
	"git push", "git push -u origin HEAD", "/usr/bin/git push", "git-push origin",
	"git -C src -c color.ui=never --no-pager push", "git --git-dir .git push",
	"env CI=1 timeout 5 git push", "sudo git push", "setsid git push", "echo main | xargs git push origin",
	`bash -lc 'git add -A && git commit -m x && git push'`, `eval "git push"`, "git push origin $BRANCH",
	"git submodule foreach git push", "echo $(git push)", "cat .env; echo $X; git push; echo $Y",
	"git send-pack ../remote main", "git subtree push -P lib origin lib", "git subtree -P lib push origin lib",
	"git lfs push origin main", "gh pr create --fill", "gh pr -R a/b new", "gh repo create x --source . --push",
	"glab mr create",
}

func carrying(t *testing.T, level autonomy.Level, rules string) *Policy {
	t.Helper()
	p := newPolicy(t, level, rules)
	p.Subject.Session = "api"
	p.Subject.Carried = func() []string { return []string{"notes.txt", "src/a.go"} }
	return p
}

func ruleOnPushers(effect Verdict) string {
	return "[[rule]]\neffect = '" + string(effect) + "'\ncommand = ['git', 'gh', 'glab']\n"
}

func TestAPushAsksAndNamesTheCarriedFiles(t *testing.T) {
	allowAll := func(context.Context, Subject, Action) Opinion { return Opinion{Verdict: Allow, Source: "hook"} }
	for _, level := range []autonomy.Level{autonomy.Safe, autonomy.Edits, autonomy.Autonomous} {
		hooked := carrying(t, level, "")
		hooked.Hooks = []Hook{allowAll}
		for name, p := range map[string]*Policy{
			"nothing":       carrying(t, level, ""),
			"an allow rule": carrying(t, level, ruleOnPushers(Allow)),
			"an ask rule":   carrying(t, level, ruleOnPushers(Ask)),
			"a hook":        hooked,
		} {
			for _, line := range pushingLines {
				got := decide(p, Execute, line).Opinion
				explained := strings.Contains(got.Reason, "notes.txt, src/a.go; `meltemi push api` pushes only")
				if got.Verdict != Ask || !explained {
					t.Errorf("%s, at %s with %s: got %v", line, level, name, got)
				}
			}
		}
	}
}

func TestADeniedPushStaysDenied(t *testing.T) {
	hooked := carrying(t, autonomy.Autonomous, "")
	hooked.Hooks = []Hook{func(context.Context, Subject, Action) Opinion { return Opinion{Verdict: Deny} }}
	expect(t, hooked, Execute, "deny git push")
	expect(t, carrying(t, autonomy.Autonomous, ruleOnPushers(Deny)), Execute, "deny git push")
	expect(t, carrying(t, autonomy.ReadOnly, ""), Execute, "deny git push")
	expect(t, carrying(t, autonomy.Autonomous, "[[rule]]\neffect = 'deny'\ncommand = 'rm'"), Execute, `
		deny rm x; git push
		deny git push; rm x`)
}

func TestAPushWithNothingCarriedIsAnOrdinaryCommand(t *testing.T) {
	for _, carried := range []func() []string{nil, func() []string { return nil }} {
		p := newPolicy(t, autonomy.Autonomous, "")
		p.Subject.Carried = carried
		expect(t, p, Execute, "allow git push")
	}
}

func TestOnlyAPushLooksForCarriedFiles(t *testing.T) {
	p := newPolicy(t, autonomy.Autonomous, "")
	p.Subject.Carried = func() []string {
		t.Error("the carried files were looked for")
		return nil
	}
	expect(t, p, Execute, `
		allow git stash push
		allow git commit -m push
		allow git -C push status
		allow git subtree pull -P lib origin lib
		allow git lfs pull
		allow echo git push
		allow gh pr view
		allow gh repo create x`)
	expect(t, p, Edit, "allow push")
}

func TestNoGrantIsMadeForAPushOfCarriedFiles(t *testing.T) {
	rules, why, err := carrying(t, autonomy.Safe, "").Grant(t.Context(), dialect.Imagine(Execute, "git push"), "")
	if err != nil || len(rules) > 0 || !strings.Contains(why, "a push always asks") {
		t.Errorf("got %v, %q, %v", rules, why, err)
	}
}

func TestASubjectThatCarriesFilesMarshals(t *testing.T) {
	encoded, err := jsonx.Marshal(carrying(t, autonomy.Safe, "").Subject)
	if err != nil || strings.Contains(string(encoded), `"Carried"`) {
		t.Errorf("got %s, %v", encoded, err)
	}
}
