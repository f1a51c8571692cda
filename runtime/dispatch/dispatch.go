// Package dispatch gives one prompt to several agents at once, and checks and commits what each makes of it.
package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"meltemi/fleet/autonomy"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/parallel"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/runtime/method"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Request is the parameters of `dispatch`.
type Request struct {
	Prompt       string            `json:"prompt,omitzero" arg:"[PROMPT]" help:"what every agent is to do" stdin:"true"`
	Agent        []string          `json:"agent,omitempty" short:"a" comma:"true" help:"the agents or profiles; one may be named several times" complete:"agent"`
	Name         string            `json:"name,omitzero" short:"n" help:"what the sessions' names start with; by default each agent's own"`
	Check        string            `json:"check,omitzero" help:"a command that says whether the work is good; by default project.check of config.toml" access:"own-process"`
	CheckTimeout duration.Duration `json:"check_timeout,omitzero" help:"fail a check that takes longer; 30m by default"`
	Jobs         int               `json:"jobs,omitzero" short:"j" help:"how many agents work at once; by default all"`
	Message      string            `json:"message,omitzero" short:"m" help:"the message of each commit; by default the prompt's first line"`
	Change       string            `json:"change,omitzero" help:"take the prompt from a task of this change" complete:"change"`
	Task         string            `json:"task,omitzero" help:"which task of the change"`
	runtime.Tuning
	runtime.Attachments
}

// Attempt is one agent's part in a dispatch.
type Attempt struct {
	sessions.Result
	work.Checked
	Commit string `json:"commit,omitzero"`
	// CommitError says why the changes, which are still in the worktree, were not committed.
	CommitError *fault.Error `json:"commit_error,omitzero"`
}

// Good reports whether the turn finished and passed any check.
func (a Attempt) Good() bool {
	return a.StopReason == sessions.StopEndTurn && a.Failure == nil && !a.Failed()
}

// Refused reports whether the attempt ended before any prompt was sent.
func (a Attempt) Refused() bool { return a.Failure != nil && a.Failure.Exit == fault.ExitRefused }

// Dispatched is the result of `dispatch`, in the order in which the agents were named.
type Dispatched []Attempt

// ExitStatus is 0 if any attempt finished and passed its check, and 3 if all were refused.
func (d Dispatched) ExitStatus() int {
	all := func(holds func(Attempt) bool) bool {
		return !slices.ContainsFunc(d, func(a Attempt) bool { return !holds(a) })
	}
	switch {
	case slices.ContainsFunc(d, Attempt.Good):
		return 0
	case all(Attempt.Refused):
		return fault.ExitRefused
	case all(func(a Attempt) bool { return a.StopReason == sessions.StopCancelled }):
		return fault.ExitCancelled
	}
	return fault.ExitFailed
}

// dispatch is what the attempts share.
type dispatch struct {
	Request
	daemon *runtime.Daemon
	caller *runtime.Caller
	prompt sessions.Prompt
	start  *worktree.Start // nil when the one agent works in place
}

// Run dispatches. One attempt's failure does not stop the others.
func Run(ctx context.Context, daemon *runtime.Daemon, caller *runtime.Caller, request Request) (Dispatched, error) {
	d := &dispatch{Request: request, daemon: daemon, caller: caller}
	if err := cmp.Or(d.checkRequest(), ctx.Err()); err != nil {
		return nil, err
	}
	if err := d.prepare(ctx); err != nil {
		return nil, err
	}
	defer d.start.Release()
	resumeChores := daemon.Files.PutOffChores()
	defer resumeChores()
	attempts := make(Dispatched, len(d.Agent))
	// Each waits until the one before it has opened, so that names are given out in order.
	opened := make([]chan struct{}, len(d.Agent))
	for i := range opened {
		opened[i] = make(chan struct{})
	}
	err := parallel.Each(len(d.Agent), cmp.Or(d.Jobs, len(d.Agent)), func(i int) error {
		if i > 0 {
			<-opened[i-1]
		}
		isOpen := sync.OnceFunc(func() { close(opened[i]) })
		defer isOpen()
		attempts[i] = d.attempt(ctx, strings.TrimSpace(d.Agent[i]), isOpen)
		return nil
	})
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return attempts, fault.From(err).After(attempts)
	}
	return attempts, nil
}

func (r *Request) checkRequest() error {
	const remedy = "`help dispatch` has examples"
	switch {
	case r.Change == "" && r.Task != "":
		return fault.Usage.Errorf("--task needs --change").Try(remedy)
	case r.Change == "" && r.Prompt == "":
		return fault.Usage.Errorf("dispatch needs a PROMPT, or --change and --task").Try(remedy)
	case r.Change != "" && r.Task == "":
		return fault.Usage.Errorf("--change and --task go together").
			Try("name both; `implement CHANGE --dry-run` lists the tasks")
	case slices.ContainsFunc(r.Agent, func(agent string) bool { return strings.TrimSpace(agent) == "" }):
		return fault.Usage.Errorf("--agent has an empty name").Try(remedy)
	case r.Here && r.From != "":
		return fault.Usage.Errorf("--from needs a worktree, and --here makes none").Try("leave one out")
	case r.Here && len(r.Agent) > 1:
		return fault.Usage.Errorf("several agents cannot work in the same folder").Try("leave out --here")
	}
	return nil
}

func (d *dispatch) prepare(ctx context.Context) (err error) {
	if len(d.Agent) == 0 {
		d.Agent = []string{""} // the configured one
	}
	if d.Change != "" {
		task, err := method.AssignmentOf(d.daemon, d.caller.Dir, d.Change, d.Task)
		if err != nil {
			return err
		}
		d.Prompt = strings.TrimSpace(task.Prompt + "\n\n" + d.Prompt)
		d.Message = cmp.Or(d.Message, task.Message)
	}
	d.prompt, err = d.NewPrompt(d.caller, d.Prompt)
	if err != nil {
		return err
	}
	project, err := d.daemon.Projects.ForSession(d.caller.Dir, d.NoProject)
	if err != nil {
		return err
	}
	// A misspelt name costs nothing to fix now, and a whole run later.
	for _, agent := range d.Agent {
		if _, err := project.Fleet.Resolve(strings.TrimSpace(agent)); fault.UnknownAgent.Is(err) {
			return err
		}
	}
	d.Check = cmp.Or(d.Check, project.Config.Project.Check)
	if d.Here {
		return nil
	}
	repo, err := d.daemon.Files.Repo(ctx, project.Root)
	if err == nil && d.From != "" {
		d.From, err = repo.Commit(ctx, d.From)
	}
	if err == nil {
		d.start, err = repo.Start(ctx, d.From)
	}
	if err == nil {
		d.start.Together = min(len(d.Agent), cmp.Or(d.Jobs, len(d.Agent)))
	}
	return err
}

// attempt runs one agent from start to end. It calls isOpen once the session has its name.
func (d *dispatch) attempt(ctx context.Context, agent string, isOpen func()) Attempt {
	a := Attempt{Result: sessions.Result{Agent: agent, StopReason: sessions.StopCancelled}}
	if ctx.Err() != nil {
		return a
	}
	s, err := d.daemon.Open(ctx, d.caller, runtime.Options{
		Agent:           agent,
		Stem:            d.Name,
		Tuning:          d.Tuning,
		DefaultAutonomy: autonomy.Edits,
		Start:           d.start,
		Isolated:        d.start != nil,
	})
	isOpen()
	if err != nil {
		d.caller.Say(agent, "not started: "+prose.FirstLine(err.Error()))
		a.StopReason = sessions.StopError
		a.Failure = fault.From(err)
		return a
	}
	defer s.Close()
	d.caller.Say(s.Header().Name, "started")
	a.Result, err = d.caller.Ask(ctx, s, d.prompt)
	if a.Session == "" {
		a.Result = s.Header().Blank()
	}
	if a.StopReason == sessions.StopEndTurn && err == nil {
		err = d.judge(ctx, s, &a)
	}
	a.Failure = fault.From(err)
	if err != nil && ctx.Err() == nil {
		a.StopReason = sessions.StopError
	}
	return a
}

// judge checks and commits what a finished turn has left.
func (d *dispatch) judge(ctx context.Context, s *sessions.Session, a *Attempt) (err error) {
	if _, err := s.Settled(ctx); err != nil { // someone may have queued a prompt meanwhile
		return err
	}
	if d.Check != "" {
		d.caller.Say(a.Name, "checking")
		check := work.Check{Command: d.Check, Limit: d.CheckTimeout.Or(work.CheckLimit), Session: s.Header()}
		a.Checked, err = d.daemon.Files.Check(ctx, check)
		if err != nil {
			return err
		}
		d.caller.Say(a.Name, fmt.Sprintf("check %s in %s", *a.Check, prose.Seconds(a.CheckRun.Seconds)))
	}
	if d.Here {
		return nil // in place, a commit could take the user's edits along
	}
	files, err := d.daemon.Files.Of(ctx, s.Header())
	if err != nil {
		return err
	}
	message := cmp.Or(s.Secrets().Hide(d.Message), work.CommitMessage(s.Header(), s.Log(), a.Turn))
	commit, err := files.Commit(ctx, message)
	a.CommitError = fault.From(err)
	if commit != nil {
		a.Commit = commit.ID
	}
	return nil
}
