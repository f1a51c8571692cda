package repl

import (
	"context"
	"errors"
	"slices"
	"time"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/sessions"
)

// entry is the shell as one line sees it.
type entry struct {
	*live
	line line
}

func (entry) Interactive() bool { return true }

// Show implements commands.Shell. While attached, the view stays where it is.
func (e entry) Show(session runtime.Handle, inFull bool) {
	found := session.Found()
	if found.Owner != "" && !e.follows(found.Header.ID) {
		e.follow(found, nil, found.Log.Size(), false)
	}
	switch {
	case e.attachedTo() != nil:
	case inFull:
		e.focusOn(found.Header)
	default:
		e.focusOn(nil)
	}
}

// Detach implements commands.Shell.
func (e entry) Detach() {
	e.setAttached(nil)
	e.focusOn(nil)
}

// Listed implements commands.Shell.
func (e entry) Listed(requests []sessions.Request) {
	for i := range requests {
		e.markListed(&requests[i])
	}
}

func (l *live) focusOn(h *sessions.Header) {
	var next, left string
	if h != nil {
		next = h.ID
	}
	l.board.edit(func() {
		if next != l.board.focus {
			left = l.board.focus
			l.board.focus = next
			l.board.partial = ""
		}
	})
	l.mu.Lock()
	leaving := l.feeds[left]
	l.mu.Unlock()
	if leaving != nil {
		leaving.stepAside()
	}
}

// Attach implements commands.Shell. It shows the latest turn, and goes on from there.
func (e entry) Attach(session runtime.Handle) error {
	found := session.Found()
	offset, err := found.Log.TurnCursor(1)
	if err != nil {
		return err
	}
	e.setAttached(found.Header)
	e.stream().Line("%s",
		view.Dim(view.Sprintf("Attached to %s: a line is a prompt, /VERB is a verb, /detach goes back.",
			found.Header.Name)))
	streaming := e.follows(found.Header.ID) && e.board.focused() == found.Header.ID
	if !streaming {
		e.focusOn(found.Header)
		own, _ := runtime.Own(session)
		e.follow(found, own, offset, true)
	}
	return nil
}

// Shown implements commands.Shell.
func (e entry) Shown(id int) error {
	if e.seenBefore(id, e.line.begun) {
		return nil
	}
	pending, err := e.base.Daemon.Store.Pending(e.base.Root())
	i := slices.IndexFunc(pending, func(r sessions.Request) bool { return r.ID == id })
	if i < 0 {
		return errors.Join(err, sessions.NotPending(id))
	}
	e.stream().Print(view.Request(&pending[i]))
	e.markListed(&pending[i])
	return fault.Refused.Errorf("request %d was not on the screen when you began that line", id).
		Try("it is shown above; answer it again")
}

// Background implements commands.Shell.
func (e entry) Background(_ string, c *commands.Call, work func(*commands.Call) error) error {
	ctx, cancel := context.WithCancel(e.base.Context)
	j := &job{name: string(view.Clean(e.line.text).Fit(50)), since: time.Now(), cancel: cancel}
	inner := *c
	inner.Context = ctx
	e.board.edit(func() { e.board.jobs = append(e.board.jobs, j) })
	finished := make(chan struct{})
	e.jobs.Go(func() {
		defer close(finished)
		defer cancel()
		_ = work(&inner) // which has shown its own failure
		e.printer.after(func() {})
		e.board.edit(func() {
			e.board.jobs = slices.DeleteFunc(e.board.jobs, func(other *job) bool { return other == j })
		})
	})
	select { // a job that is over at once keeps its place among the lines typed ahead
	case <-finished:
	case <-time.After(50 * time.Millisecond):
	}
	return nil
}
