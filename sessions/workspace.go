package sessions

import "context"

// Workspace is the files a session works on, and their history.
type Workspace interface {
	// Ready returns once the files are in place. The agent starts meanwhile.
	Ready(ctx context.Context) error
	// BeforeTurn runs before a prompt is sent; an error keeps it from being sent.
	BeforeTurn(ctx context.Context, turn int) error
	// AfterTurn says what the session has changed, or nil if that cannot be known.
	AfterTurn(ctx context.Context, turn int) (*Changes, error)
	// Close runs after the agent has ended.
	Close() error
}

// Worktree is a session's own checkout.
type Worktree struct {
	Branch string `json:"branch"`
}

// Changes measures what a session has changed.
type Changes struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Landable says that the changes are in a worktree, waiting for `land`.
	Landable bool `json:"landable"`
	// Left describes work in a worktree that is not counted here, and that `land` does not carry.
	Left []string `json:"left_out,omitempty"`
}

// Untracked is the Workspace of a folder whose history is not kept.
type Untracked struct{}

// Ready implements Workspace.
func (Untracked) Ready(context.Context) error { return nil }

// BeforeTurn implements Workspace.
func (Untracked) BeforeTurn(context.Context, int) error { return nil }

// AfterTurn implements Workspace.
func (Untracked) AfterTurn(context.Context, int) (*Changes, error) { return nil, nil }

// Close implements Workspace.
func (Untracked) Close() error { return nil }
