package runtime

import (
	"testing"

	"meltemi/internal/fault"
	"meltemi/sessions"
)

func TestAHandleAnswersAlikeWhetherItsSessionLivesOrHasEnded(t *testing.T) {
	for name, live := range map[string]bool{"local": true, "ended": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ctx := t.Context()
			r.open(Options{Name: "s"})
			answered := r.ask("say first")
			if !live {
				r.restart()
			}
			h := r.find("s")
			_, owned := Own(h)
			r.equal("owned", owned, live)

			latest, err := h.Wait(ctx, WaitRequest{})
			r.check(err)
			r.equal("latest turn", latest, answered)
			cancelled, err := h.Cancel(ctx, CancelRequest{})
			r.check(err)
			r.equal("something was cancelled", cancelled.Cancelled, false)
			options, err := h.Options(ctx)
			r.check(err)
			r.equal("options are live", options.Live, live)
			_, err = h.Queue(ctx, QueueRequest{Drop: 7})
			r.fails(err, fault.NotFound, "not in the queue")
			_, err = h.Allow(ctx, AllowRequest{ID: 7})
			r.fails(err, fault.NotFound, "not waiting")
			_, err = h.Deny(ctx, DenyRequest{ID: 7})
			r.fails(err, fault.NotFound, "not waiting")

			r.equal("next turn", r.ask("say second").Turn, 2)
			closed, err := r.find("s").Close(ctx)
			r.check(err)
			r.equal("state", closed.State, sessions.Closed)

			var text string
			r.caller.Sink = func(events []sessions.Event) {
				for _, event := range events {
					text += event.ChunkText()
				}
			}
			r.check(h.Follow(ctx, 0))
			r.equal("followed text", text, "firstsecond")
		})
	}
}

func TestAQueueCanBeEditedBeforeAndAfterItsSessionEnds(t *testing.T) {
	r := newRig(t)
	r.open(Options{Name: "s"})
	r.enqueue("hold")
	r.agent.AwaitHold()
	for _, prompt := range []string{"say two", "say three", "say four"} {
		r.enqueue(prompt)
	}
	drop := func(number int) (left []string) {
		queued, err := r.find("s").Queue(t.Context(), QueueRequest{Drop: number})
		r.check(err)
		for _, prompt := range queued {
			left = append(left, prompt.Text)
		}
		return left
	}
	r.equal("live", drop(3), []string{"say two", "say four"})
	r.restart()
	r.equal("ended", drop(2), []string{"say four"})
	r.equal("read again", drop(0), []string{"say four"})
}

func TestCancelWithAllSendsNoQueuedPrompt(t *testing.T) {
	r := newRig(t)
	r.open(Options{Name: "s"})
	r.enqueue("hold")
	r.agent.AwaitHold()
	r.enqueue("say never")
	_, err := r.find("s").Cancel(t.Context(), CancelRequest{All: true})
	r.check(err)
	latest, err := r.find("s").Wait(t.Context(), WaitRequest{})
	r.check(err)
	r.equal("stop reason", latest.StopReason, sessions.StopCancelled)
	r.equal("heard", r.agent.Heard(), []string{"new c1", "prompt hold", "cancel"})
}

func TestUseFollowsASessionThatHasEndedOrBeenResumedMeanwhile(t *testing.T) {
	r := newRig(t)
	s := r.open(Options{Name: "s"})
	r.ask("say first")
	wasLocal := r.find("s")
	s.Close()
	wasEnded := r.find("s")
	for _, stale := range []Handle{wasLocal, wasEnded} {
		result, err := Use(stale, func(h Handle) (sessions.Result, error) {
			return h.Prompt(t.Context(), PromptRequest{Prompt: "say again"})
		})
		r.check(err)
		r.equal("text", result.Text, "again")
	}
	r.equal("heard", r.agent.Heard(),
		[]string{"new c1", "prompt say first", "resume c1", "prompt say again", "prompt say again"})
}

func TestANameMeansASessionOfTheCallersProject(t *testing.T) {
	r := newRig(t)
	inFirst := r.caller
	ended := r.open(Options{Name: "s"})
	ended.Close()
	r.caller = r.newCaller()
	live := r.open(Options{Name: "s"})
	_, err := r.daemon.Open(t.Context(), r.caller, Options{Name: "s"})
	r.fails(err, fault.NameTaken, "already called s")

	r.caller = inFirst
	r.equal("by name", r.find("s").Found().Log, ended.Log())
	r.equal("by id", r.find(live.Header().ID).Found().Log, live.Log())
	_, err = r.daemon.Find(r.newCaller(), "s")
	r.fails(err, fault.NotFound, live.Header().ID)
}
