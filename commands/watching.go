package commands

import (
	"io"
	"sync"

	"meltemi/commands/view"
	"meltemi/internal/jsonx"
	"meltemi/sessions"
)

// Watching returns a call whose events are shown on the console, and whose requests are put to the
// person there, if there is one. finish writes out what is held back; it may be called twice.
func (c *Call) Watching(mode Watch) (watched *Call, finish func()) {
	console := c.Console
	if c.shellShowsSessions() && mode != WatchLog {
		return c.watchedByShell(mode), func() {}
	}
	inner := *c
	if mode == WatchLog && console.JSON && !console.Events { // --json promises one value, not a stream of events
		inner.Sink = nil
		return &inner, func() {}
	}
	transcript, show := console.viewer(mode)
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

// watchedByShell lets the shell show the sessions' events. The call shows only what is in no session's log.
func (c *Call) watchedByShell(mode Watch) *Call {
	inner := *c
	inner.Sink = func(events []sessions.Event) {
		for i := range events {
			if events[i].Session == "" {
				c.Console.Err.Print(view.Brief(&events[i], c.Console.refer))
			}
		}
	}
	if mode == WatchTurn {
		inner.Show = c.Shell.Show
	}
	return &inner
}

// viewer returns how the console shows events, and the transcript that it may use for them.
func (c *Console) viewer(mode Watch) (*view.Transcript, sessions.Sink) {
	transcript := &view.Transcript{Answer: c.Out, Aside: c.Err, Markdown: c.Out.Width > 0, Refer: c.refer}
	switch {
	case c.Events:
		return transcript, c.printEvents
	case mode == WatchNotices:
		return transcript, c.printNotices
	case mode == WatchLog:
		transcript.Aside = c.Out
		transcript.Prompts = true
		transcript.Failures = true
	case c.JSON:
		transcript.Answer = &view.Stream{To: io.Discard}
	}
	return transcript, transcript.Take
}

func (c *Console) printNotices(events []sessions.Event) {
	for i := range events {
		c.Err.Print(view.Brief(&events[i], c.refer).Wrap(c.Err.Width))
	}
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
