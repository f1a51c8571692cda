package method

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/spec"
	"meltemi/runtime/work"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Implementing is the options of `implement`.
type Implementing struct {
	AgentChoice
	Checking
	Task   string `json:"task,omitzero" help:"stop after the task with this id"`
	DryRun bool   `json:"dry_run,omitzero" help:"list the tasks, and run nothing"`
}

// Progress is one task and what became of it.
type Progress struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	State  string `json:"state"` // pending, done or failed
	Commit string `json:"commit,omitzero"`
	Reason string `json:"reason,omitzero"` // why it failed
	// Unchanged says that the turn finished and changed nothing, so its commit holds only the tick.
	Unchanged    bool       `json:"unchanged,omitzero"`
	Requirements []spec.Ref `json:"requirements"`
	work.Checked
}

// Implementation is the result of `implement`. The session's fields are those of its last turn, but
// cost, tokens and time are those of all.
type Implementation struct {
	sessions.Result
	Change   string     `json:"change"`
	Tasks    []Progress `json:"tasks"`
	Complete bool       `json:"complete"` // every task is done
	Unlanded bool       `json:"unlanded"`
	DryRun   bool       `json:"dry_run,omitzero"`
}

// ExitStatus is that of a turn that went wrong, and else 1 if a task failed.
func (r Implementation) ExitStatus() int {
	return cmp.Or(r.Result.ExitStatus(), failedUnless(!slices.ContainsFunc(r.Tasks, func(p Progress) bool {
		return p.State == "failed"
	})))
}

// Assignment is one task, put to an agent.
type Assignment struct{ Prompt, Message string }

// pick returns the first unticked task with an id, or else the first.
func (c *Change) pick(tasks []spec.Task, id string) (int, error) {
	var ids []string
	for i, task := range tasks {
		ids = append(ids, task.ID)
		if task.ID == id && !task.Done {
			return i, nil
		}
	}
	if i := slices.Index(ids, id); i >= 0 {
		return i, nil
	}
	return 0, fault.NotFound.Errorf("%s has no task %q", c.Name, id).Try("`implement %s --dry-run` lists them", c.Name)
}

// AssignmentOf returns the prompt and the commit message of one task of a change in dir's project.
func AssignmentOf(daemon *runtime.Daemon, dir, change, id string) (a Assignment, err error) {
	p, err := Open(daemon, dir)
	if err != nil {
		return a, err
	}
	c, err := p.Change(change)
	if err != nil {
		return a, err
	}
	i, err := c.pick(c.Tasks, id)
	if err != nil {
		return a, err
	}
	refs, _ := c.linker()(c.Tasks[i])
	a.Message = spec.CommitMessage(c.Name, c.Tasks[i], refs)
	a.Prompt, err = c.taskPrompt(c.Tasks[i], refs, "")
	return a, err
}

// Implement does the unticked tasks in order, one commit each, and stops at the first that fails.
func (c *Change) Implement(
	ctx context.Context, caller *runtime.Caller, options Implementing,
) (r Implementation, err error) {
	if !options.DryRun {
		held, err := c.project.reserve(c.Name, "implemented")
		if err != nil {
			return r, err
		}
		defer held.Release()
	}
	at, err := c.standing(ctx)
	if err != nil {
		return r, err
	}
	if len(at.tasks) == 0 {
		return r, fault.Refused.Errorf("%s has no tasks", c.Name).Try("`plan %s` writes them", c.Name)
	}
	last := len(at.tasks) - 1
	if options.Task != "" {
		last, err = c.pick(at.tasks, options.Task)
		if err != nil {
			return r, err
		}
	}
	r = Implementation{Change: c.Name, DryRun: options.DryRun, Unlanded: at.unlanded}
	if at.unlanded {
		r.Result = at.header.Blank()
	}
	link := c.linker()
	for _, task := range at.tasks {
		progress := Progress{ID: task.ID, Title: task.Title, State: "pending"}
		progress.Requirements, _ = link(task)
		if task.Done {
			progress.State = "done"
		}
		r.Tasks = append(r.Tasks, progress)
	}
	undone := func(p Progress) bool { return p.State != "done" }
	if !options.DryRun && slices.ContainsFunc(r.Tasks[:last+1], undone) {
		err = c.implement(ctx, caller, options, at, &r, last)
	}
	r.Complete = !slices.ContainsFunc(r.Tasks, undone)
	if err != nil && r.StopReason != "" {
		return r, fault.From(err).After(r)
	}
	return r, err
}

// implementer works through tasks in one session.
type implementer struct {
	*Change
	caller       *runtime.Caller
	session      *sessions.Session
	work         *worktree.Work
	tree         *Documents // the session's checkout
	checkCommand string
	timeout      duration.Duration
}

func (c *Change) implement(
	ctx context.Context, caller *runtime.Caller, options Implementing, at standing, r *Implementation, last int,
) (err error) {
	im := implementer{Change: c, caller: caller, timeout: options.Timeout}
	noProject := options.NoProject || (at.header != nil && at.header.Settings.NoProject)
	im.checkCommand, err = c.project.checkCommand(options.Checking, noProject)
	if err != nil {
		return err
	}
	if err := c.requireCommittable(ctx); err != nil {
		return err
	}
	release, err := im.open(ctx, options.AgentChoice, at)
	defer release()
	if err != nil {
		return err
	}
	if len(c.findings) > 0 {
		caller.Say(c.Name, fmt.Sprintf("it cannot be archived until what `validate %s` finds is fixed", c.Name))
	}
	if n := c.count(StateRejected); n > 0 {
		caller.Say(c.Name, fmt.Sprintf("review has rejected %d of its deltas", n))
	}
	r.Result = im.session.Header().Blank()
	for i, task := range at.tasks[:last+1] {
		if task.Done {
			continue
		}
		caller.Say(c.Name, fmt.Sprintf("task %s (%d of %d): %s", task.ID, i+1, len(at.tasks), task.Title))
		progress := &r.Tasks[i]
		turn, err := im.do(ctx, task, at.text, progress)
		unanswered := r.Unanswered
		r.Result = followedBy(r.Result, turn)
		r.Unanswered += unanswered
		r.Unlanded = im.session.Header().Worktree != nil
		if err != nil || progress.Reason != "" {
			progress.State = "failed"
			return err
		}
		progress.State = "done"
		at.text = ticked(at.text, task)
	}
	return nil
}

func ticked(text string, task spec.Task) string {
	return spec.Tick(text, func(other spec.Task) bool { return other.Line == task.Line })
}

// requireCommittable refuses, before any agent is paid, where no task could be committed with its tick.
func (c *Change) requireCommittable(ctx context.Context) error {
	p := c.project
	if !worktree.IsRepo(p.Root) {
		return fault.Refused.Errorf("implement commits each task, and %s is not a git repository", p.Root).
			Try("run `git init` there")
	}
	repo, err := p.daemon.Files.Repo(ctx, p.Root)
	if err != nil {
		return err
	}
	if ignored, _ := repo.Ignores(ctx, c.Folder+tasksFile); ignored {
		return fault.Refused.Errorf("git ignores %s, so its ticks cannot be committed", c.Folder+tasksFile).
			Try("stop ignoring %s", p.changeFolder(""))
	}
	if !repo.HasIdentity(ctx) {
		return fault.Refused.Errorf("git has no identity to commit with").
			Try("set user.name and user.email with `git config --global`")
	}
	return nil
}
