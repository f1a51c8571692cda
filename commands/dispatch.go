package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/dispatch"
	"meltemi/sessions"
)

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
		Access:     WithinReach,
		NeverBlank: []string{"from"},
	}, func(c *Call, r dispatch.Request) (dispatch.Dispatched, error) {
		return dispatch.Run(c.Context, c.Daemon, &c.Caller, r)
	}, showDispatched)
}

func showDispatched(console *Console, all dispatch.Dispatched) {
	var rows [][]any
	var winners []string
	for _, a := range all {
		showAttemptTrouble(console.Err, a)
		var files, took string
		var lines, check view.Styled
		if a.Changes != nil {
			files = strconv.Itoa(a.Changes.Files)
			lines = lineCounts(a.Changes.Added, a.Changes.Removed)
			took = prose.Seconds(a.Seconds)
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
			view.Bold(a.Name), a.Agent, attemptOutcome(a), check, files, lines, took,
			cmp.Or(view.Text(view.Cost(a.Cost)), view.Dim("-")),
		})
		if a.Good() && a.Changes != nil && a.Changes.Landable {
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

func attemptOutcome(a dispatch.Attempt) view.Styled {
	switch {
	case a.Refused():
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

func showAttemptTrouble(out *view.Stream, a dispatch.Attempt) {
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
