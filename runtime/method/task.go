package method

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"meltemi/runtime/spec"
	"meltemi/sessions"
)

// do runs one task. tasks is the text of tasks.md before it. A task that fails without an error has a Reason.
func (im *implementer) do(
	cancellable context.Context, task spec.Task, tasks string, progress *Progress,
) (turn sessions.Result, err error) {
	ctx := context.WithoutCancel(cancellable) // the files must be put right however the turn ends
	file := im.Folder + tasksFile
	turn = im.session.Header().Blank()
	prompt, err := im.taskPrompt(task, progress.Requirements, im.checkCommand)
	if err != nil {
		return turn, err
	}
	start, err := im.work.Span(ctx)
	if err != nil {
		return turn, err
	}
	before, err := im.tree.stamps(ctx)
	if err != nil {
		return turn, err
	}
	// What an earlier attempt left behind is not this turn's work, and neither are the change's own documents.
	worked := func() bool {
		return slices.ContainsFunc(im.tree.changedSince(before), func(file string) bool {
			return !within(file, im.Folder)
		})
	}
	takeBack, err := im.lend(ctx, tasks)
	if err == nil {
		turn, err = im.caller.Ask(cancellable, im.session, sessions.Prompt{Text: prompt, Timeout: im.timeout.Seconds()})
	}
	err = cmp.Or(err, takeBack())
	changed, unsettled := im.work.Uncommit(ctx, start.Head)
	err = cmp.Or(err, unsettled)
	switch {
	case err != nil:
		return turn, err
	case turn.StopReason != sessions.StopEndTurn:
		progress.Reason = "its turn ended with " + turn.StopReason
	case turn.Denied > 0 && (!changed || (im.checkCommand == "" && !worked())):
		progress.Reason = "a request was denied, and nothing was changed"
	case turn.Unanswered > 0 && im.checkCommand == "":
		progress.Reason = "nobody could answer a request, and there is no --check to show that the work is whole"
	default:
		progress.Checked, err = im.check(cancellable, im.caller, im.session.Header(), im.checkCommand)
		if progress.Failed() {
			progress.Reason = "the check failed"
		}
	}
	if err != nil || progress.Reason != "" {
		return turn, err
	}
	tick, err := im.ledger(file, ticked(tasks, task))
	if err == nil {
		err = tick.write()
	}
	if err != nil {
		return turn, err
	}
	commit, err := im.work.Commit(cancellable, spec.CommitMessage(im.Name, task, progress.Requirements))
	if err != nil {
		return turn, errors.Join(err, tick.undo())
	}
	if commit != nil {
		progress.Commit = commit.ID
		progress.Unchanged = !changed
	}
	return turn, nil
}

// ledger prepares the session's tasks.md, encoded as the project's is.
func (im *implementer) ledger(file, text string) (edit, error) {
	e, err := im.tree.prepare(file, text)
	own, _ := im.project.readBytes(file)
	if err == nil {
		e.data, err = encodeAs(own, text)
	}
	return e, err
}

// lend shows the agent the change's documents as they now are in the project, which may be newer
// than its worktree's. takeBack puts the worktree's own back: always tasks.md, which an agent may
// have ticked, and the others unless it edited them.
func (im *implementer) lend(ctx context.Context, tasks string) (takeBack func() error, err error) {
	var lent []edit
	takeBack = func() (err error) {
		for i, e := range lent {
			now, _ := os.ReadFile(e.path)
			alteredTasks := i == 0 && !slices.Equal(now, e.old)
			untouchedLoan := i > 0 && slices.Equal(now, e.data)
			if alteredTasks || untouchedLoan {
				err = errors.Join(err, e.undo())
			}
		}
		return err
	}
	e, err := im.ledger(im.Folder+tasksFile, tasks)
	if err != nil {
		return takeBack, err
	}
	lent = append(lent, e)
	files, err := im.project.walk(ctx, im.Folder)
	for _, file := range files {
		text, unread := im.project.readOwn(file)
		e, unfit := im.tree.prepare(file, text)
		isOtherDocument := strings.HasSuffix(file, ".md") && file != lent[0].file
		if isOtherDocument && unread == nil && unfit == nil && e.changes() {
			lent = append(lent, e)
		}
	}
	for _, e := range lent {
		err = cmp.Or(err, e.write())
	}
	return takeBack, err
}
