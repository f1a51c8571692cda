package commands

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/sessions"
)

func sessionVerbs() []*Verb {
	return []*Verb{
		Conversing(Define(Spec{
			Name: "session", Summary: "Open a session with an agent, and send it a prompt", Watch: WatchTurn,
			Help: "On the command line this runs one turn, with the answer on standard output and everything else on " +
				"standard error. In the shell and in Lua the session stays open. In a git repository it gets a " +
				"worktree of its own, unless you pass --here.",
			Examples: []string{
				`session -a demo "show me around"`, `session -a claude -n api --autonomy edits "add cursor pagination"`,
				`session -a codex --detach "upgrade the dependencies"`,
			},
		}, openSession, showTurn), sessionInShell),
		Define(Spec{
			Name: "direct", Summary: "Send a session its next prompt, resuming it if it has ended", Watch: WatchTurn,
			Help: "The prompt joins the session's queue, whichever terminal owns it. A resumed session has its " +
				"history, account, model and effort.",
			Examples: []string{
				`direct api "now add a regression test"`, `direct api --no-wait --file shot.png "match this layout"`,
			},
		}, onSession(routeDirect), showTurn),
		Define(Spec{
			Name: "attach", Summary: "Watch a session and type prompts to it", Owns: true,
			Help: "While attached, a line is a prompt, /VERB is a verb and /detach goes back. Any other /word, " +
				"or //word, goes to the agent.",
			Examples: []string{"attach api"},
		}, onSession(attach), nil),
		Define(Spec{
			Name: "wait", Summary: "Wait until a session is idle, and print its last answer", Long: true,
			Examples: []string{"wait api", "wait api --timeout 5m --json"},
		}, atOwner(wait), func(console *Console, r sessions.Result) {
			if r.Text != "" {
				console.Out.Line("%s", view.Clean(r.Text).Trimmed())
			}
			if r.StopReason != "" {
				console.Err.Print(view.Ending(&r, ""))
			}
		}),
		Define(Spec{
			Name: "queue", Summary: "List a session's unsent prompts, or drop one",
			Examples: []string{"queue api", "queue api --drop 3"},
		}, atOwner(queue), showQueue),
		Define(Spec{
			Name: "cancel", Summary: "Stop a session's running turn",
			Help: "The session stays open and its queue goes on, unless you pass --all. An agent that ignores " +
				"the cancel is ended after four seconds, and can be resumed.",
			Examples: []string{"cancel api", "cancel api --all"},
		}, atOwner(cancel), showCancelled),
		Define(Spec{
			Name: "close", Summary: "End a session's agent; the session can be resumed",
			Examples: []string{"close api"},
		}, atOwner(closeSession), func(console *Console, s sessions.Summary) {
			console.Out.Line("%s is %s; `direct %[1]s` resumes it", view.Bold(s.Name), view.State(s))
		}),
	}
}

// Attachments is the --file flag.
type Attachments struct {
	File []string `json:"file,omitempty" help:"attach a file or an image; may be repeated" complete:"file"`
}

// NewPrompt checks text and its files, whose paths are relative to c.Dir.
func (a Attachments) NewPrompt(c *Call, text string) (sessions.Prompt, error) {
	prompt := sessions.Prompt{Text: text}
	for _, path := range a.File {
		prompt.Files = append(prompt.Files, c.Path(path))
	}
	return prompt, prompt.Check()
}

// Path resolves a path that the caller wrote.
func (c *Call) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

type sessionParams struct {
	Prompt string `json:"prompt,omitzero" arg:"[PROMPT]" help:"the first prompt" stdin:"true"`
	Agent  string `json:"agent,omitzero" short:"a" help:"an agent or a profile; by default agent.id of config.toml" complete:"agent"`
	Name   string `json:"name,omitzero" short:"n" help:"what to call the session"`
	runtime.Tuning
	Attachments
	Detach bool   `json:"detach,omitzero" help:"keep the session in the background, and return once the prompt is logged"`
	Adopt  string `json:"adopt,omitzero" help:"continue one of the agent's own sessions, by the id that sessions --native lists"`
}

func openSession(c *Call, p sessionParams) (none sessions.Result, err error) {
	var prompt sessions.Prompt
	if p.Prompt != "" || len(p.File) > 0 || (!c.Keep && !p.Detach) {
		prompt, err = p.NewPrompt(c, p.Prompt)
		if err != nil {
			return none, err
		}
	}
	if p.Detach && !c.Forwarded {
		err := c.Daemon.Detach(&c.Caller, c.Verb.Name, p, &none)
		if found, lost := c.Daemon.Find(c.Dir, none.Session); lost == nil && c.shellShowsSessions() {
			c.Shell.Show(found, false)
		}
		return none, err
	}
	s, err := c.Daemon.Open(&c.Caller, runtime.Options{Agent: p.Agent, Name: p.Name, Tuning: p.Tuning, Adopt: p.Adopt})
	if err != nil {
		return none, err
	}
	if p.Prompt == "" && c.shellShowsSessions() {
		return s.Header().Blank(), nil
	}
	if p.Prompt == "" || p.Detach {
		if err := c.awaitReady(s); err != nil || p.Prompt == "" {
			return s.Header().Blank(), err
		}
	}
	return c.send(s, prompt, 0, p.Detach)
}

// sessionInShell opens the shell on a session that was given no prompt.
func sessionInShell(c *Call, p sessionParams) (bool, error) {
	if p.Prompt != "" || p.Detach || c.Shell != nil || !c.Console.Interactive {
		return false, nil
	}
	return true, c.App.Shell(c, func(c *Call) error {
		opened, err := c.Invoke("session", p)
		if result, ok := opened.(sessions.Result); ok {
			return c.Present("attach", SessionArg{result.Session})
		}
		return err
	})
}

// awaitReady waits for a session's handshake, and passes on what was said during it.
func (c *Call) awaitReady(s *sessions.Session) error {
	err := s.Ready(c.Context)
	if c.Context.Err() != nil {
		s.Close()
	}
	if err != nil {
		return fault.From(err).After(s.Header().Blank())
	}
	if c.Sink == nil {
		return nil
	}
	return s.Opening(c.Sink)
}

// send queues a prompt and, unless it is to be left or the shell will show it, waits for its turn.
func (c *Call) send(
	s *sessions.Session, prompt sessions.Prompt, timeout runtime.Duration, leave bool,
) (sessions.Result, error) {
	if !leave && !c.shellShowsSessions() {
		return c.Daemon.Ask(&c.Caller, s, prompt, time.Duration(timeout))
	}
	result := s.Header().Blank()
	turn, err := s.Enqueue(prompt, time.Duration(timeout))
	if err == nil {
		result.Turn = turn.Number
	}
	return result, err
}

// showTurn has little to add: a turn that was waited for has been shown as it ran.
func showTurn(console *Console, r sessions.Result) {
	if r.StopReason == "" && !console.InShell {
		console.Out.Line("%s", r.Name)
		console.Err.Line("%s",
			view.Dim(view.Sprintf(
				"%s is open. `meltemi attach %[1]s` watches it; `meltemi wait %[1]s` waits for its answer.", r.Name)))
	}
}

type directParams struct {
	SessionArg
	Prompt string `json:"prompt" arg:"PROMPT" help:"what to say" stdin:"true"`
	Attachments
	NoWait  bool             `json:"no_wait,omitzero" help:"return once the prompt is logged"`
	Timeout runtime.Duration `json:"timeout,omitzero" help:"cancel the turn if it takes longer"`
	AskWait runtime.Duration `json:"ask_wait,omitzero" help:"on resume, how long a request waits when nobody is watching"`
}

func routeDirect(c *Call, found runtime.Found, p directParams) (sessions.Result, error) {
	p.Session = found.Header.ID
	if c.shellShowsSessions() {
		p.NoWait = true
		c.Shell.Show(found, true)
	}
	return viaOwner(c, found, p, direct)
}

func direct(c *Call, found runtime.Found, p directParams) (none sessions.Result, err error) {
	prompt, err := p.NewPrompt(c, p.Prompt)
	if err != nil {
		return none, err
	}
	if err := c.Daemon.CheckReach(&c.Caller, found.Header); err != nil {
		return none, err
	}
	s := found.Local
	if s == nil && p.NoWait && !c.Keep {
		err := c.Daemon.Detach(&c.Caller, c.Verb.Name, p, &none)
		return none, err
	}
	if s == nil {
		s, err = c.resume(found, p.AskWait)
		if err != nil {
			return none, err
		}
		if p.NoWait && !c.shellShowsSessions() {
			if err := c.awaitReady(s); err != nil {
				return none, err
			}
		}
	}
	result, err := c.send(s, prompt, p.Timeout, p.NoWait)
	if errors.Is(err, sessions.ErrEnding) {
		<-s.Done()
		return none, errOwnerLeft
	}
	return result, err
}

// resume starts an ended session in this process. If another just did, the verb is routed there.
func (c *Call) resume(found runtime.Found, askWait runtime.Duration) (*sessions.Session, error) {
	s, err := c.Daemon.Resume(&c.Caller, found, runtime.Options{Tuning: runtime.Tuning{AskWait: askWait}})
	if runtime.NameTaken.Is(err) {
		if again, _ := c.Daemon.At(found.Log); !again.Ended() {
			return nil, errOwnerLeft
		}
	}
	return s, err
}

func attach(c *Call, found runtime.Found, _ SessionArg) (Done, error) {
	if c.Shell != nil {
		return Done{}, c.Shell.Attach(found)
	}
	return Done{}, c.App.Shell(c, func(c *Call) error { return c.Shell.Attach(found) })
}

type waitParams struct {
	SessionArg
	Timeout runtime.Duration `json:"timeout,omitzero" help:"give up waiting after this long; the session goes on"`
}

var stillWorking = fault.Kind{Name: "timeout", Code: 1009, Exit: fault.ExitShort}

func wait(c *Call, found runtime.Found, p waitParams) (sessions.Result, error) {
	blank := found.Header.Blank()
	if s := found.Local; s != nil {
		ctx, stop := context.WithCancel(c.Context)
		if p.Timeout > 0 {
			ctx, stop = context.WithTimeoutCause(c.Context, time.Duration(p.Timeout),
				stillWorking.Errorf("%s is still working after %s", blank.Name, p.Timeout).
					Try("wait again, or `cancel %s`", blank.Name))
		}
		defer stop()
		turn, err := s.Settled(ctx)
		if err != nil {
			return blank, err
		}
		if turn != nil {
			return turn.Outcome()
		}
	}
	summary, err := found.Log.Summary()
	switch {
	case err != nil:
		return blank, err
	case summary.Error != nil:
		return blank, summary.Error
	case summary.State == sessions.Interrupted:
		return blank, fault.Crash.Errorf("%s was interrupted: the meltemi that owned it died", blank.Name).
			Try("`log %s` shows how far it got, and `direct` resumes it", blank.Name)
	}
	last, err := found.Log.LastResult()
	if err != nil || last == nil {
		return blank, err
	}
	if last.Failure != nil {
		return *last, last.Failure.After(*last)
	}
	return *last, nil
}

type queueParams struct {
	SessionArg
	Drop int `json:"drop,omitzero" help:"drop the prompt with this number"`
}

func queue(_ *Call, found runtime.Found, p queueParams) ([]sessions.Queued, error) {
	notQueued := fault.NotFound.Errorf("prompt %d is not in the queue", p.Drop).
		Try("`queue %s` lists it", found.Header.Name)
	if s := found.Local; s != nil {
		if p.Drop > 0 && !s.Drop(p.Drop) {
			return nil, notQueued
		}
		return s.Queue(), nil
	}
	past, err := found.Log.History()
	if err != nil || p.Drop == 0 {
		return past.Unsent, err
	}
	i := slices.IndexFunc(past.Unsent, func(q sessions.Queued) bool { return q.Turn == p.Drop })
	if i < 0 {
		return nil, notQueued
	}
	return slices.Delete(past.Unsent, i,
		i+1), found.Log.Amend(sessions.Record{Type: sessions.RecordDropped, Turn: p.Drop})
}

func showQueue(console *Console, queued []sessions.Queued) {
	if len(queued) == 0 {
		console.Err.Line("%s", view.Dim("Nothing is queued."))
	}
	for _, q := range queued {
		console.Out.Line("%s  %s", view.Bold(q.Turn), view.Clean(q.Text).Trimmed())
	}
}

type cancelParams struct {
	SessionArg
	All bool `json:"all,omitzero" help:"also drop every queued prompt"`
}

// Cancelled is the result of `cancel`.
type Cancelled struct {
	sessions.Summary
	Cancelled bool `json:"cancelled"` // false if nothing was running
}

// promptCancel is how long `cancel` waits to be able to say "cancelled" rather than "cancelling".
const promptCancel = time.Second

func cancel(c *Call, found runtime.Found, p cancelParams) (Cancelled, error) {
	s := found.Local
	if s == nil {
		summary, err := found.Log.Summary()
		return Cancelled{Summary: summary}, err
	}
	if p.All {
		for _, q := range s.Queue() {
			s.Drop(q.Turn)
		}
	}
	over := s.Cancel()
	if over != nil {
		select {
		case <-over:
		case <-time.After(promptCancel):
		case <-c.Context.Done():
		}
	}
	return Cancelled{s.Summary(), over != nil}, nil
}

func showCancelled(console *Console, r Cancelled) {
	switch name := view.Bold(r.Name); {
	case !r.Cancelled:
		console.Out.Line("%s has no turn running", name)
	case r.Cancelling:
		console.Out.Line("%s is cancelling; if the agent does not stop, it is ended in a few seconds", name)
	case r.State == sessions.Running || r.State == sessions.Waiting:
		console.Out.Line("%s: turn cancelled; its queue goes on (`cancel %s --all` drops that too)", name, r.Name)
	default:
		console.Out.Line("%s: turn cancelled", name)
	}
}

func closeSession(_ *Call, found runtime.Found, _ SessionArg) (sessions.Summary, error) {
	if found.Local == nil {
		return found.Log.Summary()
	}
	found.Local.Close()
	return found.Local.Summary(), nil
}
