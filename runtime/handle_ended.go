package runtime

import (
	"context"
	"errors"
	"slices"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// ended is a session that no process owns. Its log is all there is of it.
type ended struct{ located }

func (h ended) Prompt(ctx context.Context, r PromptRequest) (none sessions.Result, err error) {
	c := h.caller
	prompt, err := r.prompt(c)
	if err != nil {
		return none, err
	}
	if r.NoWait && !c.KeepsSessions {
		return h.daemon.detach(ctx, c, "direct", forSession(h.found.Header, r))
	}
	s, err := h.daemon.Resume(c, h.found, r.Resumption)
	if err != nil {
		return none, h.unlessResumed(err)
	}
	if r.NoWait {
		if err := c.awaitReady(ctx, s); err != nil {
			return none, err
		}
	}
	result, err := c.send(ctx, s, prompt, r.NoWait)
	return result, afterEnding(s, err)
}

// unlessResumed returns err or, if err arose because another process resumed the session, errOwnerLeft, which
// makes Use find the session again.
func (h ended) unlessResumed(err error) error {
	if errors.Is(err, claim.ErrHeld) {
		return errOwnerLeft
	}
	if fault.NameTaken.Is(err) {
		// Only another session's claim is a real conflict. If the name is free by now, a short resume held it.
		if holder, held := h.daemon.Store.NameHolder(h.found.Header); !held || holder == h.found.Header.ID {
			return errOwnerLeft
		}
	}
	return err
}

func (h ended) Wait(context.Context, WaitRequest) (sessions.Result, error) {
	blank := h.found.Header.Blank()
	summary, err := h.found.Log.Summary()
	switch {
	case err != nil:
		return blank, err
	case summary.Error != nil:
		return blank, summary.Error
	case summary.State == sessions.Interrupted:
		return blank, fault.Crash.Errorf("%s was interrupted: the meltemi that owned it died", blank.Name).
			Try("`log %s` shows how far it got, and `direct` resumes it", blank.Name)
	}
	last, err := h.found.Log.LastResult()
	if err != nil || last == nil {
		return blank, err
	}
	if last.Failure != nil {
		return *last, last.Failure.After(*last)
	}
	return *last, nil
}

func (h ended) Follow(_ context.Context, cursor int64) error {
	return h.found.Log.Replay(h.found.Header, cursor, h.caller.Sink)
}

func (h ended) Queue(_ context.Context, r QueueRequest) ([]sessions.Queued, error) {
	past, err := h.found.Log.History()
	if err != nil || r.Drop == 0 {
		return past.Unsent, err
	}
	i := slices.IndexFunc(past.Unsent, func(q sessions.Queued) bool { return q.Turn == r.Drop })
	if i < 0 {
		return nil, r.notQueued(h.found.Header)
	}
	err = h.found.Log.Amend(sessions.Record{Type: sessions.RecordDropped, Turn: r.Drop})
	return slices.Delete(past.Unsent, i, i+1), h.unlessResumed(err)
}

func (h ended) Cancel(context.Context, CancelRequest) (Cancelled, error) {
	summary, err := h.found.Log.Summary()
	return Cancelled{Summary: summary}, err
}

func (h ended) Close(context.Context) (sessions.Summary, error) { return h.found.Log.Summary() }

func (h ended) announced() sessions.Options {
	return h.daemon.Store.Announced(h.found.Header.Agent).Read()
}

func (h ended) Options(context.Context) (SessionOptions, error) {
	options, err := h.found.Log.Options(h.announced())
	return optionsOf(h.found.Header, false, options), err
}

func (h ended) SetOption(ctx context.Context, r OptionRequest) (OptionSet, error) {
	if err := h.found.Log.SetLever(h.announced(), r.ID, r.Value); err != nil {
		return OptionSet{}, h.unlessResumed(err)
	}
	return r.done(ctx, h)
}

func (ended) Allow(_ context.Context, r AllowRequest) (Answered, error) {
	return Answered{}, sessions.NotPending(r.ID)
}

func (ended) Deny(_ context.Context, r DenyRequest) (Answered, error) {
	return Answered{}, sessions.NotPending(r.ID)
}
