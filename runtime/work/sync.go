package work

import (
	"context"
	"path/filepath"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Synced is the result of `sync`.
type Synced struct {
	OfSession
	worktree.Synced
	// Turn is the one in which the agent was asked to resolve the conflicts, if it was.
	Turn *sessions.Result `json:"turn,omitzero"`
	// Unresolved are the conflicts that are still open.
	Unresolved []string `json:"unresolved"`
}

// ExitStatus is 1 if conflicts are left that no turn is still working on.
func (s Synced) ExitStatus() int {
	if len(s.Unresolved) > 0 && !s.GoesOn() {
		return fault.ExitFailed
	}
	return 0
}

// GoesOn reports whether the agent has been asked, and its turn was not waited for.
func (s Synced) GoesOn() bool { return s.Turn != nil && s.Turn.StopReason == "" }

// Sync brings the user's branch and files into a session. If they conflict with its work, ask, unless it is
// nil, is given the prompt that has the agent resolve that.
func (f *Files) Sync(
	ctx context.Context, header *sessions.Header, say Say, ask func(prompt string) (sessions.Result, error),
) (r Synced, err error) {
	r.OfSession = named(header)
	work, err := f.Of(ctx, header)
	if err != nil {
		return r, err
	}
	work.Notify = func(text string) { say(header.Name, text) }
	r.Synced, err = work.Sync(ctx)
	r.Unresolved = r.Conflicts
	if err != nil || len(r.Conflicts) == 0 || ask == nil {
		return r, err
	}
	turn, err := ask(resolvePrompt(header, r.Conflicts))
	if err != nil {
		return r, fault.From(err).After(r)
	}
	r.Turn = &turn
	if !r.GoesOn() {
		r.Unresolved, err = work.Unresolved(ctx)
	}
	return r, err
}

// resolveOpening is the first line of the prompt about conflicts. It describes no work, so it is in no commit message.
const resolveOpening = "Resolve the merge conflicts in your working tree."

func resolvePrompt(header *sessions.Header, conflicts []string) string {
	var files strings.Builder
	for _, path := range conflicts {
		seen := header.Seen(filepath.Join(header.Tree, filepath.FromSlash(path)))
		files.WriteString("- " + prose.Visible(seen) + "\n")
	}
	return resolveOpening + "\n\n" +
		"The project has moved on, and your work has been put on top of it, uncommitted. These files conflict:\n\n" +
		files.String() + "\n" +
		"Between the markers, the side called project is what others have done, and the side called session " +
		"is yours. Edit each file so that it keeps the intent of both, and remove the markers. Where a file " +
		"has no markers, one side deleted it or it is binary: delete it, or keep it and run `git add` on it. " +
		"Change nothing else, and do not commit.\n"
}
