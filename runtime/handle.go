package runtime

import (
	"context"
	"sync"
	"time"

	"meltemi/internal/fault"
	"meltemi/runtime/store"
	"meltemi/sessions"
)

// Handle is one caller's way to a session. It works the same whether this process owns the session, another
// does, or it has ended. That can change at any moment, so call its methods inside Use.
type Handle interface {
	// Found is where the session was when the handle was made.
	Found() store.Found

	// Prompt queues a prompt, resuming the session if it has ended.
	Prompt(ctx context.Context, r PromptRequest) (sessions.Result, error)
	// Wait waits until nothing runs or is queued, and returns the latest turn.
	Wait(ctx context.Context, r WaitRequest) (sessions.Result, error)
	// Follow passes the log from cursor on to the caller's Sink, until the session ends.
	Follow(ctx context.Context, cursor int64) error
	// Queue lists the prompts that have not been sent.
	Queue(ctx context.Context, r QueueRequest) ([]sessions.Queued, error)
	// Cancel stops the running turn.
	Cancel(ctx context.Context, r CancelRequest) (Cancelled, error)
	// Close ends the agent. The session can be resumed.
	Close(ctx context.Context) (sessions.Summary, error)
	// Options lists what the agent announces, or last announced.
	Options(ctx context.Context) (SessionOptions, error)
	// SetOption changes one of them, between turns.
	SetOption(ctx context.Context, r OptionRequest) (OptionSet, error)
	// Grant widens its sandbox or narrows it, at once and for later runs, and lists what it has been granted.
	Grant(ctx context.Context, r GrantRequest) (Grants, error)
	// Allow and Deny answer a request. They return once the decision is on the disk.
	Allow(ctx context.Context, r AllowRequest) (Answered, error)
	Deny(ctx context.Context, r DenyRequest) (Answered, error)

	// again finds the session afresh. It fails for a forwarded call, whose sender does the looking.
	again() (Handle, error)
}

// located is what every handle has.
type located struct {
	daemon *Daemon
	caller *Caller
	found  store.Found
}

func (l located) Found() store.Found { return l.found }

func (l located) again() (Handle, error) {
	if l.caller.Forwarded { // the process that forwarded the call looks again
		return nil, errOwnerLeft
	}
	return l.daemon.FindByLog(l.caller, l.found.Log)
}

var errOwnerLeft = fault.Unreachable.Errorf("the session has just left its owner").Try("run the command again")

// Find returns the session that a name or an id prefix means to c.
func (d *Daemon) Find(c *Caller, ref string) (Handle, error) {
	root := sync.OnceValue(func() string { return d.Projects.Root(c.Dir) })
	for _, o := range d.ownedNow() {
		if h := o.Header(); h.ID == ref || (h.Name == ref && h.Project == root()) {
			return d.local(c, o), nil
		}
	}
	found, err := d.Store.Find(root(), ref)
	if err != nil {
		return nil, err
	}
	return d.handle(c, found)
}

// FindByLog returns the session that has the given log.
func (d *Daemon) FindByLog(c *Caller, log sessions.Log) (Handle, error) {
	found, err := d.Store.FindByLog(log)
	if err != nil {
		return nil, err
	}
	return d.handle(c, found)
}

// FindAsker returns the session on which a request waits.
func (d *Daemon) FindAsker(c *Caller, request int) (Handle, error) {
	log, err := d.Store.Asker(request)
	if err != nil {
		return nil, err
	}
	return d.FindByLog(c, log)
}

func (d *Daemon) handle(c *Caller, found store.Found) (Handle, error) {
	for _, o := range d.ownedNow() {
		if o.Log() == found.Log {
			return d.local(c, o), nil
		}
	}
	switch {
	case c.Forwarded && c.Remote: // it was sent here because this process was the owner
		return nil, errOwnerLeft
	case found.Owner != "":
		return relayed{located{d, c, found}}, nil
	}
	return ended{located{d, c, found}}, nil
}

// Own returns the session behind a handle, if this process owns it.
func Own(h Handle) (*sessions.Session, bool) {
	if here, isLocal := h.(local); isLocal {
		return here.session.Session, true
	}
	return nil, false
}

// Use calls use with h. If the session's owner was just leaving or just arriving, so that nothing was
// done, it finds the session again and repeats the call.
func Use[R any](h Handle, use func(Handle) (R, error)) (R, error) {
	const patience = 10 * time.Second
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(4*pause, 250*time.Millisecond) {
		result, err := use(h)
		if !fault.Unreachable.Is(err) || time.Now().After(deadline) {
			return result, err
		}
		time.Sleep(pause)
		h, err = h.again()
		if err != nil {
			return result, err
		}
	}
}
