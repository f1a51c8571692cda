package sessions

import "context"

// Workspace is the files a session works on, and their history.
type Workspace interface {
	// Ready returns once the files that an agent reads as it starts are in place. Its process starts meanwhile.
	Ready(ctx context.Context) error
	// BeforeTurn runs before a prompt is sent; an error keeps it from being sent.
	BeforeTurn(ctx context.Context, turn int) error
	// AfterTurn says what the session has changed, or nil if that cannot be known.
	AfterTurn(ctx context.Context, turn int) (*Changes, error)
	// Notices returns what the person should be told of the files, and has not been yet.
	Notices() []string
	// Close runs after the agent has ended.
	Close() error
}

func (s *Session) passOnNotices() {
	for _, notice := range s.config.Workspace.Notices() {
		s.Notice(notice)
	}
}

// Worktree is a session's own checkout.
type Worktree struct {
	Branch string `json:"branch"`
	// From is the commit that it starts from, if not from the user's files.
	From string `json:"from,omitzero"`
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
	// Conflicts are those that landing would meet.
	Conflicts []Clash `json:"conflicts,omitempty"`
}

// Clash is the files in which a session's changes conflict with someone else's.
type Clash struct {
	With  string   `json:"with,omitzero"` // another session's name; empty for the user's own branch and files
	Paths []string `json:"paths"`
}

// Untracked is the Workspace of a folder whose history is not kept.
type Untracked struct{}

// Ready implements Workspace.
func (Untracked) Ready(context.Context) error { return nil }

// BeforeTurn implements Workspace.
func (Untracked) BeforeTurn(context.Context, int) error { return nil }

// AfterTurn implements Workspace.
func (Untracked) AfterTurn(context.Context, int) (*Changes, error) { return nil, nil }

// Notices implements Workspace.
func (Untracked) Notices() []string { return nil }

// Close implements Workspace.
func (Untracked) Close() error { return nil }
