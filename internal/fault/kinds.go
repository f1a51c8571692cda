package fault

import "slices"

// Kind is a class of failure. Its name and code are stable, because scripts branch on them.
type Kind struct {
	Name string
	Code int
	Exit int
}

var registry []Kind

func register(name string, code, exit int) Kind {
	kind := Kind{Name: name, Code: code, Exit: exit}
	registry = append(registry, kind)
	return kind
}

// Kinds lists every kind. They are all declared in this file, so that no two share a name or a code.
func Kinds() []Kind { return slices.Clone(registry) }

// Failures of any verb.
var (
	Failed    = register("failed", 1000, ExitFailed)
	Usage     = register("usage", 1001, ExitUsage)
	NotFound  = register("not_found", 1002, ExitFailed)
	Config    = register("config", 1003, ExitRefused)
	Refused   = register("refused", 1004, ExitRefused)
	TooLarge  = register("too_large", 1005, ExitRefused)
	Cancelled = register("cancelled", 1006, ExitCancelled)
	// Contract: a socket client skipped initialize, or speaks no version in common.
	Contract = register("contract", 1007, ExitFailed)
	// Unreachable: a session's owner could not be reached, and the call was not made.
	Unreachable = register("unreachable", 1008, ExitFailed)
	// StillWorking: `wait` gave up, and the session goes on.
	StillWorking = register("timeout", 1009, ExitShort)
	// Bug: Meltemi itself panicked.
	Bug = register("bug", 1010, ExitFailed)
)

// Failures of agents and sessions.
var (
	UnknownAgent = register("unknown_agent", 2000, ExitRefused)
	MissingAgent = register("missing_agent", 2001, ExitRefused)
	SignedOut    = register("signed_out", 2002, ExitFailed)
	Crash        = register("crash", 2003, ExitFailed)
	RateLimit    = register("rate_limit", 2004, ExitFailed)
	Agent        = register("agent_error", 2005, ExitFailed)
	// LeverUnsupported: the agent's entry says that it takes no model, or no effort.
	LeverUnsupported = register("lever_not_supported", 2006, ExitRefused)
	// LeverRefused: the agent did not take the model or the effort that was asked for.
	LeverRefused = register("lever_refused", 2007, ExitRefused)
	// NotResumable: the agent's conversation cannot be had again.
	NotResumable = register("not_resumable", 2008, ExitRefused)
	// NameTaken: a live session of the project has that name.
	NameTaken = register("name_taken", 2009, ExitRefused)
	// Ungoverned: a resume could not restore a restriction that the session ran under.
	Ungoverned = register("ungoverned", 2010, ExitRefused)
	// LimitReached: --max-cost, --max-turns or a shared budget allows no more prompts.
	LimitReached = register("budget", 2020, ExitRefused)
)

// Refusals of rights.
var (
	// NotTrusted: the project's own files wait for `trust`.
	NotTrusted = register("untrusted", 3000, ExitRefused)
	// InsideScope: an agent, or something that it started, asked for what only a person may.
	InsideScope = register("inside_scope", 3001, ExitRefused)
)

// Failures of the method.
var (
	UncommittedSpec  = register("uncommitted_spec", 3002, ExitFailed)
	InvalidChange    = register("invalid_change", 3003, ExitFailed)
	RejectedChange   = register("rejected_change", 3004, ExitFailed)
	UnverifiedChange = register("unverified_change", 3005, ExitFailed)
	StaleChange      = register("stale_change", 3006, ExitFailed)
	ChangeExists     = register("change_exists", 3007, ExitRefused)
)

// Failures of scripts.
var (
	Lua = register("lua", 4000, ExitFailed)
	// Schema: no answer of the agent's matched the schema that the script gave.
	Schema = register("schema", 4001, ExitFailed)
)

// Failures of work on a session's files.
var (
	Git           = register("git", 4100, ExitFailed)
	Conflict      = register("conflict", 4101, ExitFailed)
	CommitRefused = register("commit_refused", 4102, ExitFailed)
	NoIdentity    = register("no_identity", 4103, ExitFailed)
	// StalePreview: the files changed between a preview and the yes that was given to it.
	StalePreview = register("stale_preview", 4104, ExitFailed)
	// Busy: the session is using the files.
	Busy        = register("busy", 4105, ExitFailed)
	IndexLocked = register("index_locked", 4106, ExitFailed)
	// CheckFailed: the check did not pass on what would have landed.
	CheckFailed = register("check_failed", 4107, ExitFailed)
)
