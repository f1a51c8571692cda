package runtime

import (
	"context"
	"os"
	"testing"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/runtime/govern"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// denyingScript is a script of that name whose hook denies everything.
type denyingScript string

func (s denyingScript) Name() string { return string(s) }

func (denyingScript) HasHooks() bool { return true }

func (denyingScript) Judge(context.Context, policy.Subject, policy.Action) policy.Opinion {
	return policy.Opinion{Verdict: policy.Deny}
}

func TestOnlyItsOwnScriptResumesASessionThatHooksGoverned(t *testing.T) {
	r := newRig(t)
	r.caller.Scripts = []govern.Script{denyingScript("guard.lua")}
	r.open(Options{Name: "s", Tuning: Tuning{Autonomy: autonomy.Autonomous}})
	r.equal("under the script", r.ask("run touch a").Text, "reject_once")

	for _, scripts := range [][]govern.Script{nil, {denyingScript("another.lua")}} {
		r.restart()
		r.caller.Scripts = scripts
		_, err := r.prompt("run touch a")
		r.fails(err, fault.Ungoverned, "guard.lua")
	}
	r.equal("heard", r.agent.Heard(), []string{"new c1", "prompt run touch a"})
	r.caller.Scripts = []govern.Script{denyingScript("guard.lua")}
	r.equal("under the script again", r.ask("run touch a").Text, "reject_once")

	r.restart()
	_, err := r.daemon.Resume(r.caller, r.find("s").Found(), Resumption{WithoutScript: true})
	r.check(err)
	r.restart()
	r.equal("once a person has dropped the script", r.ask("run touch a").Text, "allow_once")
}

func TestASharedBudgetHoldsAcrossResumes(t *testing.T) {
	r := newRig(t)
	r.caller.Budget = &sessions.Budget{Ceiling: 3}
	r.open(Options{Name: "s"})
	r.ask("cost 1")
	r.open(Options{Name: "sibling"})
	_, err := r.find("sibling").Prompt(t.Context(), PromptRequest{Prompt: "cost 1.5"})
	r.check(err)

	r.restart()
	r.equal("stop reason", r.ask("cost 2\nhold").StopReason, sessions.StopBudget)
	r.restart()
	_, err = r.prompt("say more")
	r.fails(err, fault.LimitReached, "--without-script")
}

func TestAResumeRefusesIfItsBudgetCannotBeRead(t *testing.T) {
	for name, harm := range map[string]func(ledger string) error{
		"deleted": os.Remove,
		"emptied": func(ledger string) error { return os.Truncate(ledger, 0) },
		"garbled": func(ledger string) error { return os.WriteFile(ledger, []byte("{not json"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.caller.Budget = &sessions.Budget{Ceiling: 3}
			s := r.open(Options{Name: "s"})
			r.restart()
			past, err := s.Log().History()
			r.check(err)
			r.check(harm(r.daemon.Store.Ledger(past.Governance.Budgets[0])))
			_, err = r.prompt("say more")
			r.fails(err, fault.Ungoverned, "cannot be read")
		})
	}
}

func TestAGrantForTheSessionOutlivesACrashButNotAClose(t *testing.T) {
	r := newRig(t)
	told := r.watch(r.daemon)
	s := r.open(Options{Name: "s", Tuning: Tuning{AskWait: longWait}})
	r.enqueue("run make\ncrash")
	id := told.until("s", sessions.Waiting).Summary.Pending[0]
	_, err := r.find("s").Allow(t.Context(), AllowRequest{ID: id, Session: true})
	r.check(err)
	<-s.Done()

	r.restart()
	r.equal("what was granted", r.ask("run make").Text, "allow_once")
	r.equal("anything else", r.ask("run touch a").Text, "reject_once")
	r.restart()
	r.equal("after a close", r.ask("run make").Text, "reject_once")
}

func TestAResumeKeepsItsAccountOrRefuses(t *testing.T) {
	const profile = "[[fleet.profile]]\nname = 'work'\nagent = "
	r := newRig(t)
	r.configure(profile + "'piped'")
	r.open(Options{Name: "s", Agent: "work"})
	r.restart()
	r.equal("account", r.ask("say hi").Account, "work")

	r.restart()
	r.configure(profile + "'other'")
	_, err := r.prompt("say hi")
	r.fails(err, fault.NotResumable, "another agent or account")
}
