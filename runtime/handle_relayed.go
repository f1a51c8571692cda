package runtime

import (
	"context"

	"meltemi/internal/jsonx"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// relayed is a session that another process owns. Each method is the verb of that name there, so the
// owner judges the caller's rights as it would any client's.
type relayed struct{ located }

// naming is a request, with the session that it is for.
type naming[R any] struct {
	Session string `json:"session"`
	Request R      `json:",embed"`
}

func forSession[R any](h *sessions.Header, request R) naming[R] { return naming[R]{h.ID, request} }

func relay[Result any](ctx context.Context, h relayed, verb string, params any) (result Result, err error) {
	err = wire.Call{From: h.caller.Origin, Method: verb, Params: params, Result: &result}.Forward(ctx, h.found.Owner)
	return result, err
}

func (h relayed) Prompt(ctx context.Context, r PromptRequest) (sessions.Result, error) {
	h.caller.show(h, true)
	r.NoWait = r.NoWait || h.caller.Show != nil
	return relay[sessions.Result](ctx, h, "direct", forSession(h.found.Header, r))
}

func (h relayed) Wait(ctx context.Context, r WaitRequest) (sessions.Result, error) {
	ctx, leave := h.caller.whileThere(ctx)
	defer leave()
	return relay[sessions.Result](ctx, h, "wait", forSession(h.found.Header, r))
}

func (h relayed) Follow(ctx context.Context, cursor int64) error {
	ctx, leave := h.caller.whileThere(ctx)
	defer leave()
	_, err := relay[jsonx.Raw](ctx, h, "log", forSession(h.found.Header, struct {
		Follow bool  `json:"follow"`
		Cursor int64 `json:"cursor"`
	}{true, cursor}))
	return err
}

func (h relayed) Queue(ctx context.Context, r QueueRequest) ([]sessions.Queued, error) {
	return relay[[]sessions.Queued](ctx, h, "queue", forSession(h.found.Header, r))
}

func (h relayed) Cancel(ctx context.Context, r CancelRequest) (Cancelled, error) {
	return relay[Cancelled](ctx, h, "cancel", forSession(h.found.Header, r))
}

func (h relayed) Close(ctx context.Context) (sessions.Summary, error) {
	return relay[sessions.Summary](ctx, h, "close", []string{h.found.Header.ID})
}

func (h relayed) Options(ctx context.Context) (SessionOptions, error) {
	return relay[SessionOptions](ctx, h, "options", []string{h.found.Header.ID})
}

func (h relayed) SetOption(ctx context.Context, r OptionRequest) (OptionSet, error) {
	return relay[OptionSet](ctx, h, "set-option", forSession(h.found.Header, r))
}

func (h relayed) Allow(ctx context.Context, r AllowRequest) (Answered, error) {
	return relay[Answered](ctx, h, "allow", r)
}

func (h relayed) Deny(ctx context.Context, r DenyRequest) (Answered, error) {
	return relay[Answered](ctx, h, "deny", r)
}
