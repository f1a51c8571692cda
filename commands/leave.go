package commands

import (
	"context"

	"meltemi/commands/view"
	"meltemi/sessions"
)

// Leave ends the sessions that a verb left open, once they have run what other terminals queued on them. The
// verb has stopped showing events, so Leave says what it waits for, and prints the sessions' last notices.
func (a *App) Leave(ctx context.Context) {
	unseen := map[*sessions.Session]int64{}
	for _, s := range a.Daemon.Sessions() {
		unseen[s] = s.Logged()
		if now := s.Summary(); ctx.Err() == nil && (now.State == sessions.Running || now.State == sessions.Waiting) {
			a.Say(view.Dim(view.Sprintf("%s has more prompts to run; Ctrl-C leaves them.", now.Name)) + "\n")
		}
	}
	a.Daemon.Drain(ctx)
	a.Daemon.Close()
	for s, cursor := range unseen {
		// A read error is ignored: the notices are still in the log.
		_ = s.Log().Replay(s.Header(), cursor, func(events []sessions.Event) {
			for i := range events {
				if events[i].Type == sessions.RecordNotice {
					a.Say(view.Brief(&events[i], nil))
				}
			}
		})
	}
}
