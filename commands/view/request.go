package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// Request shows everything that a person needs in order to decide: the whole command, or the diff.
func Request(r *sessions.Request) Styled {
	title := Styled(strings.ReplaceAll(string(Visible(r.Title)), "\n", "\n    "))
	out := Sprintf("%s %s wants to %s\n", Yellow(Bold(fmt.Sprintf("? %d", r.ID))), Bold(r.Name), title)
	var details []Styled
	if r.Project != "" {
		details = append(details, Dim("in "+ShortPath(r.Project)))
	}
	if r.Reason != "" {
		details = append(details, Dim(Sprintf("%s (%s)", r.Reason, ShortPath(r.Source))))
	}
	if len(r.Needs) > 0 && r.Call != nil {
		details = append(details, Sprintf("a yes lets the session %s from now on", Things(sessions.Things(r.Needs))))
	}
	details = append(details, WaysOut(r.Needs))
	if r.Call != nil && r.Call.Name != policy.ConnectTool {
		details = append(details, callDetails(r.Call, r.Title))
	}
	for _, field := range r.Fields {
		if len(r.Fields) > 1 || field.Label != "" {
			details = append(details, Join(": ", Cyan(field.Name), Text(field.Label)))
		}
		for i, choice := range field.Choices {
			details = append(details, Sprintf("  %d. %s", i+1, choice))
		}
	}
	if body := Join("\n", details...); body != "" {
		out += body.Indent("    ") + "\n"
	}
	return out
}

// Things says what a session with some grants may do.
func Things(things grant.Set) Styled {
	var uses []Styled
	for _, thing := range things {
		uses = append(uses, Visible(thing.Describe()))
	}
	return Join(", and ", uses...)
}

// WaysOut warns of each grant by which a session could leave its sandbox.
func WaysOut(needs []sessions.Need) Styled {
	var warnings []Styled
	for _, need := range needs {
		if need.WayOut != "" {
			warning := Sprintf("%s is a way out of the sandbox: %s", Visible(string(need.Thing)), need.WayOut)
			warnings = append(warnings, Yellow(warning))
		}
	}
	return Join("\n", warnings...)
}

// callDetails is a call's diffs or, where title does not already say it all, its input.
func callDetails(call *dialect.ToolCall, title string) Styled {
	var diffs []Styled
	for _, content := range call.Content {
		if content.Type == "diff" {
			if len(call.Content) > 1 {
				diffs = append(diffs, Bold(Visible(content.Path)))
			}
			diffs = append(diffs, Patch(Hunks(content.OldText, content.NewText)).Trimmed())
		}
	}
	if len(diffs) > 0 || len(call.RawInput) == 0 || strings.HasPrefix(title, "run ") ||
		strings.HasPrefix(title, "read ") {
		return Join("\n", diffs...)
	}
	return Dim(Visible(strings.ReplaceAll(string(call.RawInput), `\n`, "\n")))
}

// HowToAnswer lists the commands that answer r, each after prefix.
func HowToAnswer(r *sessions.Request, prefix string) Styled {
	if r.IsQuestion() {
		return Dim(fmt.Sprintf("%sallow %d ANSWER · %[1]sdeny %[2]d", prefix, r.ID))
	}
	return Dim(fmt.Sprintf("%sallow %d [--always] · %[1]sdeny %[2]d", prefix, r.ID))
}

// Decision says in one line how a request was settled.
func Decision(d *sessions.Decision) Styled {
	mark := Green("✓ allowed")
	by := "by " + ShortPath(d.By)
	switch d.Outcome {
	case sessions.Denied:
		mark = Red("✗ denied")
	case sessions.Withdrawn:
		mark = Dim("– withdrawn")
		by = ""
	}
	title := d.Title
	if question, asked := strings.CutPrefix(title, sessions.QuestionTitle); asked {
		title = question
		if d.Outcome == sessions.Allowed {
			mark = Green("✓ answered")
		}
	}
	switch d.By {
	case sessions.ByPerson:
		by = "by you"
	case sessions.ByNobody:
		by = "because nobody could be asked"
	}
	return Join(" ", mark, Visible(title).Fit(200), Dim(Join(": ", Text(by), Text(d.Reason))))
}

var shortEndings = map[string]string{
	"refusal":              "the model refused to go on",
	"max_tokens":           "it reached the model's token limit",
	"max_turn_requests":    "it reached the agent's limit of model calls",
	sessions.StopTimeout:   "it ran out of time",
	sessions.StopBudget:    "it passed its cost limit",
	sessions.StopViolation: "it did something that a rule denies, without asking",
}

// Refer returns the word with which the reader reaches a session: its name, or its id if that name
// would lead them to another.
type Refer func(name, id string) string

// To refers to the session of a result. A nil Refer gives its name.
func (refer Refer) To(r *sessions.Result) string {
	if refer == nil {
		return r.Name
	}
	return refer(r.Name, r.Session)
}

// Ending says how a turn ended, and what it changed. The verbs that it suggests come after prefix.
func Ending(r *sessions.Result, prefix string, refer Refer) Styled {
	var out Styled
	switch took := prose.Seconds(r.Seconds); r.StopReason {
	case sessions.StopEndTurn:
		out = Sprintf("%s %s finished in %s", Green("✓"), Bold(r.Name), took)
	case sessions.StopCancelled:
		out = Sprintf("%s %s was cancelled after %s", Yellow("■"), Bold(r.Name), took)
	case sessions.StopError:
		out = Sprintf("%s %s failed after %s", Red("✗"), Bold(r.Name), took)
	default:
		why, known := shortEndings[r.StopReason]
		if !known {
			why = r.StopReason
		}
		out = Sprintf("%s %s stopped short after %s: %s", Yellow("■"), Bold(r.Name), took, why)
	}
	cost := Text(Cost(r.Cost))
	if r.StopReason == sessions.StopBudget && cost != "" { // a bare amount would be read as the limit
		out += " (this turn cost " + cost + ")"
		cost = ""
	}
	out = Join(", ", out, Changes(r.Changes), cost) + "\n"
	for _, action := range r.Unasked {
		out += Sprintf("  %s %s\n", Yellow("! without asking:"), Visible(action).Fit(200))
	}
	if r.Unanswered > 0 {
		out += Sprintf("  %s\n",
			Yellow(prose.Count(r.Unanswered, "request")+
				" denied because nobody could be asked: add a rule, use a terminal, or pass --ask-wait"))
	}
	if r.Changes != nil {
		out += LeftOut(r.Changes.Left) + foreseen(r.Changes.Conflicts, prefix+"sync "+refer.To(r))
	}
	if r.Changes != nil && r.Changes.Files > 0 {
		next := "%sdiff %s shows it"
		switch {
		case !r.Changes.Landable:
			next += " · %[1]srevert %[2]s undoes the turn"
		case !slices.ContainsFunc(r.Changes.Conflicts, isWithUser): // `land` would refuse those
			next += " · %[1]sland %[2]s brings it home"
		}
		out += Sprintf("  %s\n", Dim(fmt.Sprintf(next, prefix, refer.To(r))))
	}
	return out
}

// foreseen warns of the conflicts that landing would meet. sync is the command that resolves those with the user.
func foreseen(clashes []sessions.Clash, sync string) (out Styled) {
	for _, clash := range clashes {
		out += Sprintf("  %s %s", Yellow("! conflicts with "+opponent(clash)+":"), prose.List(clash.Paths))
		if isWithUser(clash) {
			out += Dim(" · " + sync + " resolves that")
		}
		out += "\n"
	}
	return out
}

// isWithUser reports whether a conflict is with the user's branch, and not with another session.
func isWithUser(clash sessions.Clash) bool { return clash.With == "" }

func opponent(clash sessions.Clash) string { return cmp.Or(clash.With, "your branch") }

// Clashes names those that a session conflicts with.
func Clashes(clashes []sessions.Clash) Styled {
	var names []string
	for _, clash := range clashes {
		names = append(names, opponent(clash))
	}
	if len(names) == 0 {
		return ""
	}
	return Yellow(prose.List(names))
}

// LeftOut warns of work in a worktree that `land` does not carry.
func LeftOut(left []string) (out Styled) {
	for _, what := range left {
		out += Sprintf("  %s %s\n", Yellow("! left out:"), what)
	}
	return out
}

// Changes writes "2 files +18 -4", or nothing if there are none.
func Changes(c *sessions.Changes) Styled {
	if c == nil || c.Files == 0 {
		return ""
	}
	return Sprintf("%s %s %s",
		prose.Count(c.Files, "file"), Green(fmt.Sprintf("+%d", c.Added)), Red(fmt.Sprintf("-%d", c.Removed)))
}

// Failure says what happened and what to do.
func Failure(err error) Styled {
	e := fault.From(err)
	return Sprintf("%s %s\n%s\n", Red("error:"), e.Message, Dim(e.Remedy).Indent("  "))
}

// State colours a session's state.
func State(s sessions.Summary) Styled {
	switch {
	case s.Cancelling:
		return Yellow("cancelling")
	case s.State == sessions.Waiting || s.State == sessions.Interrupted:
		return Yellow(s.State)
	case s.State == sessions.Failed || s.State == sessions.LeverRefused:
		return Red(s.State)
	case s.State == sessions.Running || s.State == sessions.Starting:
		return Cyan(s.State)
	case s.State == sessions.Idle:
		return Green(s.State)
	}
	return Dim(s.State)
}
