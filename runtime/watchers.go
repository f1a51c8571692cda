package runtime

import (
	"context"
	"slices"
	"sync"

	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// watchers are those who follow this process's own sessions.
type watchers struct {
	mu          sync.Mutex // held while they are told; it comes after a session's lock
	latest      map[*owned]sessions.Summary
	subscribers []*subscriber
}

// subscriber is one watcher's callbacks, which must not block.
type subscriber struct {
	changed    func(*owned, sessions.Summary)
	lookAround func() // if set, it is told that another process has started
}

// subscribe tells s of each live session at once, and of all changes until leave is called.
func (d *Daemon) subscribe(s *subscriber) (leave func()) {
	w := &d.watchers
	w.mu.Lock()
	defer w.mu.Unlock()
	for o, summary := range w.latest {
		s.changed(o, summary)
	}
	w.subscribers = append(w.subscribers, s)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.subscribers = slices.DeleteFunc(w.subscribers, func(other *subscriber) bool { return other == s })
	}
}

func (w *watchers) tell(o *owned, summary sessions.Summary) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.latest == nil {
		w.latest = map[*owned]sessions.Summary{}
	}
	w.latest[o] = summary
	if !summary.State.Live() {
		delete(w.latest, o)
	}
	for _, s := range w.subscribers {
		s.changed(o, summary)
	}
}

func (w *watchers) lookAround() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.subscribers {
		if s.lookAround != nil {
			s.lookAround()
		}
	}
}

// mailbox notes which sessions have changed, so that a slow reader costs one entry for each.
type mailbox struct {
	filled chan struct{}

	mu      sync.Mutex
	changed []*owned
}

func (m *mailbox) put(o *owned, _ sessions.Summary) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.changed, o) {
		m.changed = append(m.changed, o)
	}
	select {
	case m.filled <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() []*owned {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := m.changed
	m.changed = nil
	return changed
}

// serveWatch is the owner's side of another process's Watch.
func (d *Daemon) serveWatch(ctx context.Context, c *Caller) error {
	ctx, leave := c.whileThere(ctx)
	defer leave()
	box := &mailbox{filled: make(chan struct{}, 1)}
	defer d.subscribe(&subscriber{changed: box.put})()
	offers := d.currentRole().HasNoTerminal()
	attending := attendance{}
	defer attending.leaveAll()
	for open := true; open; {
		select {
		case <-box.filled:
		case <-d.emptied:
			open = false // once the last changes are sent
		case <-ctx.Done():
			return nil
		}
		for _, o := range box.take() {
			change := wire.Change{Summary: o.Summary(), Log: o.Log()}
			if offers {
				change.Offered = o.Pending()
				attending.set(o, c.Attended && change.Summary.State.Live())
			}
			c.Changes(change)
		}
	}
	return nil
}

// attendance is the sessions whose requests one watcher may answer, each with the function that ends that.
type attendance map[*owned]func()

func (a attendance) set(o *owned, attends bool) {
	leave, attended := a[o]
	switch {
	case attends && !attended:
		a[o] = o.Attend()
	case attended && !attends:
		leave()
		delete(a, o)
	}
}

func (a attendance) leaveAll() {
	for _, leave := range a {
		leave()
	}
}
