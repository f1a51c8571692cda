package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// defaultCheckLimit is how long a check may run.
const defaultCheckLimit = 10 * time.Minute

func dispatchVerb() *Verb {
	return Define(Spec{
		Name: "dispatch", Summary: "Give one prompt to several agents at once, and compare the results", Long: true,
		Help: "Each agent gets a worktree, all from the same start; it takes its turn, the check runs, and its " +
			"changes are committed there. One failure does not stop the others. Autonomy is edits unless the " +
			"configuration or the profile sets a level. The exit status is 0 if at least one turn finished and " +
			"passed its check.",
		Examples: []string{
			`dispatch "fix the failing test" --agent claude,codex,opencode --check "go test ./..."`,
			`dispatch "make the parser faster" -a claude,claude,claude --jobs 2`,
			"dispatch --change add-pagination --task 1.2 -a claude,codex",
		},
	}, dispatch, showDispatched)
}

type dispatchParams struct {
	Prompt       string           `json:"prompt,omitzero" arg:"[PROMPT]" help:"what every agent is to do" stdin:"true"`
	Agent        []string         `json:"agent,omitempty" short:"a" comma:"true" help:"the agents or profiles; one may be named several times" complete:"agent"`
	Name         string           `json:"name,omitzero" short:"n" help:"what the sessions' names start with; by default each agent's own"`
	Check        string           `json:"check,omitzero" help:"a command that says whether the work is good; by default project.check of config.toml"`
	CheckTimeout runtime.Duration `json:"check_timeout,omitzero" help:"fail a check that takes longer; 10m by default"`
	Jobs         int              `json:"jobs,omitzero" short:"j" help:"how many agents work at once; by default all"`
	Message      string           `json:"message,omitzero" short:"m" help:"the message of each commit; by default the prompt's first line"`
	Change       string           `json:"change,omitzero" help:"take the prompt from a task of this change" complete:"change"`
	Task         string           `json:"task,omitzero" help:"which task of the change"`
	runtime.Tuning
	Attachments
}

// The verdicts of a check.
const (
	checkPassed = "passed"
	checkFailed = "failed"
)

// Attempt is one agent's part in a dispatch.
type Attempt struct {
	sessions.Result
	Check    *string           `json:"check"` // passed, failed, or null if none ran
	CheckRun *worktree.Outcome `json:"check_run,omitzero"`
	Commit   string            `json:"commit,omitzero"`
	// CommitError says why the changes, which are still in the worktree, were not committed.
	CommitError *fault.Error `json:"commit_error,omitzero"`
}

func (a Attempt) good() bool {
	return a.StopReason == sessions.StopEndTurn && a.Failure == nil && (a.Check == nil || *a.Check == checkPassed)
}

// Dispatched is the result of `dispatch`, in the order in which the agents were named.
type Dispatched []Attempt

// ExitStatus is 0 if any attempt finished and passed its check, and 3 if all were refused.
func (d Dispatched) ExitStatus() int {
	switch {
	case slices.ContainsFunc(d, Attempt.good):
		return 0
	case !slices.ContainsFunc(d, func(a Attempt) bool {
		return a.Failure == nil || a.Failure.Exit != fault.ExitRefused
	}):
		return fault.ExitRefused
	case !slices.ContainsFunc(d, func(a Attempt) bool { return a.StopReason != sessions.StopCancelled }):
		return fault.ExitCancelled
	}
	return fault.ExitFailed
}

// dispatching is what the attempts of one dispatch share.
type dispatching struct {
	*Call
	dispatchParams
	prompt sessions.Prompt
	base   string // empty when the one agent works in place
}

func dispatch(c *Call, p dispatchParams) (Dispatched, error) {
	d, err := newDispatch(c, p)
	if err != nil {
		return nil, err
	}
	attempts := make(Dispatched, len(d.Agent))
	var running errgroup.Group
	running.SetLimit(cmp.Or(p.Jobs, len(d.Agent)))
	for i, agent := range d.Agent {
		opened := make(chan struct{})
		running.Go(func() error {
			attempts[i] = d.attempt(strings.TrimSpace(agent), opened)
			return nil
		})
		<-opened // so that names are given out in order
	}
	if err := cmp.Or(running.Wait(), c.Context.Err()); err != nil {
		return attempts, fault.From(err).After(attempts)
	}
	return attempts, nil
}

func newDispatch(c *Call, p dispatchParams) (d *dispatching, err error) {
	switch {
	case p.Change == "" && p.Task != "":
		return nil, c.Verb.misuse("--task needs --change")
	case p.Change == "" && p.Prompt == "":
		return nil, c.Verb.misuse("dispatch needs a PROMPT, or --change and --task")
	case len(p.Agent) == 0:
		p.Agent = []string{""} // the configured one
	case slices.ContainsFunc(p.Agent, func(agent string) bool { return strings.TrimSpace(agent) == "" }):
		return nil, c.Verb.misuse("--agent has an empty name")
	case p.Here && len(p.Agent) > 1:
		return nil, fault.Usage.Errorf("several agents cannot work in the same folder").Try("leave out --here")
	}
	if p.Check != "" && c.Conn != nil { // it would run here, outside the caller's scope and any confinement
		if err := c.CheckPerson("have another process run a check"); err != nil {
			return nil, err
		}
	}
	if p.Change != "" {
		prompt, message, err := taskWork(c, p.Change, p.Task)
		if err != nil {
			return nil, err
		}
		p.Prompt = strings.TrimSpace(prompt + "\n\n" + p.Prompt)
		p.Message = cmp.Or(p.Message, message)
	}
	d = &dispatching{Call: c, dispatchParams: p}
	d.prompt, err = p.NewPrompt(c, p.Prompt)
	if err != nil {
		return nil, err
	}
	project, err := c.Daemon.SessionProject(c.Dir, p.NoProject)
	if err != nil {
		return nil, err
	}
	// A misspelt name costs nothing to fix now, and a whole run later.
	for _, agent := range p.Agent {
		if _, err := project.Fleet.Resolve(strings.TrimSpace(agent)); fault.UnknownAgent.Is(err) {
			return nil, err
		}
	}
	d.Check = cmp.Or(p.Check, project.Config.Project.Check)
	if p.Here {
		return d, nil
	}
	repo, err := c.Daemon.Repo(c.Context, project.Root)
	if err == nil {
		d.base, err = repo.Start(c.Context)
	}
	return d, err
}

// attempt runs one agent from start to end. It closes opened once the session has its name.
func (d *dispatching) attempt(agent string, opened chan<- struct{}) Attempt {
	a := Attempt{Result: sessions.Result{Agent: agent, StopReason: sessions.StopCancelled}}
	if d.Context.Err() != nil {
		close(opened)
		return a
	}
	s, err := d.Daemon.Open(&d.Caller, runtime.Options{
		Agent:           agent,
		Stem:            d.Name,
		Tuning:          d.Tuning,
		DefaultAutonomy: "edits",
		Base:            d.base,
	})
	close(opened)
	if err != nil {
		d.Say(agent, "not started: "+firstLineOf(err.Error()))
		a.StopReason = sessions.StopError
		a.Failure = fault.From(err)
		return a
	}
	defer s.Close()
	d.Say(s.Header().Name, "started")
	a.Result, err = d.Daemon.Ask(&d.Caller, s, d.prompt, 0)
	if a.Session == "" {
		a.Result = s.Header().Blank()
	}
	if a.StopReason == sessions.StopEndTurn && err == nil {
		err = d.judge(s, &a)
	}
	a.Failure = fault.From(err)
	if err != nil && d.Context.Err() == nil {
		a.StopReason = sessions.StopError
	}
	return a
}

// judge checks and commits what a finished turn has left.
func (d *dispatching) judge(s *sessions.Session, a *Attempt) error {
	if _, err := s.Settled(d.Context); err != nil { // someone may have queued a prompt meanwhile
		return err
	}
	limit := d.CheckTimeout.Or(defaultCheckLimit)
	check := func() (worktree.Outcome, error) { return worktree.Run(d.Context, a.Dir, d.Check, limit) }
	var work *worktree.Work
	var err error
	if d.base != "" {
		work, err = d.Daemon.Work(d.Context, s.Header())
		if err != nil {
			return err
		}
		check = func() (worktree.Outcome, error) { return work.Check(d.Context, d.Check, limit) }
	}
	if d.Check != "" {
		d.Say(a.Name, "checking")
		outcome, err := check()
		if err != nil {
			return err
		}
		a.Check = new(checkFailed)
		a.CheckRun = &outcome
		if outcome.OK {
			a.Check = new(checkPassed)
		}
		d.Say(a.Name, fmt.Sprintf("check %s in %s", *a.Check, view.Seconds(outcome.Seconds)))
	}
	if work == nil {
		return nil // in place, a commit could take the user's edits along
	}
	commit, err := work.Commit(d.Context, cmp.Or(d.Message, commitMessage(s.Header(), d.Prompt)))
	a.CommitError = fault.From(err)
	if commit != nil {
		a.Commit = commit.ID
	}
	return nil
}

func showDispatched(console *Console, all Dispatched) {
	var rows [][]any
	var winners []string
	for _, a := range all {
		showAttemptTrouble(console.Err, a)
		var files, took string
		var lines, check view.Styled
		if a.Changes != nil {
			files = strconv.Itoa(a.Changes.Files)
			lines = lineCounts(a.Changes.Added, a.Changes.Removed)
			took = view.Seconds(a.Seconds)
		}
		switch {
		case a.Check == nil:
			check = view.Dim("-")
		case a.CheckRun.OK:
			check = view.Green(*a.Check)
		case a.CheckRun.TimedOut:
			check = view.Red("timed out")
		default:
			check = view.Red(*a.Check)
		}
		rows = append(rows, []any{
			view.Bold(a.Name), a.Agent, a.outcome(), check, files, lines, took,
			cmp.Or(view.Text(view.Cost(a.Cost)), view.Dim("-")),
		})
		if a.good() && a.Changes != nil && a.Changes.Landable {
			winners = append(winners, a.Name)
		}
	}
	console.Err.Line("")
	console.Out.Table([]string{"NAME", "AGENT", "OUTCOME", "CHECK", "FILES", "LINES", "TIME", "COST"}, rows)
	if len(winners) > 0 {
		console.Err.Line("%s",
			view.Dim(view.Sprintf("diff %s shows its changes · land %[1]s brings them home", winners[0])))
	}
}

func (a Attempt) outcome() view.Styled {
	switch {
	case a.Failure != nil && a.Failure.Exit == fault.ExitRefused:
		return view.Red("refused")
	case a.Failure != nil && a.StopReason != sessions.StopCancelled:
		return view.Red("failed")
	case a.StopReason != sessions.StopEndTurn:
		return view.Yellow(a.StopReason)
	case a.CommitError != nil:
		return view.Yellow("not committed")
	case a.Unanswered > 0:
		return view.Yellow(fmt.Sprintf("done, %d denied", a.Unanswered))
	}
	return view.Green("done")
}

// checkLinesShown is how much of the end of a failed check's output is printed; JSON has it all.
const checkLinesShown = 15

func showAttemptTrouble(out *view.Stream, a Attempt) {
	name := view.Bold(cmp.Or(a.Name, a.Agent))
	if run := a.CheckRun; run != nil && !run.OK {
		shortened := *run
		lines := slices.Collect(strings.Lines(run.Output))
		shortened.Output = strings.Join(lines[max(0, len(lines)-checkLinesShown):], "")
		out.Line("\n%s: the check %s", name, shortened.Failure())
	}
	for _, failure := range []*fault.Error{a.Failure, a.CommitError} {
		if failure != nil {
			out.Print(view.Sprintf("\n%s: %s", name, view.Failure(failure)))
		}
	}
}
