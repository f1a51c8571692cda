package runtime_test

import (
	"testing"
	"time"

	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// place is where a session is, for the daemon that looks for it.
type place string

const (
	local   place = "local"
	relayed place = "relayed"
	ended   place = "ended"
)

// scene is a session s that has had one turn, and the daemon that is to use it.
type scene struct {
	machine
	place   place
	session *sessions.Session
	user    *runtime.Daemon
	caller  *runtime.Caller
}

func inEach(t *testing.T, places []place, test func(*testing.T, scene)) {
	t.Parallel()
	for _, where := range places {
		t.Run(string(where), func(t *testing.T) {
			m := newMachine(t)
			owner := m.daemon(wire.RoleShell)
			s := scene{machine: m, place: where, session: m.open(owner, "s"), user: owner, caller: m.caller()}
			if where != local {
				s.user = m.daemon(wire.RoleShell)
			}
			test(t, s)
		})
	}
}

var (
	everywhere = []place{local, relayed, ended}
	whileLive  = []place{local, relayed}
)

// handle finds the session, which it first ends if that is its place.
func (s scene) handle() runtime.Handle {
	s.t.Helper()
	if s.place == ended {
		s.session.Close()
	}
	h, err := s.user.Find(s.caller, "s")
	check(s.t, err)
	_, isOwn := runtime.Own(h)
	same(s.t, isOwn, s.place == local)
	same(s.t, h.Found().Owner != "", s.place == relayed)
	same(s.t, h.Found().Header.ID, s.session.Header().ID)
	return h
}

func (s scene) enqueue(text string) {
	s.t.Helper()
	_, err := s.session.Enqueue(sessions.Prompt{Text: text})
	check(s.t, err)
}

func TestPromptAnswersAndStreams(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		var streamed string
		s.caller.Sink = func(events []sessions.Event) {
			for _, event := range events {
				streamed += event.ChunkText()
			}
		}
		result, err := s.handle().Prompt(s.ctx, runtime.PromptRequest{Prompt: "say second"})
		check(t, err)
		same(t, result.Text, "second")
		same(t, result.Turn, 2)
		same(t, streamed, "second")
	})
}

func TestAFailedTurnKeepsItsKind(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		_, err := s.handle().Prompt(s.ctx, runtime.PromptRequest{Prompt: "crash"})
		same(t, fault.Crash.Is(err), true)
	})
}

func TestWaitGivesTheLatestTurn(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		result, err := s.handle().Wait(s.ctx, runtime.WaitRequest{})
		check(t, err)
		same(t, result.Text, "first")
		same(t, result.StopReason, sessions.StopEndTurn)
	})
}

func TestWaitGivesUpWithoutStoppingTheTurn(t *testing.T) {
	inEach(t, whileLive, func(t *testing.T, s scene) {
		s.hold(s.session)
		_, err := s.handle().Wait(s.ctx, runtime.WaitRequest{Timeout: duration.Duration(10 * time.Millisecond)})
		same(t, fault.StillWorking.Is(err), true)
		same(t, s.session.Summary().State, sessions.Waiting)
	})
}

func TestFollowGivesTheLogFromACursorToTheEnd(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		cursor := s.session.Logged()
		s.session.Notice("after the cursor")
		var seen []sessions.RecordType
		s.caller.Sink = func(events []sessions.Event) {
			for _, event := range events {
				seen = append(seen, event.Type)
				cursor = event.Cursor
			}
			s.session.Drain()
		}
		check(t, s.handle().Follow(s.ctx, cursor))
		same(t, seen, []sessions.RecordType{sessions.RecordNotice, sessions.RecordEnd})
		same(t, cursor, s.session.Log().Size())
	})
}

func TestQueueListsAndDrops(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		s.hold(s.session)
		s.enqueue("say third")
		s.enqueue("say fourth")
		h := s.handle()
		want := []sessions.Queued{{Turn: 4, Prompt: sessions.Prompt{Text: "say fourth"}}}
		for _, request := range []runtime.QueueRequest{{Drop: 3}, {}} {
			queued, err := h.Queue(s.ctx, request)
			check(t, err)
			same(t, queued, want)
		}
		_, err := h.Queue(s.ctx, runtime.QueueRequest{Drop: 3})
		same(t, fault.NotFound.Is(err), true)
	})
}

func TestCancelWithNothingRunningSaysSo(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		cancelled, err := s.handle().Cancel(s.ctx, runtime.CancelRequest{})
		check(t, err)
		same(t, cancelled.Cancelled, false)
		same(t, cancelled.Name, "s")
	})
}

func TestCancelAllStopsTheTurnAndEmptiesTheQueue(t *testing.T) {
	inEach(t, whileLive, func(t *testing.T, s scene) {
		s.hold(s.session)
		s.enqueue("say never")
		h := s.handle()
		cancelled, err := h.Cancel(s.ctx, runtime.CancelRequest{All: true})
		check(t, err)
		same(t, cancelled.Cancelled, true)
		result, err := h.Wait(s.ctx, runtime.WaitRequest{})
		check(t, err)
		same(t, result.Turn, 2)
		same(t, result.StopReason, sessions.StopCancelled)
	})
}

func TestCloseEndsTheSession(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		summary, err := s.handle().Close(s.ctx)
		check(t, err)
		same(t, summary.State, sessions.Closed)
		same(t, summary.Turns, 1)
		same(t, s.session.Ended(), true)
	})
}

func TestAnOptionThatTheAgentLacksCannotBeSet(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		h := s.handle()
		options, err := h.Options(s.ctx)
		check(t, err)
		same(t, options.Live, s.place != ended)
		same(t, len(options.Options), 0)
		_, err = h.SetOption(s.ctx, runtime.OptionRequest{ID: "colour", Value: "red"})
		same(t, fault.LeverRefused.Is(err), true)
	})
}

func TestAllowAndDenyAnswerARequest(t *testing.T) {
	inEach(t, whileLive, func(t *testing.T, s scene) {
		h := s.handle()
		options := map[sessions.Outcome]string{sessions.Denied: "reject_once", sessions.Allowed: "allow_once"}
		for outcome, heard := range options {
			id := s.hold(s.session).ID
			var answered runtime.Answered
			var err error
			if outcome == sessions.Allowed {
				answered, err = h.Allow(s.ctx, runtime.AllowRequest{ID: id})
			} else {
				answered, err = h.Deny(s.ctx, runtime.DenyRequest{ID: id})
			}
			check(t, err)
			same(t, answered.Outcome, outcome)
			result, err := h.Wait(s.ctx, runtime.WaitRequest{})
			check(t, err)
			same(t, result.Text, heard)
		}
	})
}

func TestARequestThatDoesNotWaitCannotBeAnswered(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		h := s.handle()
		_, err := h.Allow(s.ctx, runtime.AllowRequest{ID: 99})
		same(t, fault.NotFound.Is(err), true)
		_, err = h.Deny(s.ctx, runtime.DenyRequest{ID: 99})
		same(t, fault.NotFound.Is(err), true)
	})
}

func TestUseFollowsASessionThatHasMovedToAnotherOwner(t *testing.T) {
	inEach(t, everywhere, func(t *testing.T, s scene) {
		stale := s.handle()
		s.session.Close()
		next := s.daemon(wire.RoleShell)
		moved, err := next.Resume(s.caller, stale.Found(), runtime.Resumption{})
		check(t, err)
		result, err := runtime.Use(stale, func(h runtime.Handle) (sessions.Result, error) {
			return h.Prompt(s.ctx, runtime.PromptRequest{Prompt: "say found"})
		})
		check(t, err)
		same(t, result.Text, "found")
		same(t, moved.Summary().Turns, 2)
	})
}
