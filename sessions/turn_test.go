package sessions_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"meltemi/internal/fault"
	"meltemi/internal/rpc"
	"meltemi/sessions"
	"meltemi/test/pipeagent"
)

func TestATurnIsAnsweredAndLoggedInOrder(t *testing.T) {
	r := newRig(t)
	s := r.start()
	result := r.ask(s, "say one \nsay two")
	r.equal("text", result.Text, "one two")
	r.equal("stop reason", result.StopReason, sessions.StopEndTurn)
	r.equal("state", s.Summary().State, sessions.Idle)
	s.Close()

	var types []string
	for _, event := range r.logged(0) {
		types = append(types, string(event.Type))
	}
	r.equal("records", strings.Join(types, " "), "header opened prompt turn update update result end")
	fromLog, err := r.config.Log.LastResult()
	r.check(err)
	r.equal("the result in the log", *fromLog, result)
}

func TestQueuedPromptsRunInOrderUnlessDropped(t *testing.T) {
	r := newRig(t)
	s := r.start()
	running := r.enqueue(s, "hold")
	release := r.agent.AwaitHold()
	r.enqueue(s, "say second")
	dropped := r.enqueue(s, "say third")
	last := r.enqueue(s, "say fourth")
	r.equal("queued", len(s.Queue()), 3)
	r.equal("dropping the running turn", s.Drop(running.Number), false)
	r.equal("dropping a queued prompt", s.Drop(dropped.Number), true)
	r.equal("its stop reason", r.result(dropped).StopReason, sessions.StopCancelled)

	release()
	r.equal("last answer", r.result(last).Text, "fourth")
	r.equal("heard", r.agent.Heard(), []string{"new c1", "prompt hold", "prompt say second", "prompt say fourth"})
	r.equal("unsent", len(r.history().Unsent), 0)
}

func TestCancelStopsOneTurnAndTheQueueGoesOn(t *testing.T) {
	r := newRig(t)
	s := r.start()
	running := r.enqueue(s, "say so far\nhold\nsay never")
	r.agent.AwaitHold()
	next := r.enqueue(s, "say next")
	<-s.Cancel()
	r.equal("stop reason", r.result(running).StopReason, sessions.StopCancelled)
	r.equal("text", r.result(running).Text, "so far")
	r.equal("next answer", r.result(next).Text, "next")
	r.equal("an idle session has something to cancel", s.Cancel() != nil, false)
}

func TestACallerThatCancelsStopsItsTurnAndOneThatIsCutOffDoesNot(t *testing.T) {
	r := newRig(t)
	s := r.start()
	cancelled, cancel := context.WithCancel(t.Context())
	turn := r.enqueue(s, "hold")
	r.agent.AwaitHold()
	cancel()
	result, err := s.Await(cancelled, turn, nil)
	r.check(err)
	r.equal("stop reason", result.StopReason, sessions.StopCancelled)

	cutOff, cut := context.WithCancelCause(t.Context())
	turn = r.enqueue(s, "hold\nsay finished")
	release := r.agent.AwaitHold()
	cut(rpc.ErrClosed)
	if _, err := s.Await(cutOff, turn, nil); !errors.Is(err, rpc.ErrClosed) {
		t.Fatalf("a caller that was cut off got %v", err)
	}
	release()
	r.equal("text", r.result(turn).Text, "finished")
}

func TestDrainRunsTheQueueAndThenTakesNoMore(t *testing.T) {
	r := newRig(t)
	s := r.start()
	r.enqueue(s, "hold")
	release := r.agent.AwaitHold()
	queued := r.enqueue(s, "say last")
	s.Drain()
	release()
	<-s.Done()
	r.equal("text", r.result(queued).Text, "last")
	r.equal("state", s.Summary().State, sessions.Closed)
	if _, err := s.Enqueue(sessions.Prompt{Text: "say late"}); !errors.Is(err, sessions.ErrEnding) {
		t.Errorf("a prompt after the end got %v", err)
	}
}

func TestACrashFailsTheTurnWithTheAgentsLastWords(t *testing.T) {
	r := newRig(t)
	s := r.start()
	_, err := r.enqueue(s, "crash").Result()
	if !fault.Crash.Is(err) || !strings.Contains(err.Error(), pipeagent.LastWords) {
		t.Fatalf("got %v", err)
	}
	<-s.Done()
	summary, err := r.config.Log.Summary()
	r.check(err)
	r.equal("state", summary.State, sessions.Failed)
}
