//go:build unix

package e2e

import (
	"os"
	"testing"

	"meltemi/test/harness"
)

const (
	requireModule = "local m = require('meltemi')\n"
	denyTouch     = "m.on('permission', function(a) if a:matches{command = 'touch'} then return 'deny' end end)\n"
	openS         = "local s = m.session{agent = 'demo', name = 's', autonomy = 'autonomous', prompt = 'say hello'}\n"
)

func TestAScriptsHookHoldsOnResumeOrTheResumeIsRefused(t *testing.T) {
	t.Parallel()
	for when, opening := range map[string]string{
		"hook first":    denyTouch + openS,
		"session first": openS + denyTouch,
	} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			b := harness.New(t)
			b.Write("flow.lua", requireModule+"if arg[1] == 'open' then\n"+opening+"else\n"+denyTouch+
				"print('denied', m.direct{'s', 'run touch made'}.denied)\nend\n")
			b.Write("other.lua", requireModule+"m.on('permission', function() end)\nm.direct{'s', 'run touch made'}\n")
			b.Run("run", "flow.lua", "open").Exits(0)

			requireRefusals := func() {
				b.Run("direct", "s", "run touch made").Exits(3).Says("flow.lua", "--without-script")
				b.Run("direct", "s", "--no-wait", "--json", "run touch made").Exits(3).Says(`"kind":"ungoverned"`)
				b.Pipe(hello+`{"id":1,"method":"direct","params":["s","run touch made"]}`+"\n", "bridge").
					Says(`"kind":"ungoverned"`)
				b.Run("run", "other.lua").Says("flow.lua, which are not in force")
			}
			requireRefusals()
			b.Run("run", "flow.lua", "resume").Exits(0).Says("denied\t1")
			requireRefusals()
			if b.Exists("made") {
				t.Fatal("the command that the hook denies has run")
			}

			b.Run("direct", "s", "--without-script", "run touch made").Exits(0)
			if !b.Exists("made") {
				t.Error("the hook still held after --without-script")
			}
			b.Run("direct", "s", "say free").Exits(0).Says("free")
		})
	}
}

func TestAnAgentCannotDropAScriptsHook(t *testing.T) {
	t.Parallel()
	b := newWorkBox(t)
	b.Write("flow.lua", requireModule+denyTouch+openS)
	b.Run("run", "flow.lua").Exits(0)
	b.Run("session", "-a", "demo", "--autonomy", "autonomous", b.doing(
		"meltemi direct s --without-script --json 'run touch made' > ../flag.json || true\n"+
			"meltemi direct s --json 'run touch made' > ../plain.json || true")).Exits(0)
	b.Start(b.Command("cat", "../flag.json"))().Says(`"kind":"inside_scope"`, "--without-script")
	b.Start(b.Command("cat", "../plain.json"))().Says(`"kind":"ungoverned"`)
	if b.Exists("made") {
		t.Error("the command that the hook denies has run")
	}
}

// budgetedBox has an ended session s, whose script had a budget of $1 and spent half of it.
func budgetedBox(t *testing.T, before, after string, flags ...string) *harness.Box {
	b := harness.New(t)
	b.Write("flow.lua", requireModule+before+openS+"s:ask('cost 0.5')\n"+after)
	b.Run(append(append([]string{"run"}, flags...), "flow.lua")...).Exits(0)
	return b
}

func TestAScriptsBudgetIsRestoredOnResume(t *testing.T) {
	t.Parallel()
	for name, makeBox := range map[string]func(*testing.T) *harness.Box{
		"set first": func(t *testing.T) *harness.Box { return budgetedBox(t, "m.budget(1)\n", "") },
		"set later": func(t *testing.T) *harness.Box { return budgetedBox(t, "", "m.budget(1)\n") },
		"as a flag": func(t *testing.T) *harness.Box { return budgetedBox(t, "", "", "--max-cost", "1") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := makeBox(t)
			b.Run("direct", "s", "--json", "cost 0.25").Exits(0).Says(`"stop_reason":"end_turn"`)
			b.Run("direct", "s", "--json", "cost 0.75 ;; sleep 1h").Exits(4).Says(`"stop_reason":"budget"`)
			b.Run("direct", "s", "--json", "say more").Exits(3).Says(`"kind":"budget"`, "--without-script")
			b.Run("direct", "s", "--without-script", "cost 5 ;; say more").Exits(0).Says("more")
		})
	}
}

func TestAResumeIsRefusedIfItsBudgetsLedgerIsGone(t *testing.T) {
	t.Parallel()
	b := budgetedBox(t, "m.budget(1)\n", "")
	b.Check(os.RemoveAll(b.Path("../data/budgets")))
	b.Run("direct", "s", "--json", "say more").Exits(3).Says(`"kind":"ungoverned"`, "budget", "--without-script")
	b.Run("log", "s").Exits(0).Omits("say more")
	b.Run("direct", "s", "--without-script", "say more").Exits(0).Says("more")
}

func TestASessionGrantSurvivesAKillButNotAClose(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	owner := b.Command("meltemi", "session", "-n", "s", "--ask-wait", "1h", "ask 1 make\nstream 10")
	wait := b.Start(owner)
	b.Run("allow", awaitRequest(b, "s"), "--session").Exits(0).Says("until the session closes")
	b.Check(owner.Process.Kill())
	wait()
	awaitState(b, "s", "interrupted")

	b.Run("direct", "s", "ask 1 make\nask 1 cargo").Exits(5).
		Says("allowed run make by allow --session", "denied run cargo")
	awaitState(b, "s", "closed")
	b.Run("direct", "s", "ask 1 make").Exits(5).Says("denied run make")
}

func TestATurnsCostIsNotGivenAsTheLimitThatItPassed(t *testing.T) {
	t.Parallel()
	b := budgetedBox(t, "m.budget(1)\n", "")
	b.Run("direct", "s", "cost 0.75 ;; sleep 1h").Exits(4).Says("it passed its cost limit (this turn cost $0.75)\n")
}
