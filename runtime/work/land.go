package work

import (
	"context"
	"fmt"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/store"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// LandRequest is the options of `land`.
type LandRequest struct {
	Message  string `json:"message,omitzero" short:"m" help:"land as one commit with this message"`
	NoCommit bool   `json:"no_commit,omitzero" help:"merge the changes into your files, and commit nothing"`
	NoVerify bool   `json:"no_verify,omitzero" help:"skip the pre-commit and commit-msg hooks"`
	consent.Confirm
}

// Landed is the result of `land`.
type Landed struct {
	OfSession
	worktree.Landing
	Landed    bool `json:"landed"`    // false for a preview, and when there was nothing to land
	Committed bool `json:"committed"` // the user's branch has moved
	consent.Preview
}

// Land brings a session's changes to the user's branch, and with them carry, if that is set. The
// worktree stays if from, the caller's folder, is inside it.
func (f *Files) Land(
	ctx context.Context, session store.Found, request LandRequest, carry *worktree.Carry, from string,
) (Landed, error) {
	header := session.Header
	work, err := f.Of(ctx, header)
	if err != nil {
		return Landed{}, err
	}
	landing, err := work.Land(ctx, worktree.LandOptions{
		Confirm:  request.Confirm,
		Message:  request.Message,
		NoCommit: request.NoCommit,
		NoVerify: request.NoVerify,
		Carry:    carry,
		Keep:     fspath.IsWithin(header.Tree, from),
		Vet:      func(paths []string) error { return f.vetEdits(header, paths) },
		Describe: func(turns []int) string { return CommitMessage(header, session.Log, turns...) },
	})
	r := Landed{OfSession: named(header), Landing: landing}
	switch {
	case len(r.Files) == 0 && len(r.Commits) == 0 && !r.Resumed:
	case request.Yes:
		r.Landed = true
		r.Committed = len(r.Commits) > 0
	default:
		r.Preview = consent.Preview{Question: "Land " + r.Name + "?", Token: landing.Token}
	}
	return r, err
}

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
		if len(line) > 0 {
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
