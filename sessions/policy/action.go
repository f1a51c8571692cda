package policy

import (
	"cmp"
	"strings"

	"meltemi/fleet/autonomy"
	"meltemi/sessions/dialect"
	"meltemi/sessions/grant"
)

// Verdict is what is to happen to an action or a request.
type Verdict string

// The verdicts, from the most permissive to the strictest.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Stricter reports whether v overrides other. Any verdict overrides none.
func (v Verdict) Stricter(other Verdict) bool { return v.rank() > other.rank() }

func (v Verdict) rank() int {
	switch v {
	case Allow:
		return 1
	case Ask:
		return 2
	case Deny:
		return 3
	}
	return 0
}

// Opinion is a verdict with its origin. The zero Opinion says nothing.
type Opinion struct {
	Verdict Verdict `json:"verdict"`
	Source  string  `json:"source"` // file:line of a rule or hook, or the name of a default
	Reason  string  `json:"reason,omitempty"`
}

// The kinds of action, which are those of a request.
const (
	Execute = dialect.Execute
	Read    = dialect.Read
	Edit    = dialect.Edit
	Fetch   = dialect.Fetch
	Other   = dialect.Other
)

// Action is one thing that a request would do.
type Action struct {
	Kind    dialect.Kind `json:"kind"`
	Command string       `json:"command"` // one simple command; of an opaque action, the text as written
	Program string       `json:"program,omitempty"`
	Args    []string     `json:"args,omitempty"`
	Path    string       `json:"path"` // absolute, with links followed
	Tool    string       `json:"tool,omitempty"`
	Host    string       `json:"host,omitempty"`
	URL     string       `json:"url,omitempty"`
	Opaque  bool         `json:"opaque,omitempty"` // it cannot be analysed, so nothing allows it
	Opinion
	// Needs is what a yes grants, so that the action works in its sandbox.
	Needs grant.Set `json:"needs,omitempty"`
	// Request is the same for all the actions of one request.
	Request RequestID `json:"-"`

	role           role
	cmd            *command // the command that it is, or whose argument it is
	names          []string // Path and the other names that lead there, folded
	sweep          *sweep   // set if it reaches what is inside a folder
	doubt          string   // why it is opaque
	unread         bool     // it is opaque, and the rules have not seen even its parts
	reaches        string   // the program, if its purpose is to connect elsewhere
	deniedByRule   bool
	byDefault      bool // nobody spoke, so the autonomy level decided
	beyondAllowing bool // it asks or is denied, and no allow rule could change that
}

// role says how sure it is that an action happens. All but direct ones follow from another action,
// and count only where they make the verdict stricter.
type role int

const (
	direct  role = iota
	operand      // a file that a known program reads or changes
	mention      // an argument that names a file or a host; what the program does with it is not known
	guess        // an argument that looks like a path, where no file is
)

// command is a simple command, after wrappers have been removed.
type command struct {
	words     []string   // expanded
	disguise  [][]string // its wrappers, and commands that it may launch; deny and ask rules see these too
	programs  []string   // the names of its program and of theirs, once a rule has needed them
	env       []string   // NAME=VALUE for each variable that may change what runs
	dir       string
	paths     []string // that its arguments name
	hosts     []string
	addresses []string // in which it names those hosts
	reads     bool     // it is on the built-in list of reads
	keeps     bool     // it is not on that list, but leaves the files that it names as they are
	elevated  bool     // it runs something as another user
	// allowedByLevel says that the autonomy level allowed it, and no rule or hook did.
	allowedByLevel bool
}

// Describe says what the action does, such as "run go vet" or "edit src/a.go".
func (a *Action) Describe(s *Subject) string {
	switch {
	case a.Kind == Execute && a.Command != "":
		return "run " + a.Command
	case a.Path != "":
		return string(a.Kind) + " " + s.Shorten(a.Path)
	case a.Tool == ConnectTool && a.URL != "":
		return "connect to " + strings.TrimPrefix(a.URL, "tcp://")
	case a.URL != "":
		return "fetch " + a.URL
	}
	return "use " + cmp.Or(a.Tool, "an unnamed tool")
}

// Subject is the session that a request comes from.
type Subject struct {
	Session  string // its name
	Agent    string // the catalog or custom id
	Alias    string // that agent's short name
	Account  string // the profile, if any
	Dir      string // the agent's working directory
	Tree     string // the root of the session's tree
	Project  string // the main tree, where Tree is a worktree
	Home     string
	Autonomy autonomy.Level
	Dialect  dialect.Dialect
	// Guarded lists Meltemi's own files and folders, and Secret those of them that hold credentials.
	Guarded, Secret []string
	// Carried, if set, lists the user's uncommitted files that the session was given. It is called only for a
	// command that pushes, so it may be slow.
	Carried func() []string `json:"-"`
	// Sandbox is nil for a session that has none. In one, Dir and Tree are at the project's own path, and
	// Stored, the tree's real folder, is a link to there.
	Sandbox Sandbox `json:"-"`
	Stored  string

	grantsAssumed bool // paths and bundles are taken to have been granted

	imaginary bool // its tree is empty, and is not on the disk
}
