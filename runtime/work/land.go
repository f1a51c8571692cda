package work

import (
	"cmp"
	"context"
	"slices"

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
	Branch       string `json:"branch,omitzero" help:"make this branch in your repository, and touch nothing else"`
	NoCommit     bool   `json:"no_commit,omitzero" help:"merge the changes into your files, and commit nothing"`
	TakeRemovals bool   `json:"take_removals,omitzero" help:"also remove the uncommitted files and edits of yours that the session has removed"`
	HandoverRequest
}

// Lander is who lands.
type Lander struct {
	// Dir is their folder. A worktree stays if they are inside it.
	Dir string
	Say Say
	// Carry returns the folder that lands with a session, or nil.
	Carry func(*sessions.Header) *worktree.Carry
}

// Landed is what became of one session in a `land`.
type Landed struct {
	OfSession
	worktree.Landing
	Landed    bool `json:"landed"`    // false for a preview, and when there was nothing to land
	Committed bool `json:"committed"` // the user's branch has moved, or the one that was asked for has
	// NewBranch says that Branch is the one that was asked for, and not the user's.
	NewBranch bool `json:"new_branch,omitzero"`
	Checked
	// After, in the preview of several, lists the earlier ones that it will conflict with once they have landed.
	After []sessions.Clash `json:"conflicts_after,omitempty"`
	// Error, when several are landed, says why this one is skipped.
	Error *fault.Error `json:"error,omitzero"`
}

// HasWork reports whether there is, or was, anything to land.
func (l Landed) HasWork() bool { return len(l.Files) > 0 || len(l.Commits) > 0 || l.Resumed }

// Landings is the result of `land`. For one session that is its own fields; for several, Sessions.
type Landings struct {
	*Landed
	Sessions []Landed `json:"sessions,omitempty"`
	consent.Preview
}

// All returns what became of each session.
func (l Landings) All() []Landed {
	if l.Landed != nil {
		return []Landed{*l.Landed}
	}
	return l.Sessions
}

// ExitStatus is 1 if any session was skipped.
func (l Landings) ExitStatus() int {
	if slices.ContainsFunc(l.Sessions, func(one Landed) bool { return one.Error != nil }) {
		return fault.ExitFailed
	}
	return 0
}

// Land brings sessions' changes to the user's branch, in order. Of several, one that fails is skipped.
func (f *Files) Land(ctx context.Context, all []store.Found, request LandRequest, by Lander) (r Landings, err error) {
	if request.Yes {
		defer f.emptyTrashLater(all[0].Header.Project)
	}
	if len(all) > 1 {
		return f.landSeveral(ctx, all, request, by)
	}
	one, err := f.landOne(ctx, all[0], request, by, "")
	if one.HasWork() && !request.Yes {
		r.Preview = consent.Preview{Question: "Land " + one.Name + "?", Token: one.Token}
	}
	r.Landed = &one
	return r, err
}

func (f *Files) landSeveral(ctx context.Context, all []store.Found, request LandRequest, by Lander) (Landings, error) {
	// What a yes covers can only be checked before the first lands, since that changes the others' plans.
	var shown Landings
	if !request.Yes || request.Expect != "" {
		shown = f.previewSeveral(ctx, all, request, by)
	}
	if err := cmp.Or(ctx.Err(), request.Holds(shown.Token)); err != nil || !request.Yes {
		return shown, err
	}
	request.Expect = ""
	var r Landings
	for i, session := range all {
		var expected string
		if shown.Sessions != nil {
			expected = shown.Sessions[i].OwnToken
		}
		one, err := f.landOne(ctx, session, request, by, expected)
		if ctx.Err() != nil && err != nil {
			return r, fault.From(err).After(r)
		}
		one.Error = fault.From(err)
		r.Sessions = append(r.Sessions, one)
	}
	return r, nil
}

func (f *Files) previewSeveral(ctx context.Context, all []store.Found, request LandRequest, by Lander) (r Landings) {
	request.Confirm = consent.Confirm{}
	var names, tokens []string
	for _, session := range all {
		one, err := f.landOne(ctx, session, request, by, "")
		one.Error = fault.From(err)
		if err != nil {
			one.OwnToken = "refused" // so that a yes does not land what it was not shown
		}
		if one.HasWork() {
			one.After = f.clashesWith(ctx, session.Header, names)
			names = append(names, one.Name)
		}
		tokens = append(tokens, one.Token)
		r.Sessions = append(r.Sessions, one)
	}
	r.Token = consent.Token(tokens...)
	if len(names) > 0 {
		r.Question = "Land " + prose.List(names) + "?"
	}
	return r
}

// clashesWith foresees a session's conflicts with the named ones. What cannot be foreseen is met when it lands.
func (f *Files) clashesWith(ctx context.Context, header *sessions.Header, names []string) []sessions.Clash {
	if len(names) == 0 {
		return nil
	}
	row, _ := f.inspect(ctx, placeOf(header), &openRepos{}, true)
	return slices.DeleteFunc(row.Conflicts, func(c sessions.Clash) bool { return !slices.Contains(names, c.With) })
}

func (f *Files) landOne(
	ctx context.Context, session store.Found, request LandRequest, by Lander, expectOwn string,
) (r Landed, err error) {
	header := session.Header
	r.OfSession = named(header)
	work, err := f.Of(ctx, header)
	if err != nil {
		return r, err
	}
	work.Notify = func(text string) { by.Say(header.Name, text) }
	handover := f.handover(session, request.HandoverRequest, by.Say, &r.Checked)
	handover.TakeRemovals = request.TakeRemovals
	if request.Branch != "" {
		var made worktree.Export
		made, err = work.MakeBranch(ctx, request.Branch, handover)
		r.NewBranch = true
		r.Landing = worktree.Landing{
			Stat: made.Stat, Branch: made.Branch, Commits: made.Commits, Squashed: made.Squashed, Left: made.Left,
			Token: made.Token,
		}
	} else {
		r.Landing, err = work.Land(ctx, worktree.LandOptions{
			Handover:  handover,
			NoCommit:  request.NoCommit,
			ExpectOwn: expectOwn,
			Carry:     by.Carry(header),
			Keep:      fspath.IsWithin(header.Tree, by.Dir),
		})
	}
	r.Landed = err == nil && request.Yes && r.HasWork()
	r.Committed = r.Landed && len(r.Commits) > 0
	return r, err
}
