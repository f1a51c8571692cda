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
	"meltemi/runtime/store"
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

func (l *live) follows(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.feeds[id] != nil
}

// follow starts showing a session from cursor on, in place of any feed that it has. own is set if
// the session is this shell's.
func (l *live) follow(found store.Found, own *sessions.Session, cursor int64, replay bool) {
	ctx, stop := context.WithCancel(l.feeding)
	f := &feed{
		shell:  l,
		header: found.Header,
		local:  own != nil,
		stream: l.stream(),
		stop:   stop,
		done:   make(chan struct{}),
	}
	f.transcript = view.Transcript{
		Answer: f.stream, Aside: f.stream, Markdown: true, Failures: true, Prompts: true, Refer: l.base.Refer(),
		Echoed: func(e *sessions.Event, text string) bool { return e.Time >= f.replayed && l.justTyped(text) },
	}
	if replay {
		f.replayed = time.Now().UnixMilli()
	}
	l.mu.Lock()
	old := l.feeds[found.Header.ID]
	l.feeds[found.Header.ID] = f
	if summary, isLive := l.elsewhere[found.Header.ID]; isLive && own == nil {
		l.board.put(summary, true)
	}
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
		if err := f.read(ctx, found.Log, own, cursor); err != nil && ctx.Err() == nil {
			f.stream.Print(view.Failure(err))
		}
		f.stepAside()
		l.board.edit(func() { l.board.dropRequests(f.header.ID) }) // an owner that was killed settled none
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.feeds[found.Header.ID] == f {
			delete(l.feeds, found.Header.ID)
			l.board.dropIfElsewhere(found.Header.ID)
		}
	})
}

func (f *feed) read(ctx context.Context, log sessions.Log, own *sessions.Session, cursor int64) error {
	if own != nil { // follow this run, even if the session has since been resumed
		return own.Follow(ctx, cursor, f.take)
	}
	follower := f.shell.base.Caller
	follower.Attended = true
	follower.Sink = f.take
	session, err := f.shell.base.Daemon.FindByLog(&follower, log)
	if err != nil {
		return err
	}
	_, err = runtime.Use(session, func(session runtime.Handle) (struct{}, error) {
		return struct{}{}, session.Follow(ctx, cursor)
	})
	return err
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
			request := e.Request.SeenFrom(l.board.root, f.header.Project)
			l.markShown(&request, e.Time > f.replayed)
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
	text := view.Brief(e, f.transcript.Refer)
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
