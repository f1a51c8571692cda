package sessions_test

import (
	"testing"

	"meltemi/internal/fault"
	"meltemi/sessions"
)

func TestAResumeTakesUpTheConversationAndSendsNoOldPrompt(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.enqueue(first, "hold")
	r.agent.AwaitHold()
	r.enqueue(first, "say stale")
	first.Close()
	r.equal("unsent", len(r.history().Unsent), 1)

	result := r.ask(r.start(), "say fresh")
	r.equal("number", result.Turn, 3)
	r.equal("heard", r.agent.Heard(), []string{"new c1", "prompt hold", "cancel", "resume c1", "prompt say fresh"})
	r.equal("unsent", len(r.history().Unsent), 0)
}

func TestAConversationThatHadNoTurnIsBegunAgain(t *testing.T) {
	r := newRig(t)
	r.start().Close()
	r.start()
	r.equal("heard", r.agent.Heard(), []string{"new c1", "new c2"})
}

func TestLimitsCountEarlierRuns(t *testing.T) {
	for name, settings := range map[string]sessions.Settings{"turns": {MaxTurns: 1}, "cost": {MaxCost: 2}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.config.Header.Settings = settings
			first := r.start()
			r.ask(first, "cost 2")
			first.Close()
			if _, err := r.start().Enqueue(sessions.Prompt{Text: "say more"}); !fault.LimitReached.Is(err) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheLogHasEachRunsAgentAndAccount(t *testing.T) {
	r := newRig(t)
	r.start().Close()
	r.config.Header.Agent = "other-work"
	r.config.Header.Entry = "other"
	r.config.Header.Account = "other-work"
	r.start().Close()

	var runs [][3]string
	for _, event := range r.logged(0) {
		if run := event.Opened; run != nil {
			runs = append(runs, [3]string{run.Agent, run.Entry, run.Account})
		}
	}
	r.equal("runs", runs, [][3]string{{"piped", "piped", ""}, {"other-work", "other", "other-work"}})
	firstLine, err := r.config.Log.Header()
	r.check(err)
	past := r.history()
	r.equal("the header to resume with", *past.Latest(*firstLine), r.config.Header)
}

func TestGrantsOutliveACrashAndRestrictionsOutliveACloseToo(t *testing.T) {
	r := newRig(t)
	governance := sessions.Governance{Scripts: []string{"flow.lua"}, Budgets: []string{"b"}, Grants: []string{"rule"}}
	crashing := r.start()
	crashing.Govern(governance)
	r.enqueue(crashing, "crash")
	<-crashing.Done()
	r.equal("after a crash", r.history().Governance, governance)

	r.start().Close()
	governance.Grants = nil
	r.equal("after a close", r.history().Governance, governance)
}
