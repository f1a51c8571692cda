package commands

import (
	"meltemi/commands/view"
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
			Access:     WithinReach,
			NeverBlank: []string{"from"},
		}, func(c *Call, r runtime.BeginRequest) (sessions.Result, error) {
			return c.Daemon.Begin(c.Context, &c.Caller, r)
		}, showTurn), sessionInShell),
		Define(Spec{
			Name: "direct", Summary: "Send a session its next prompt, resuming it if it has ended", Watch: WatchTurn,
			Help: "The prompt joins the session's queue, whichever terminal owns it. A resumed session has its " +
				"history, account, model and effort.",
			Examples: []string{
				`direct api "now add a regression test"`, `direct api --no-wait --file shot.png "match this layout"`,
			},
			Access: WithinReach,
		}, onSession(func(c *Call, s runtime.Handle, p directParams) (sessions.Result, error) {
			return s.Prompt(c.Context, p.PromptRequest)
		}), showTurn),
		Define(Spec{
			Name: "attach", Summary: "Watch a session and type prompts to it", Owns: true,
			Help: "While attached, a line is a prompt, /VERB is a verb and /detach goes back. Any other /word, " +
				"or //word, goes to the agent.",
			Examples: []string{"attach api"},
			Access:   Anyone,
		}, onSession(attach), nil),
		Define(Spec{
			Name: "wait", Summary: "Wait until a session is idle, and print its last answer", Long: true,
			Examples: []string{"wait api", "wait api --timeout 5m --json"},
			Access:   Anyone,
		}, onSession(func(c *Call, s runtime.Handle, p waitParams) (sessions.Result, error) {
			return s.Wait(c.Context, p.WaitRequest)
		}), showAnswer),
		Define(Spec{
			Name: "queue", Summary: "List a session's unsent prompts, or drop one",
			Examples: []string{"queue api", "queue api --drop 3"},
			Access:   Anyone,
		}, onSession(func(c *Call, s runtime.Handle, p queueParams) ([]sessions.Queued, error) {
			return s.Queue(c.Context, p.QueueRequest)
		}), showQueue),
		Define(Spec{
			Name: "cancel", Summary: "Stop a session's running turn",
			Help: "The session stays open and its queue goes on, unless you pass --all. An agent that ignores " +
				"the cancel is ended after four seconds, and can be resumed.",
			Examples: []string{"cancel api", "cancel api --all"},
			Access:   OwnSession,
		}, onSession(func(c *Call, s runtime.Handle, p cancelParams) (runtime.Cancelled, error) {
			return s.Cancel(c.Context, p.CancelRequest)
		}), showCancelled),
		Define(Spec{
			Name: "close", Summary: "End a session's agent; the session can be resumed",
			Examples: []string{"close api"},
			Access:   OwnSession,
		}, onSession(func(c *Call, s runtime.Handle, _ SessionArg) (sessions.Summary, error) {
			return s.Close(c.Context)
		}), showClosed),
	}
}

type (
	directParams struct {
		SessionArg
		runtime.PromptRequest
	}
	waitParams struct {
		SessionArg
		runtime.WaitRequest
	}
	queueParams struct {
		SessionArg
		runtime.QueueRequest
	}
	cancelParams struct {
		SessionArg
		runtime.CancelRequest
	}
)

// sessionInShell opens the shell on a session that was given no prompt.
func sessionInShell(c *Call, r runtime.BeginRequest) (bool, error) {
	if r.Prompt != "" || r.Detach || c.Shell != nil || !c.Console.Interactive {
		return false, nil
	}
	return true, c.App.Shell(c, func(c *Call) error {
		opening := *c
		if c.shellShowsSessions() {
			opening.Show = func(runtime.Handle, bool) {} // show nothing yet: attach replays it from the start
		}
		opened, err := opening.Invoke("session", r)
		if result, ok := opened.(sessions.Result); ok {
			return c.Present("attach", SessionArg{result.Session})
		}
		return err
	})
}

func attach(c *Call, session runtime.Handle, _ SessionArg) (Done, error) {
	if c.Shell != nil {
		return Done{}, c.Shell.Attach(session)
	}
	return Done{}, c.App.Shell(c, func(c *Call) error { return c.Shell.Attach(session) })
}

// showTurn has little to add: a turn that was waited for has been shown as it ran.
func showTurn(console *Console, r sessions.Result) {
	if r.StopReason == "" && !console.InShell {
		const hint = "%s is open. `meltemi attach %s` watches it; `meltemi wait %[2]s` waits for its answer."
		ref := console.refer.To(&r)
		console.Out.Line("%s", ref)
		console.Err.Line("%s", view.Dim(view.Sprintf(hint, r.Name, ref)))
	}
}

func showAnswer(console *Console, r sessions.Result) {
	if r.Text != "" {
		console.Out.Line("%s", view.Clean(r.Text).Trimmed())
	}
	if r.StopReason != "" {
		console.Err.Print(view.Ending(&r, "", console.refer))
	}
}

func showQueue(console *Console, queued []sessions.Queued) {
	if len(queued) == 0 {
		console.Err.Line("%s", view.Dim("Nothing is queued."))
	}
	for _, q := range queued {
		console.Out.Line("%s  %s", view.Bold(q.Turn), view.Clean(q.Text).Trimmed())
	}
}

func showCancelled(console *Console, r runtime.Cancelled) {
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

func showClosed(console *Console, s sessions.Summary) {
	console.Out.Line("%s is %s; `direct %[1]s` resumes it", view.Bold(s.Name), view.State(s))
}
