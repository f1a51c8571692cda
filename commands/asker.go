package commands

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/sessions"
)

// asker puts requests to the person at the terminal, one at a time, after they have been shown.
type asker struct {
	call    *Call
	ctx     context.Context
	cancel  context.CancelFunc
	turn    sync.Mutex
	open    map[int]context.CancelFunc
	waiting sync.WaitGroup
}

func newAsker(c *Call) *asker {
	a := &asker{call: c, open: map[int]context.CancelFunc{}}
	a.ctx, a.cancel = context.WithCancel(c.Context)
	return a
}

func (a *asker) take(events []sessions.Event) {
	for _, e := range events {
		switch {
		case e.Type == sessions.RecordRequest && a.ctx.Err() == nil:
			ctx, settled := context.WithCancel(a.ctx)
			a.open[e.Request.ID] = settled
			a.waiting.Go(func() { a.ask(ctx, e.Request) })
		case e.Type == sessions.RecordDecision && a.open[e.Decision.Request] != nil:
			a.open[e.Decision.Request]()
			delete(a.open, e.Decision.Request)
		}
	}
}

func (a *asker) stop() {
	a.cancel()
	a.waiting.Wait()
}

// ask repeats the question until the request is settled, here or elsewhere.
func (a *asker) ask(ctx context.Context, r *sessions.Request) {
	a.turn.Lock()
	defer a.turn.Unlock()
	for ctx.Err() == nil {
		verb, params := a.converse(ctx, r)
		if ctx.Err() != nil {
			return
		}
		result, err := a.call.Invoke(verb, params)
		if answered, ok := result.(runtime.Answered); ok {
			showSaved(a.call.Console.Err, answered)
		}
		if err != nil {
			a.call.Console.Err.Print(view.Failure(err))
		}
		if !fault.Usage.Is(err) {
			return
		}
	}
}

func (a *asker) converse(ctx context.Context, r *sessions.Request) (verb string, params any) {
	terminal := a.call.Console.Terminal
	allow := runtime.AllowRequest{ID: r.ID}
	deny := runtime.DenyRequest{ID: r.ID}
	for _, field := range r.Fields {
		value, err := terminal.Ask(ctx, fmt.Sprintf("  %d: %s (empty declines):", r.ID, field.Name))
		if err != nil || (value == "" && (field.Required || len(r.Fields) == 1)) {
			return "deny", deny
		}
		if value != "" {
			allow.Answers = append(allow.Answers, field.Name+"="+value)
		}
	}
	if len(r.Fields) > 0 {
		return "allow", allow
	}
	answer, _ := terminal.Ask(ctx, fmt.Sprintf("  allow %d? [y]es, [a]lways, [N]o:", r.ID))
	switch strings.ToLower(answer) {
	case "a", "always":
		allow.Always = true
	case "y", "yes":
	default:
		return "deny", deny
	}
	return "allow", allow
}
