package runtime

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"meltemi/internal/fault"
	"meltemi/runtime/govern"
	"meltemi/runtime/store"
	"meltemi/sessions"
)

// local is a session that this process owns.
type local struct {
	located
	session *owned
}

func (d *Daemon) local(c *Caller, o *owned) local {
	return local{located{d, c, store.Found{Header: o.Header(), Log: o.Log()}}, o}
}

func (h local) Prompt(ctx context.Context, r PromptRequest) (sessions.Result, error) {
	prompt, err := r.prompt(h.caller)
	if err != nil {
		return sessions.Result{}, err
	}
	h.caller.show(h, true)
	result, err := h.caller.send(ctx, h.session.Session, prompt, r.NoWait)
	return result, afterEnding(h.session.Session, err)
}

// afterEnding turns the refusal of a session that is ending into the error that makes Use find it again.
func afterEnding(s *sessions.Session, err error) error {
	if errors.Is(err, sessions.ErrEnding) {
		<-s.Done()
		return errOwnerLeft
	}
	return err
}

func (h local) Wait(ctx context.Context, r WaitRequest) (sessions.Result, error) {
	header := h.found.Header
	ctx, leave := h.caller.whileThere(ctx)
	defer leave()
	if r.Timeout > 0 {
		late := fault.StillWorking.Errorf("%s is still working after %s", header.Name, r.Timeout).
			Try("wait again, or `cancel %s`", header.Name)
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, time.Duration(r.Timeout), late)
		defer stop()
	}
	turn, err := h.session.Settled(ctx)
	switch {
	case err != nil:
		return header.Blank(), err
	case turn == nil: // no turn since the resume, so the latest is in the log
		return ended{h.located}.Wait(ctx, r)
	}
	return turn.Result()
}

func (h local) Follow(ctx context.Context, cursor int64) error {
	ctx, leave := h.caller.whileThere(ctx)
	defer leave()
	if h.caller.Attended {
		defer h.session.Attend()()
	}
	return h.session.Follow(ctx, cursor, h.caller.Sink)
}

func (h local) Queue(_ context.Context, r QueueRequest) ([]sessions.Queued, error) {
	if r.Drop > 0 && !h.session.Drop(r.Drop) {
		return nil, r.notQueued(h.found.Header)
	}
	return h.session.Queue(), nil
}

// promptCancel is how long Cancel waits to be able to say "cancelled" rather than "cancelling".
const promptCancel = time.Second

func (h local) Cancel(ctx context.Context, r CancelRequest) (Cancelled, error) {
	if r.All {
		for _, queued := range h.session.Queue() {
			h.session.Drop(queued.Turn)
		}
	}
	over := h.session.Cancel()
	if over != nil {
		select {
		case <-over:
		case <-time.After(promptCancel):
		case <-ctx.Done():
		}
	}
	return Cancelled{h.session.Summary(), over != nil}, nil
}

func (h local) Close(context.Context) (sessions.Summary, error) {
	h.session.Close()
	return h.session.Summary(), nil
}

func (h local) Options(ctx context.Context) (SessionOptions, error) {
	err := h.session.Ready(ctx)
	return optionsOf(h.found.Header, true, h.session.Options()), err
}

func (h local) SetOption(ctx context.Context, r OptionRequest) (OptionSet, error) {
	waiting := func() { h.caller.Say(h.found.Header.Name, "the change waits for the running turn to end") }
	if err := h.session.SetOption(ctx, r.ID, r.Value, waiting); err != nil {
		return OptionSet{}, cmp.Or(ctx.Err(), afterEnding(h.session.Session, err))
	}
	return r.done(ctx, h)
}

// Allow answers a request. It saves any new rule first, so that the rule covers the agent's very next request.
func (h local) Allow(ctx context.Context, r AllowRequest) (answered Answered, err error) {
	answered = Answered{ID: r.ID, Session: h.found.Header.ID}
	if r.Always || r.Session {
		answered.Grant, err = h.grant(ctx, r)
		if err != nil {
			return answered, err
		}
	}
	answered.Always = r.Always
	decision, err := h.session.Allow(r.ID, r.Answers)
	answered.Things = decision.Granted
	answered.Title = decision.Title
	answered.Outcome = decision.Outcome
	return answered, err
}

func (h local) grant(ctx context.Context, r AllowRequest) (none govern.Grant, err error) {
	pending := h.session.Pending()
	i := slices.IndexFunc(pending, func(waiting sessions.Request) bool { return waiting.ID == r.ID })
	switch {
	case i < 0:
		return none, sessions.NotPending(r.ID)
	case len(r.Answers) > 0 && !pending[i].IsQuestion():
		return none, fault.Usage.Errorf("request %d is no question; a wider rule goes after --rule", r.ID).
			Try("`help allow` has examples")
	}
	governed := h.session.governed
	grant, err := governed.PlanGrant(ctx, &pending[i], r.Rule)
	if err == nil && r.Always && len(grant.Things) > 0 {
		err = h.session.sandbox.Save(grant.Things, nil)
	}
	switch {
	case err != nil || len(grant.Rules) == 0:
	case r.Session:
		governed.GrantForSession(&grant)
	default:
		err = governed.GrantAlways(&grant)
	}
	return grant, err
}

func (h local) Deny(_ context.Context, r DenyRequest) (Answered, error) {
	decision, err := h.session.Deny(r.ID, r.Reason)
	return Answered{ID: r.ID, Session: h.found.Header.ID, Title: decision.Title, Outcome: decision.Outcome}, err
}
