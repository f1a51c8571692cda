package commands

import (
	"cmp"
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/method"
	"meltemi/runtime/spec"
)

func reviewVerb() *Verb {
	return Conversing(Define(Spec{
		Name: "review", Summary: "Approve, reject or comment on each delta of a change", Long: true, Watch: WatchTurn,
		Help: "On a terminal it goes through the items one at a time; elsewhere it lists them. A decision with no " +
			"ITEM covers every undecided one, and a comment with no ITEM is on the whole change. Comments go back to " +
			"the agent that wrote the change, which revises it.",
		Examples: []string{
			"review add-dark-mode", "review add-dark-mode --approve", `review add-dark-mode 2 --reject`,
			`review add-dark-mode "Theme toggle" --comment "it must survive a restart"`,
		},
		Access: OwnProcess,
	}, onChange(review), showReview), onChange(reviewDialogue))
}

type reviewParams struct {
	ChangeArg
	Items   []string `json:"items,omitempty" arg:"[ITEM...]" help:"a number from the list, or a requirement's name"`
	Approve bool     `json:"approve,omitzero" help:"approve the items" access:"person"`
	Reject  bool     `json:"reject,omitzero" help:"reject the items, so that the change cannot be archived"`
	Comment string   `json:"comment,omitzero" help:"tell the agent what to revise" stdin:"true"`
	Hold    bool     `json:"hold,omitzero" help:"keep the comment, to send it later with others"`
	Send    bool     `json:"send,omitzero" help:"send the comments that were kept"`
	List    bool     `json:"list,omitzero" help:"only list the items, also on a terminal"`
	method.AgentChoice
}

func (p reviewParams) decides() bool { return p.Approve || p.Reject || p.Comment != "" }

func review(c *Call, change *method.Change, p reviewParams) (none method.Review, err error) {
	switch {
	case p.Approve && (p.Reject || p.Comment != ""):
		return none, c.Verb.misuse("--approve goes with neither --reject nor --comment")
	case p.Hold && p.Send, p.List && (p.decides() || p.Send):
		return none, c.Verb.misuse("--list decides and sends nothing, and --hold is the opposite of --send")
	}
	items, err := change.Pick(p.Items)
	if len(p.Items) == 0 && (p.Approve || p.Reject) {
		items = change.Undecided()
	}
	switch {
	case err != nil:
	case p.Approve:
		err = change.Decide(items, method.StateApproved, "")
	case p.Reject && len(items) == 0 && change.Review().Rejected == 0:
		err = fault.Usage.Errorf("no item of %s is undecided, so none was rejected", change.Name).
			Try("name the items, as in `review %s 1 --reject`", change.Name)
	case p.Reject:
		err = change.Decide(items, method.StateRejected, p.Comment)
	case p.Comment != "":
		err = change.Decide(items, method.StateCommented, p.Comment)
	}
	if err == nil && (p.Send || (p.Comment != "" && !p.Hold)) {
		return change.SendComments(c.Context, &c.Caller, p.AgentChoice)
	}
	return change.Review(), err
}

// reviewDialogue walks the undecided items, or those that were named. After the agent has answered
// the comments, it walks what is undecided then.
func reviewDialogue(c *Call, change *method.Change, p reviewParams) (bool, error) {
	if p.decides() || p.Send || p.List {
		return false, nil
	}
	console := c.Console
	items, err := change.Pick(p.Items)
	for named := len(items) > 0; err == nil; named = false {
		if !named {
			items = slices.DeleteFunc(slices.Clone(change.Items), func(item method.Item) bool {
				return item.State == method.StateApproved || item.State == method.StateRejected
			})
		}
		var quit bool
		quit, err = walkItems(c, change, items)
		if err != nil {
			break
		}
		r := change.Review()
		if quit || p.Hold || r.Unsent == 0 ||
			!console.Confirm(c.Context, "Send "+prose.Count(r.Unsent, "comment")+" to the agent?") {
			console.Out.Line("")
			showReview(console, r)
			break
		}
		r, err = turnsShown(c, func(c *Call) (method.Review, error) {
			return change.SendComments(c.Context, &c.Caller, p.AgentChoice)
		})
		if err == nil && r.Redraft != nil {
			showDraftOutcome(console, *r.Redraft)
			if r.ExitStatus() != 0 {
				err = Status(r.ExitStatus())
			}
		}
	}
	return true, err
}

// walkItems saves each decision as it is made, so that leaving early loses none.
func walkItems(c *Call, change *method.Change, items []method.Item) (quit bool, err error) {
	ask := func(question string) string {
		answer, unanswered := c.Console.Terminal.Ask(c.Context, question)
		quit = unanswered != nil
		return strings.TrimSpace(answer)
	}
	for _, item := range items {
		showItem(c.Console.Out, item, len(change.Items))
		for decided := false; !decided && !quit && err == nil; {
			switch strings.ToLower(ask("  [a]pprove, [r]eject, [c]omment, [s]kip, [q]uit:")) {
			case "a", "approve":
				decided = true
				err = change.Decide([]method.Item{item}, method.StateApproved, "")
			case "r", "reject":
				decided = true
				err = change.Decide([]method.Item{item}, method.StateRejected, "")
			case "c", "comment":
				if comment := ask("  comment:"); comment != "" {
					decided = true
					err = change.Decide([]method.Item{item}, method.StateCommented, comment)
				}
			case "s", "skip":
				decided = true
			case "q", "quit":
				quit = true
			}
		}
		if quit || err != nil {
			break
		}
	}
	return quit, cmp.Or(err, c.Context.Err())
}

func showItem(out *view.Stream, item method.Item, total int) {
	out.Line("\n%s %s %s %s",
		view.Dim(view.Sprintf("%d/%d", item.Number, total)), operationLabel(item.Operation), view.Bold(item.Name),
		view.Dim("in "+item.Capability))
	_, body, _ := strings.Cut(item.Text, "\n")
	text := view.Visible(strings.TrimLeft(body, "\n"))
	switch {
	case item.Operation == spec.Renamed:
		text = view.Sprintf("was %s", item.From)
	case item.Operation == spec.Removed:
		text = view.Join("\n", view.Red(view.Visible(item.Before).Trimmed()), text)
	case item.Before != "":
		_, hunks, _ := strings.Cut(view.Hunks(&item.Before, item.Text), "\n")
		text = view.Patch(hunks)
	}
	out.Line("%s", text.Trimmed().Indent("  ").Wrap(out.Width))
	for _, note := range itemWarnings(item) {
		out.Print(view.Notice(note).Wrap(out.Width))
	}
}

func itemWarnings(item method.Item) (notes []string) {
	if item.Stale {
		notes = append(notes, "the living text was altered after this was written; approving it replaces that text")
	}
	if len(item.Dropped) > 0 {
		notes = append(notes, "drops the scenarios: "+strings.Join(item.Dropped, "; "))
	}
	if item.Comment != "" {
		notes = append(notes, "unsent comment: "+item.Comment)
	}
	return notes
}

func operationLabel(op spec.Operation) view.Styled {
	switch op {
	case spec.Added:
		return view.Green(op)
	case spec.Removed:
		return view.Red(op)
	}
	return view.Cyan(op)
}

func showReview(console *Console, r method.Review) {
	if r.Redraft != nil {
		showDraftOutcome(console, *r.Redraft)
	} else {
		showFindings(console.Out, r.Findings)
	}
	paint := map[method.State]func(any) view.Styled{
		method.StatePending:   view.Dim,
		method.StateApproved:  view.Green,
		method.StateRejected:  view.Red,
		method.StateCommented: view.Yellow,
	}
	var rows [][]any
	for _, item := range r.Items {
		rows = append(rows, []any{
			item.Number, paint[item.State](item.State), operationLabel(item.Operation), item.Capability, item.Name,
		})
	}
	console.Out.Table([]string{"ITEM", "STATE", "DELTA", "SPEC", "REQUIREMENT"}, rows)
	for _, item := range r.Items {
		for _, note := range itemWarnings(item) {
			console.Err.Print(view.Notice(view.Sprintf("%d: %s", item.Number, note)).Wrap(console.Err.Width))
		}
	}
	if r.Unsent > 0 {
		suggestNext(console, "review "+r.Change+" --send")
	}
}
