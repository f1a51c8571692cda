package repl

import (
	"meltemi/commands/view"
	"meltemi/runtime"
	"meltemi/runtime/store"
	"meltemi/runtime/wire"
)

// host makes the daemon this shell's, and has the shell hear of every session on this machine.
func (l *live) host() error {
	l.base.Daemon.Become(wire.RoleShell)
	go l.base.Daemon.Files.Anticipate(l.base.Dir)
	l.base.App.Say = func(text view.Styled) { l.stream().Print(text) }
	watcher := l.base.Caller
	watcher.Attended = true
	return l.base.Daemon.Watch(l.feeding, &watcher, l.changed)
}

// changed updates the shell when a session changes. It must not block, not even on the terminal.
func (l *live) changed(change runtime.Change) {
	if change.Own == nil {
		l.changedElsewhere(change)
		return
	}
	if isNew := l.board.put(change.Summary, false); isNew {
		l.follow(store.Found{Header: change.Own.Header(), Log: change.Log}, change.Own, change.Own.Started(), false)
	}
}

// changedElsewhere handles a change to another process's session. It updates the row of one that the shell
// follows. For any other, it shows only the requests whose owner has no terminal to ask on.
func (l *live) changedElsewhere(change runtime.Change) {
	id := change.Summary.Session
	l.mu.Lock()
	defer l.mu.Unlock()
	l.elsewhere[id] = change.Summary
	if !change.Summary.State.Live() {
		delete(l.elsewhere, id)
	}
	if l.feeds[id] != nil {
		l.board.put(change.Summary, true)
		return
	}
	for _, request := range l.board.keepRequests(id, change.Offered) {
		l.printer.echo(l.plain(view.Request(&request)))
		l.markShown(&request, true)
	}
}
