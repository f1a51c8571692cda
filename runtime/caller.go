package runtime

import (
	"context"
	"path/filepath"

	"meltemi/internal/rpc"
	"meltemi/runtime/access"
	"meltemi/runtime/govern"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// Caller is who a verb runs for. Its fields say what the caller needs, so that no verb has to ask whether it was
// called from the command line, the shell, Lua or the socket.
type Caller struct {
	wire.Origin
	govern.Terms

	// KeepsSessions says that sessions outlive the call, as in the shell, a script or `serve`.
	KeepsSessions bool
	// Opened, if set, is told of each session that this caller opens or resumes.
	Opened func(*sessions.Session)
	// Show is set by a caller that follows sessions by itself, and so does not wait for their turns. It is
	// told of each one that the call opens or prompts, and whether that is the one to look at now.
	Show func(session Handle, inFull bool)
}

// NewCaller returns whoever started this process, working in dir.
func NewCaller(dir string) Caller {
	return Caller{Origin: wire.Origin{Principal: access.OfThisProcess(), Dir: dir}}
}

// Say sends a line of progress about the work called name to whoever watches.
func (c *Caller) Say(name, text string) {
	if c.Sink != nil {
		c.Sink([]sessions.Event{{Name: name, Record: sessions.Record{Type: sessions.RecordNotice, Text: text}}})
	}
}

// Path resolves a path that the caller wrote.
func (c *Caller) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// Ask sends a prompt and waits for its turn to end, showing it to the caller and taking their answers.
func (c *Caller) Ask(ctx context.Context, s *sessions.Session, prompt sessions.Prompt) (sessions.Result, error) {
	return s.Ask(ctx, prompt, c.Sink, c.Attended)
}

func (c *Caller) show(session Handle, inFull bool) {
	if c.Show != nil {
		c.Show(session, inFull)
	}
}

// whileThere returns a context that also ends when the caller has gone, for work that only watches.
func (c *Caller) whileThere(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-c.Gone:
			cancel(rpc.ErrClosed)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
