package runtime

import (
	"context"
	"errors"
	"slices"
	"sync"

	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// Change is the state of a session at one moment, as a watcher is told of it.
type Change struct {
	wire.Change
	// Own is the session, if this process owns it.
	Own *sessions.Session
}

// Watch tells changed of every live session on this machine, and then of every change to one, the end
// last, until ctx ends. Nothing is polled: each owner sends its own. The changes of another process's
// session may be merged, and while c is Attended, its Offered requests wait for them.
//
// changed is called one change at a time, at times under a session's lock. It must neither block nor
// call the session.
func (d *Daemon) Watch(ctx context.Context, c *Caller, changed func(Change)) error {
	server, err := d.Listen()
	if err != nil {
		return err
	}
	w := &watch{
		daemon:    d,
		origin:    c.Origin,
		root:      d.Projects.Root(c.Dir),
		changed:   changed,
		owners:    map[string]string{},
		connected: map[string]bool{},
	}
	context.AfterFunc(ctx, d.subscribe(&subscriber{
		changed: func(o *owned, summary sessions.Summary) {
			w.deliver(server.Endpoint(), Change{Change: wire.Change{Summary: summary, Log: o.Log()}, Own: o.Session})
		},
		lookAround: func() { go w.connect(ctx) },
	}))
	// A process that starts from now on says so, and any other is found by looking.
	err = server.AnnounceWatching()
	w.connect(ctx)
	return err
}

// watch is one run of Watch.
type watch struct {
	daemon  *Daemon
	origin  wire.Origin
	root    string
	changed func(Change)

	mu        sync.Mutex        // also held while changed runs; it comes after a session's lock
	owners    map[string]string // the endpoint of each live session, by id
	connected map[string]bool   // by endpoint
}

// deliver passes a change on. It drops the end of a run if another process has already resumed the session.
func (w *watch) deliver(owner string, change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := change.Summary.Session
	switch {
	case change.Summary.State.Live():
		w.owners[id] = owner
	case w.owners[id] == owner:
		delete(w.owners, id)
	default:
		return
	}
	w.changed(change)
}

// connect follows every other process that is not followed yet.
func (w *watch) connect(ctx context.Context) {
	processes, _ := wire.Processes(w.daemon.Store.Paths)
	processes = slices.DeleteFunc(processes, w.daemon.isSelf)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, process := range processes {
		// `serve` always has the same endpoint, so the start time tells a new server from an old one.
		key := process.Endpoint + process.Started.String()
		if !w.connected[key] {
			w.connected[key] = true
			go func() {
				w.follow(ctx, process.Endpoint)
				w.mu.Lock()
				defer w.mu.Unlock()
				delete(w.connected, key)
			}()
		}
	}
}

// follow lasts as long as the process at endpoint does.
func (w *watch) follow(ctx context.Context, endpoint string) {
	live := map[string]wire.Change{}
	origin := w.origin
	origin.Sink = nil
	origin.Dir = w.daemon.Store.Data // the caller's own folder may be deleted while it watches
	origin.Changes = func(change wire.Change) {
		live[change.Summary.Session] = change
		if !change.Summary.State.Live() {
			delete(live, change.Summary.Session)
		}
		for i, request := range change.Offered {
			change.Offered[i] = request.SeenFrom(w.root, change.Summary.Project)
		}
		w.deliver(endpoint, Change{Change: change})
	}
	call := wire.Call{From: origin, Method: wire.MethodWatch}
	for errors.Is(call.Forward(ctx, endpoint), context.DeadlineExceeded) && ctx.Err() == nil {
		continue // the process may only be suspended, so try again
	}
	if ctx.Err() != nil {
		return
	}
	for _, last := range live { // their owner was killed
		last.Summary.State = sessions.Interrupted
		last.Summary.Pending = nil
		last.Offered = nil
		w.deliver(endpoint, Change{Change: last})
	}
}
