package commands

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime"
	"meltemi/sessions"
)

// Present is Invoke for the console: it shows the verb's work and outcome as the command line would.
func (c *Call) Present(name string, params any) error {
	verb, err := Lookup(name)
	if err != nil {
		return err
	}
	decoded, err := verb.decode(params)
	if err != nil {
		return err
	}
	return c.present(verb, decoded)
}

// present runs a verb for the console: it shows events as they come, asks for any confirmation, and
// renders the result or the failure. The error, if any, is a Status.
func (c *Call) present(verb *Verb, params any) error {
	if err := verb.validate(params); err != nil {
		return err
	}
	work := func(c *Call) error { return c.Console.Fail(c.runAndShow(verb, params)) }
	follows, _ := params.(*logParams)
	if (verb.Long || (follows != nil && follows.Follow)) && c.shellShowsSessions() {
		return c.Shell.Background(verb.Name, c, work)
	}
	return work(c)
}

// shellShowsSessions reports whether the interactive shell is watching every session already.
func (c *Call) shellShowsSessions() bool { return c.Shell != nil && c.Shell.Interactive() }

func (c *Call) runAndShow(verb *Verb, params any) error {
	console := c.Console
	machine := console.JSON || console.Events
	watched, finish := c.Watching(verb.Watch)
	defer finish()
	if verb.converse != nil && console.Terminal != nil && !machine {
		watched.Verb = verb
		if handled, err := verb.converse(watched, params); handled || err != nil {
			return err
		}
	}
	result, err := verb.call(watched, params)
	finish()
	switch {
	case err != nil:
		if !machine {
			verb.render(console, fault.From(err).Done)
		}
		return err
	case machine && !verb.Owns:
		if err := console.printJSON(result); err != nil {
			return err
		}
	default:
		verb.render(console, result)
	}

	if p, previews := result.(interface{ preview() Preview }); previews && p.preview().Question != "" {
		yes, confirms := params.(interface{ confirm(token string) })
		if confirms && !machine && console.Confirm(c.Context, p.preview().Question) {
			yes.confirm(p.preview().Token)
			return c.runAndShow(verb, params)
		}
		if !machine {
			console.Err.Line("%s", view.Dim("Nothing was done. Add --yes to go ahead."))
		}
		return Status(fault.ExitFailed)
	}
	if r, has := result.(interface{ ExitStatus() int }); has && r.ExitStatus() != 0 {
		return Status(r.ExitStatus())
	}
	return nil
}

// Watching returns a call whose events are shown on the console, and whose requests are put to the
// person there, if there is one. finish writes out what is held back; it may be called twice.
func (c *Call) Watching(mode Watch) (watched *Call, finish func()) {
	inner := *c
	console := c.Console
	if c.shellShowsSessions() && mode != WatchLog {
		inner.Sink = func(events []sessions.Event) { // only what no session's log holds
			for i := range events {
				if events[i].Session == "" {
					console.Err.Print(view.Brief(&events[i]))
				}
			}
		}
		if mode == WatchTurn {
			inner.Opened = func(s *sessions.Session) {
				c.Shell.Show(runtime.Found{Header: s.Header(), Log: s.Log(), Local: s}, true)
			}
		}
		return &inner, func() {}
	}
	transcript := &view.Transcript{Answer: console.Out, Aside: console.Err, Markdown: console.Out.Width > 0}
	show := transcript.Take
	switch {
	case console.Events:
		show = console.printEvents
	case mode == WatchNotices:
		show = func(events []sessions.Event) {
			for i := range events {
				console.Err.Print(view.Brief(&events[i]).Wrap(console.Err.Width))
			}
		}
	case mode == WatchLog:
		transcript.Aside = console.Out
		transcript.Prompts = true
		transcript.Failures = true
	case console.JSON:
		transcript.Answer = &view.Stream{To: io.Discard}
	}
	var asker *asker
	inner.Attended = console.Terminal != nil && mode != WatchLog
	if inner.Attended {
		asker = newAsker(c)
	} else {
		transcript.Hints = !c.shellShowsSessions() // its tray says how to answer
	}
	var mu sync.Mutex
	inner.Sink = func(events []sessions.Event) {
		mu.Lock()
		defer mu.Unlock()
		show(events)
		if asker != nil {
			asker.take(events)
		}
	}
	return &inner, sync.OnceFunc(func() {
		if asker != nil {
			asker.stop()
		}
		mu.Lock()
		defer mu.Unlock()
		transcript.Finish()
	})
}

func (c *Console) printEvents(events []sessions.Event) {
	var lines []byte
	for i := range events {
		line, _ := jsonx.Marshal(&events[i])
		lines = append(append(lines, line...), '\n')
	}
	if c.Out.Width > 0 {
		lines = []byte(view.Visible(string(lines)))
	}
	_, _ = c.Out.To.Write(lines)
}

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
		if answered, ok := result.(Answered); ok {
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
	allow := allowParams{ID: r.ID}
	deny := denyParams{ID: r.ID}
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
