package sessions

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/sessions/grant"
)

// FormatVersion is the version of the log format. A log with a higher one is refused.
const FormatVersion = 1

// RecordType says which of a Record's fields is set.
type RecordType string

// The types of record. A reader skips those it does not know.
const (
	RecordHeader     RecordType = "header"     // Header; the first line
	RecordOpened     RecordType = "opened"     // Opened; an agent is ready, at the start and on each resume
	RecordSettings   RecordType = "settings"   // Settings; they changed, and a resume uses these
	RecordGovernance RecordType = "governance" // Governance; it changed, and a resume must restore it
	RecordGranted    RecordType = "granted"    // Granted; all that its sandbox has been granted, which a resume keeps
	RecordPrompt     RecordType = "prompt"     // Prompt; accepted into the queue
	RecordDropped    RecordType = "dropped"    // a queued prompt will never be sent
	RecordTurn       RecordType = "turn"       // a prompt left the queue
	RecordUpdate     RecordType = "update"     // Update
	RecordRequest    RecordType = "request"    // Request; a person is needed
	RecordDecision   RecordType = "decision"   // Decision
	RecordUnasked    RecordType = "unasked"    // Decision; the agent acted without asking
	RecordResult     RecordType = "result"     // Result, without its text; the turn is over
	RecordUsage      RecordType = "usage"      // Usage; cost or tokens, each counted once
	RecordNotice     RecordType = "notice"     // Text for the person
	RecordNoise      RecordType = "noise"      // Text from the agent that is not part of the protocol
	RecordEnd        RecordType = "end"        // End; the owner let go
)

// Record is one line of a session's log. Type is written first, so a reader can skip lines unparsed.
type Record struct {
	Type       RecordType  `json:"type"`
	Time       int64       `json:"t"` // Unix milliseconds
	Turn       int         `json:"turn,omitzero"`
	Header     *Header     `json:"header,omitzero"`
	Opened     *Opened     `json:"opened,omitzero"`
	Settings   *Settings   `json:"settings,omitzero"`
	Governance *Governance `json:"governance,omitzero"`
	Granted    grant.Set   `json:"granted,omitempty"`
	Prompt     *Prompt     `json:"prompt,omitzero"`
	Update     jsonx.Raw   `json:"update,omitzero"` // an ACP session update, as the agent sent it
	Request    *Request    `json:"request,omitzero"`
	Decision   *Decision   `json:"decision,omitzero"`
	Result     *Result     `json:"result,omitzero"`
	Usage      *Usage      `json:"usage,omitzero"`
	Text       string      `json:"text,omitzero"`
	End        *Summary    `json:"end,omitzero"`
}

// UpdateKind returns the kind of an update record, such as "agent_message_chunk".
func (r *Record) UpdateKind() string { return gjson.GetBytes(r.Update, "sessionUpdate").Str }

// ChunkText returns the text of a message or thought chunk.
func (r *Record) ChunkText() string { return gjson.GetBytes(r.Update, "content.text").Str }

// Header is what a session is. Resume rebuilds the launch from it, so it holds no environment.
type Header struct {
	Version  int         `json:"version"`
	ID       string      `json:"id"`
	Name     string      `json:"name"`
	Created  time.Time   `json:"created"`
	Agent    string      `json:"agent"`            // the id or profile that was asked for
	Entry    string      `json:"entry"`            // the catalog or custom id behind Agent
	Level    fleet.Level `json:"level,omitzero"`   // the integration level; at 3 the agent has no permission channel
	Account  string      `json:"account,omitzero"` // the profile, if Agent is one
	Project  string      `json:"project"`          // the main tree
	Tree     string      `json:"tree"`             // the root of the files it works on
	Dir      string      `json:"dir"`              // the agent's working directory, in Tree
	Worktree *Worktree   `json:"worktree,omitzero"`
	// Sandbox is what contains it, in every run. Empty is TierNone.
	Sandbox  Tier     `json:"sandbox,omitzero"`
	Settings Settings `json:"settings"`
	// MayWrite, if set, is the only file or folder of Tree that the session may write.
	MayWrite string `json:"may_write,omitzero"`
	// Parents are the sessions whose agents opened this one, by id, with their own parents.
	Parents []string `json:"parents,omitempty"`
}

// Settings are the choices that a session keeps across resumes.
type Settings struct {
	Model     string         `json:"model,omitzero"`
	Effort    string         `json:"effort,omitzero"`
	Provider  string         `json:"provider,omitzero"`
	Autonomy  autonomy.Level `json:"autonomy,omitzero"`
	NoProject bool           `json:"no_project,omitzero"`
	MaxCost   float64        `json:"max_cost,omitzero"`
	MaxTurns  int            `json:"max_turns,omitzero"`
	Timeout   float64        `json:"timeout,omitzero"` // seconds for each turn
}

// Governance is what restricts or frees a session, beside its settings and the files of its policy.
type Governance struct {
	Scripts []string `json:"scripts,omitempty"` // the Lua whose permission hooks judge its requests
	Budgets []string `json:"budgets,omitempty"` // the ids of the shared cost limits that it draws on
	Grants  []string `json:"grants,omitempty"`  // the rules of `allow --session`, as TOML
}

func (g Governance) equal(other Governance) bool {
	return slices.Equal(g.Scripts, other.Scripts) && slices.Equal(g.Budgets, other.Budgets) &&
		slices.Equal(g.Grants, other.Grants)
}

// Opened records a finished handshake, with which a run of the session begins.
type Opened struct {
	// Agent, Entry and Account are as in the header. Where they are missing, the header's hold.
	Agent        string `json:"agent,omitzero"`
	Entry        string `json:"entry,omitzero"`
	Account      string `json:"account,omitzero"`
	AgentSession string `json:"agent_session"` // the agent's own id for the conversation
	AgentVersion string `json:"agent_version,omitzero"`
	Resumed      bool   `json:"resumed,omitzero"`
	Model        string `json:"model,omitzero"`
	Effort       string `json:"effort,omitzero"`
}

// State is where a session is in its life.
type State string

// The states. The first four are those of a live session.
const (
	Starting     State = "starting"
	Running      State = "running"
	Waiting      State = "waiting"
	Idle         State = "idle"
	Closed       State = "closed"
	Failed       State = "failed"
	Interrupted  State = "interrupted"
	LeverRefused State = "lever_refused"
)

// Live reports whether a process owns the session.
func (s State) Live() bool { return s == Starting || s == Running || s == Waiting || s == Idle }

// Summary is a session as listings show it.
type Summary struct {
	Session    string       `json:"session"`
	Name       string       `json:"name"`
	Agent      string       `json:"agent"`
	State      State        `json:"state"`
	Account    string       `json:"account,omitzero"`
	Model      string       `json:"model,omitzero"`
	Effort     string       `json:"effort,omitzero"`
	Project    string       `json:"project"`
	Dir        string       `json:"dir"`
	Created    time.Time    `json:"created"`
	Sandbox    Tier         `json:"sandbox"`
	Ports      []Port       `json:"ports,omitempty"`
	Turns      int          `json:"turns"`
	Cost       *float64     `json:"cost_usd"`
	Queued     int          `json:"queued,omitzero"`
	Pending    []int        `json:"pending,omitempty"` // ids of the requests that wait for a person
	Cancelling bool         `json:"cancelling,omitzero"`
	Title      string       `json:"title,omitzero"` // of an agent's own session
	Error      *fault.Error `json:"error,omitzero"`
	// PendingFrom is a cursor from which the log holds all those requests.
	PendingFrom int64 `json:"-"`
}

// Summary describes the session as far as its header can.
func (h *Header) Summary(state State) Summary {
	return Summary{
		Session: h.ID, Name: h.Name, Agent: h.Agent, State: state, Account: h.Account,
		Project: h.Project, Dir: h.Dir, Sandbox: cmp.Or(h.Sandbox, TierNone), Created: h.Created,
	}
}

// Event is a record on its way to a watcher.
type Event struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	// Cursor is where its line ends in the log. Reading from there gives exactly the events after it.
	Cursor int64 `json:"cursor,omitzero"`
	Record
}

// Sink receives events in batches, which it must not keep. It may be slow: only its own feed waits.
type Sink func([]Event)
