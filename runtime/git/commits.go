package git

import (
	"context"
	"slices"
	"strings"
)

// Point is a commit with its tree. On a branch that has no commit yet, it is the empty tree alone.
type Point struct {
	Commit string `json:"commit,omitzero"`
	Tree   string `json:"tree,omitzero"`
}

// Resolve returns the commit that a revision names, or the point before any commit if it names none.
func (c Checkout) Resolve(ctx context.Context, revision string) (Point, error) {
	unborn := Point{Tree: c.Format.EmptyTree()}
	if revision == "" {
		return unborn, nil
	}
	out, err := c.Line(ctx, "rev-list", "--ignore-missing", "--max-count=1", "--no-commit-header", "--format=%H %T",
		"--end-of-options", revision, "--")
	if commit, tree, found := strings.Cut(out, " "); found {
		return Point{commit, tree}, err
	}
	return unborn, err
}

// Commit is a commit that exists, or with no ID one that is still to be made.
type Commit struct {
	ID      string `json:"id"`
	Message string `json:"message"`

	Tree    string   `json:"-"`
	Parents []string `json:"-"`
	Author  Author   `json:"-"` // zero for whoever commits
}

// Author is who wrote a commit, and when.
type Author struct{ Name, Email, Date string }

// Subject is the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// Parent is the first parent, or nothing.
func (c Commit) Parent() string {
	if len(c.Parents) == 0 {
		return ""
	}
	return c.Parents[0]
}

// Revisions is the input that tells git to walk from some commits and stop at others. Empty names are left out.
func Revisions(from, stops []string) string {
	var b strings.Builder
	for _, commit := range from {
		if commit != "" {
			b.WriteString(commit + "\n")
		}
	}
	for _, commit := range stops {
		if commit != "" {
			b.WriteString("^" + commit + "\n")
		}
	}
	return b.String()
}

// Reachable names every commit that some of from lead to and none of stops do.
func (c Checkout) Reachable(ctx context.Context, from, stops []string) ([]string, error) {
	if len(from) == 0 {
		return nil, nil
	}
	out, err := c.WithInput(Revisions(from, stops)).Run(ctx, "rev-list", "--ignore-missing", "--stdin")
	return strings.Fields(out), err
}

// Commits lists tip and its first parents, oldest first, as far as none of stops leads to them.
func (c Checkout) Commits(ctx context.Context, tip string, stops []string) ([]Commit, error) {
	if tip == "" || slices.Contains(stops, tip) {
		return nil, nil
	}
	out, err := c.WithInput(Revisions([]string{tip}, stops)).Run(ctx, "rev-list", "--ignore-missing", "--first-parent",
		"--reverse", "--no-commit-header", "--encoding=UTF-8", "--date=raw",
		"--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00", "--stdin")
	return parseCommits(out), err
}

func parseCommits(out string) (all []Commit) {
	const fields = 7
	for f := range slices.Chunk(strings.Split(out, "\x00"), fields) {
		if len(f) == fields {
			all = append(all, Commit{
				ID:      strings.TrimSpace(f[0]),
				Tree:    f[1],
				Parents: strings.Fields(f[2]),
				Author:  Author{f[3], f[4], f[5]},
				Message: f[6],
			})
		}
	}
	return all
}

// IsAncestor reports whether newer is older, or comes after it.
func (c Checkout) IsAncestor(ctx context.Context, older, newer string) bool {
	return older == newer || c.Do(ctx, "merge-base", "--is-ancestor", older, newer) == nil
}

// Fork returns the newest commit that both a and b come from.
func (c Checkout) Fork(ctx context.Context, a, b Point) (Point, error) {
	if a == b {
		return a, nil
	}
	if a.Commit == "" || b.Commit == "" {
		return c.Resolve(ctx, "")
	}
	commit, err := c.Optional(ctx, "merge-base", a.Commit, b.Commit)
	switch {
	case err != nil || commit == a.Commit:
		return a, err
	case commit == b.Commit:
		return b, nil
	}
	return c.Resolve(ctx, commit)
}

// HasIdentity reports whether git has been told who commits; a name guessed from the host does not count.
func (c Checkout) HasIdentity(ctx context.Context) bool {
	return !slices.ContainsFunc([]string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"}, func(who string) bool {
		return c.Do(ctx, "-c", "user.useConfigOnly=true", "var", who) != nil
	})
}

// Chain commits each step on the last, starting from parent, and sets its ID. It returns the last one.
// A step that has an ID and that parent is taken as it is, unless it lacks the signature that the
// user's commits get.
func (c Checkout) Chain(ctx context.Context, parent string, steps []Commit) (tip string, err error) {
	if len(steps) == 0 {
		return parent, nil
	}
	setting, err := c.Optional(ctx, "config", "--type=bool", "commit.gpgSign")
	if err != nil {
		return "", err
	}
	return c.chain(ctx, parent, steps, setting == "true")
}

// ChainUnsigned is Chain that never signs.
func (c Checkout) ChainUnsigned(ctx context.Context, parent string, steps []Commit) (tip string, err error) {
	return c.chain(ctx, parent, steps, false)
}

func (c Checkout) chain(ctx context.Context, parent string, steps []Commit, sign bool) (tip string, err error) {
	for i := range steps {
		step := &steps[i]
		fits := step.ID != "" && step.Parent() == parent && (!sign || c.isSigned(ctx, step.ID))
		if !fits {
			step.ID, err = c.commit(ctx, *step, parent, sign)
			if err != nil {
				return "", err
			}
		}
		parent = step.ID
	}
	return parent, nil
}

func (c Checkout) commit(ctx context.Context, step Commit, parent string, sign bool) (string, error) {
	args := []string{"commit-tree", step.Tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	if sign {
		args = append(args, "-S")
	}
	if by := step.Author; by.Name != "" {
		c = c.WithEnv("GIT_AUTHOR_NAME="+by.Name, "GIT_AUTHOR_EMAIL="+by.Email, "GIT_AUTHOR_DATE=@"+by.Date)
	}
	return c.WithInput(step.Message).Line(ctx, args...)
}

func (c Checkout) isSigned(ctx context.Context, commit string) bool {
	text, _ := c.Run(ctx, "cat-file", "commit", commit) // one that cannot be read is made anew
	headers, _, _ := strings.Cut(text, "\n\n")
	return strings.Contains(headers, "\ngpgsig")
}

// Scaffold writes a commit that only gives a tree a place in history. It needs no identity, and never lands.
func (c Checkout) Scaffold(tree string, parents ...string) (string, error) {
	const nobody = "Meltemi <meltemi@localhost> 2000000000 +0000" // late, since git walks history newest first
	text := "tree " + tree + "\n"
	for _, parent := range parents {
		if parent != "" {
			text += "parent " + parent + "\n"
		}
	}
	return c.Write("commit", text+"author "+nobody+"\ncommitter "+nobody+"\n\nScaffold\n")
}
