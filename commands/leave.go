package commands

import (
	"context"

	"meltemi/commands/view"
	"meltemi/sessions"
)

// Leave ends the sessions that a verb left open, after drain has run what other terminals queued on
// them. The verb no longer watches, so this says what the wait is for, and what is said at the close.
func (a *App) Leave(ctx context.Context, drain func(context.Context)) {
	unseen := map[*sessions.Session]int64{}
	for _, s := range a.Daemon.Sessions() {
		unseen[s] = s.Logged()
		if now := s.Summary(); ctx.Err() == nil && (now.State == sessions.Running || now.State == sessions.Waiting) {
			a.Say(view.Dim(view.Sprintf("%s has more prompts to run; Ctrl-C leaves them.", now.Name)) + "\n")
		}
	}
	drain(ctx)
	a.Daemon.Close()
	for s, offset := range unseen {
		// They stay in the log.
		_ = Records{header: s.Header(), log: s.Log(), offset: offset}.each(func(events []sessions.Event) {
			for i := range events {
				if events[i].Type == sessions.RecordNotice {
					a.Say(view.Brief(&events[i]))
				}
			}
		})
	}
}
