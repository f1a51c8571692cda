package work

import (
	"context"
	"fmt"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/consent"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// HandoverRequest is the options that `land` and `push` share.
type HandoverRequest struct {
	Message      string            `json:"message,omitzero" short:"m" help:"make one commit with this message"`
	Check        string            `json:"check,omitzero" help:"go ahead only if this command passes on the result" access:"own-process"`
	CheckTimeout duration.Duration `json:"check_timeout,omitzero" help:"fail a check that takes longer; 30m by default"`
	NoVerify     bool              `json:"no_verify,omitzero" help:"skip the commit hooks, and the search for conflict markers"`
	consent.Confirm
}

// handover says how a session's work leaves it. The outcome of any check is put in checked.
func (f *Files) handover(session store.Found, r HandoverRequest, say Say, checked *Checked) worktree.Handover {
	header := session.Header
	h := worktree.Handover{
		Confirm:  r.Confirm,
		Message:  strings.TrimSpace(r.Message),
		NoVerify: r.NoVerify,
		Vet:      func(paths []string) error { return f.vetEdits(header, paths) },
		Describe: func(turns []int) string { return CommitMessage(header, session.Log, turns...) },
	}
	if r.Check == "" {
		return h
	}
	h.Check = func(ctx context.Context) (err error) {
		say(header.Name, "checking with "+r.Check)
		*checked, err = f.runCheck(ctx, Check{Command: r.Check, Limit: r.CheckTimeout.Or(CheckLimit), Session: header})
		if err != nil || !checked.Failed() {
			return err
		}
		failure := fault.CheckFailed.Errorf("nothing was done with %s, because the check %s",
			header.Name, checked.CheckFailure)
		if *checked.Check == Blocked {
			return failure.Try("grant that if the check needs it, and run this again")
		}
		return failure.
			Try("`sync %s` gives its agent the merged result, and `direct %[1]s` has it fix that", header.Name)
	}
	return h
}

// Say passes on a line of progress about the session called name.
type Say func(name, text string)

// vetEdits holds the rules against an agent that has no permission channel, and so was never asked.
func (f *Files) vetEdits(header *sessions.Header, paths []string) error {
	if header.Level != fleet.LevelHeadless {
		return nil
	}
	denied, err := f.Governor.DeniedEdits(header, paths)
	if err != nil || len(denied) == 0 {
		return err
	}
	var edits []string
	for _, action := range denied {
		edits = append(edits, fmt.Sprintf("%s (%s)", action.Path, action.Source))
	}
	return fault.Refused.Errorf("nothing was landed, because %s made edits that a rule denies: %s",
		header.Name, prose.List(edits)).
		Try("undo those in %s, then land again", header.Tree)
}

// CommitMessage describes the work of some turns by their prompts, of which the first is the subject.
// It takes them from the log, where secrets are already hidden.
func CommitMessage(header *sessions.Header, log sessions.Log, turns ...int) string {
	const widest = 72
	prompts := log.PromptLines()
	var lines []string
	for _, turn := range turns {
		line := []rune(prose.Visible(prompts[turn]))
		if len(line) > widest {
			line = append([]rune(strings.TrimSpace(string(line[:widest-1]))), '…')
		}
		if len(line) > 0 && !strings.HasPrefix(prompts[turn], resolveOpening) {
			lines = append(lines, string(line))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	message := lines[0]
	if len(lines) > 1 {
		message += "\n\n- " + strings.Join(lines[1:], "\n- ")
	}
	return fmt.Sprintf("%s\n\nMeltemi-Agent: %s\n", message, header.Agent)
}
