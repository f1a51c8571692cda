package repl

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/sessions"
)

// feed shows one session: in full while it is in view, and otherwise in one-line notices.
type feed struct {
	shell  *live
	header *sessions.Header
	local  bool // this shell owns the session
	stop   context.CancelFunc
	done   chan struct{}

	mu            sync.Mutex
	stream        *view.Stream
	transcript    view.Transcript
	full, midTurn bool
	replayed      int64  // events older than this, in Unix milliseconds, have been announced before
	lastWords     []byte // the end of the answer so far
	failure       string // the latest that was shown
}

// follow starts showing a session from offset, in place of any feed that it has.
func (l *live) follow(found runtime.Found, offset int64, replay bool) {
	ctx, stop := context.WithCancel(l.feeding)
	f := &feed{
		shell:  l,
		header: found.Header,
		local:  found.Local != nil,
		stream: l.stream(),
		stop:   stop,
		done:   make(chan struct{}),
	}
	f.transcript = view.Transcript{
		Answer: f.stream, Aside: f.stream, Markdown: true, Failures: true, Prompts: true,
		Echoed: func(e *sessions.Event, text string) bool { return e.Time >= f.replayed && l.justTyped(text) },
	}
	if replay {
		f.replayed = time.Now().UnixMilli()
	}
	l.mu.Lock()
	old := l.feeds[found.Header.ID]
	l.feeds[found.Header.ID] = f
	l.mu.Unlock()
	l.followers.Go(func() {
		defer close(f.done)
		defer stop()
		if old != nil {
			if replay { // otherwise the old run has ended, and its feed is about to
				old.stop()
			}
			<-old.done
		}
		if err := f.read(ctx, found, offset); err != nil && ctx.Err() == nil {
			f.stream.Print(view.Failure(err))
		}
		f.stepAside()
		l.board.edit(func() { l.board.dropRequests(f.header.ID) }) // an owner that was killed settled none
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.feeds[found.Header.ID] == f {
			delete(l.feeds, found.Header.ID)
		}
	})
}

func (f *feed) read(ctx context.Context, found runtime.Found, offset int64) error {
	if found.Local != nil {
		return found.Local.Follow(ctx, offset, f.take)
	}
	c := *f.shell.base
	c.Context = ctx
	c.Console = nil
	c.Attended = true
	c.Sink = f.take
	if !found.Ended() {
		watching, gone := context.WithCancel(ctx)
		f.shell.followers.Go(func() { f.trackElsewhere(watching) })
		defer gone()
	}
	_, err := c.Invoke("log", struct {
		Session string `json:"session"`
		Follow  bool   `json:"follow"`
		Offset  int64  `json:"offset"`
	}{found.Header.ID, true, offset})
	return err
}

// trackElsewhere keeps the row of a session that another process owns, from what that publishes.
func (f *feed) trackElsewhere(ctx context.Context) {
	board := f.shell.board
	for ctx.Err() == nil {
		if state, live := f.shell.base.Daemon.LiveState(f.header); live {
			board.put(state.Summary, true)
		}
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
	board.edit(func() {
		if r := board.sessions[f.header.ID]; r != nil && r.elsewhere {
			delete(board.sessions, f.header.ID)
		}
	})
}

func (f *feed) take(events []sessions.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.shell
	f.stream.Width = l.printer.columns()
	f.transcript.Prefix = l.verbPrefix()
	if l.board.focused() != f.header.ID {
		f.leaveView()
		for i := range events {
			f.brief(&events[i])
		}
	} else {
		f.enterView(events)
		f.transcript.Take(events)
		f.showUnfinished(f.transcript.Unfinished())
	}
	for i := range events {
		switch e := &events[i]; e.Type {
		case sessions.RecordTurn, sessions.RecordResult:
			f.midTurn = e.Type == sessions.RecordTurn
		case sessions.RecordRequest:
			l.markShown(e.Request, e.Time > f.replayed)
		case sessions.RecordDecision:
			l.board.edit(func() { delete(l.board.requests, e.Decision.Request) })
		}
	}
}

// enterView names the session when its stream is taken up in the middle of a turn.
func (f *feed) enterView(next []sessions.Event) {
	if !f.full && f.midTurn && next[0].Type == sessions.RecordUpdate {
		f.stream.Line("%s", view.Dim(view.Sprintf("── %s, continued", f.header.Name)))
	}
	f.full = true
}

// stepAside is leaveView between two batches, so that what is held back comes before another session's output.
func (f *feed) stepAside() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.leaveView()
}

func (f *feed) leaveView() {
	if !f.full {
		return
	}
	f.full = false
	if f.transcript.Unfinished() != "" && f.shell.board.focused() != f.header.ID {
		f.stream.Line("%s", view.Dim(view.Sprintf("── %s, so far", f.header.Name)))
		defer f.stream.Line("%s", view.Dim("──"))
	}
	f.transcript.Finish()
	f.showUnfinished("")
}

func (f *feed) showUnfinished(text view.Styled) {
	board := f.shell.board
	board.edit(func() {
		if board.focus == f.header.ID {
			board.partial = text
		}
	})
}

func (f *feed) brief(e *sessions.Event) {
	text := view.Brief(e)
	switch e.Type {
	case sessions.RecordUpdate:
		if kind := e.UpdateKind(); kind == "agent_message_chunk" {
			const kept = 1 << 10
			f.lastWords = append(f.lastWords, e.ChunkText()...)
			if len(f.lastWords) > 8*kept {
				f.lastWords = slices.Delete(f.lastWords, 0, len(f.lastWords)-kept)
			}
		} else if kind == "tool_call" {
			f.lastWords = append(f.lastWords, '\n')
		}
	case sessions.RecordResult:
		said := strings.TrimSpace(string(f.lastWords))
		first, rest, _ := strings.Cut(string(text), "\n")
		if room := f.stream.Width - view.Styled(first).Width() - 3; said != "" && room > 12 {
			text = view.Styled(first) + "  " +
				view.Dim(view.Clean(said[strings.LastIndexByte(said, '\n')+1:]).Fit(room)) + "\n" + view.Styled(rest)
		}
		text += f.failed(e.Result.Failure)
		f.lastWords = nil
	case sessions.RecordEnd:
		if why := f.failed(e.End.Error); why != "" {
			text = view.Sprintf("%s %s ended\n", view.Red("✗"), view.Bold(e.Name)) + why
		}
	}
	f.stream.Print(text)
}

// failed shows a failure once, though it ends both the turn and the session.
func (f *feed) failed(failure *fault.Error) view.Styled {
	if failure == nil || failure.Message == f.failure {
		return ""
	}
	f.failure = failure.Message
	return view.Failure(failure)
}

// markShown puts a request that has just been written out in the tray, once it is on the screen.
func (l *live) markShown(r *sessions.Request, ring bool) {
	entry := &shownRequest{Request: r}
	l.board.edit(func() {
		if l.board.requests[r.ID] == nil {
			l.board.requests[r.ID] = entry
		}
	})
	l.printer.after(func() {
		l.board.edit(func() { entry.at = time.Now() })
		if ring {
			l.ring()
		}
	})
}

// showOffer shows a request of a session that lives elsewhere, until it is settled.
func (l *live) showOffer(ctx context.Context, r sessions.Request) {
	l.mu.Lock()
	followed := l.feeds[r.Session] != nil
	l.mu.Unlock()
	if !followed {
		l.stream().Print(view.Request(&r))
		l.markShown(&r, true)
	}
	<-ctx.Done()
	l.board.edit(func() { delete(l.board.requests, r.ID) })
}

// markListed lets a request be answered that was printed on demand. Its session is not followed, so it stays out of the
// tray.
func (l *live) markListed(r *sessions.Request) {
	l.printer.after(func() { l.listed.LoadOrStore(r.ID, time.Now()) })
}

// seenBefore reports whether a request was on the screen before the given time.
func (l *live) seenBefore(id int, moment time.Time) bool {
	l.board.mu.Lock()
	defer l.board.mu.Unlock()
	if r := l.board.requests[id]; r != nil && !r.at.IsZero() && r.at.Before(moment) {
		return true
	}
	stored, _ := l.listed.Load(id)
	at, listed := stored.(time.Time)
	return listed && at.Before(moment)
}
