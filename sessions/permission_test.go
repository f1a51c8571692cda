package sessions_test

import (
	"context"
	"testing"

	"meltemi/internal/fault"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

func TestAPersonsAnswerHoldsForOneRequest(t *testing.T) {
	r := newRig(t)
	s := r.start()
	turn := r.enqueue(s, "run make\nsay ,\nrun make")
	first := <-r.requests
	r.equal("state", s.Summary().State, sessions.Waiting)
	r.equal("title", s.Pending()[0].Title, "run make")
	_, err := s.Allow(first, nil)
	r.check(err)
	r.equal("logged once Allow returns", r.decisions()[0].By, sessions.ByPerson)
	if _, err := s.Deny(first, ""); !fault.NotFound.Is(err) {
		t.Errorf("a second answer got %v", err)
	}

	_, err = s.Deny(<-r.requests, "once is enough")
	r.check(err)
	result := r.result(turn)
	r.equal("what the agent was told", result.Text, "allow_once,reject_once")
	r.equal("denied", result.Denied, 1)
	r.equal("reason", r.decisions()[1].Reason, "once is enough")
}

func TestARequestThatNobodyCanSeeIsDenied(t *testing.T) {
	r := newRig(t)
	r.config.Asking.Attended = false
	result := r.ask(r.start(), "run make")
	r.equal("what the agent was told", result.Text, "reject_once")
	r.equal("exit status", result.ExitStatus(), fault.ExitUnanswered)
	r.equal("by", r.decisions()[0].By, sessions.ByNobody)
}

func TestRulesAnswerWithoutAPerson(t *testing.T) {
	r := newRig(t)
	var err error
	r.policy.Rules, err = policy.Parse("rules.toml",
		"[[rule]]\neffect='allow'\ncommand='make'\n[[rule]]\neffect='deny'\ncommand='touch'\n")
	r.check(err)
	result := r.ask(r.start(), "run make\nsay ,\nrun touch a")
	r.equal("what the agent was told", result.Text, "allow_once,reject_once")
	r.equal("requests for a person", len(r.requests), 0)
}

func TestAPanicWhileJudgingAllowsNothingAndSparesTheSession(t *testing.T) {
	r := newRig(t)
	r.policy.Hooks = []policy.Hook{func(context.Context, policy.Subject, policy.Action) policy.Opinion {
		panic("a bug in a hook")
	}}
	s := r.start()
	result, err := r.enqueue(s, "run make").Result()
	if err == nil || result.Text != "" {
		t.Errorf("the agent was told %q, and the turn ended with %v", result.Text, err)
	}
	r.equal("next answer", r.ask(s, "say still here").Text, "still here")
}

func TestCancelWithdrawsAWaitingRequest(t *testing.T) {
	r := newRig(t)
	s := r.start()
	turn := r.enqueue(s, "run make")
	id := <-r.requests
	<-s.Cancel()
	r.equal("what the agent was told", r.result(turn).Text, "cancelled")
	r.equal("outcome", r.decisions()[0].Outcome, sessions.Withdrawn)
	r.equal("pending", len(s.Pending()), 0)
	if _, err := s.Allow(id, nil); !fault.NotFound.Is(err) {
		t.Errorf("a late answer got %v", err)
	}
}
