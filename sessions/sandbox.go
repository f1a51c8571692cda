package sessions

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet"
	"meltemi/internal/fspath"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// Tier says what contains a session.
type Tier string

// The tiers.
const (
	TierMeltemi Tier = "meltemi" // namespaces around the agent and all that it starts
	TierNone    Tier = "none"    // the policy alone
)

// Sandboxed reports whether the session has Meltemi's sandbox, and so sees its tree at the project's own path.
func (h *Header) Sandboxed() bool { return h.Sandbox == TierMeltemi }

// Seen returns the path at which the agent sees one of its tree.
func (h *Header) Seen(path string) string {
	if !h.Sandboxed() {
		return path
	}
	return fspath.Rebase(path, h.Tree, h.Project)
}

// Port is one on which something listens in a session's sandbox.
type Port struct {
	Port int    `json:"port"`
	URL  string `json:"url"` // where the person reaches it
}

// Sandbox is what a session tells its sandbox, and asks of it.
type Sandbox interface {
	// Wanted lists what the agent needs in order to start, and has not been granted.
	Wanted() (things grant.Set, why string)
	// Change grants and revokes things at once, and returns all that the session has been granted.
	Change(add, revoke grant.Set) (grant.Set, error)
	// Prepare protects the tree's files. It runs once they are there, and before each turn.
	Prepare() error
	BeforePrompt()
	// News returns what the agent should be told with a prompt, if anything.
	News(isFirst bool) string
	// Allowed says that a tool call may run programs whose purpose is to connect elsewhere.
	Allowed(call string, reaching []string)
	Finished(call, output string)
	AfterTurn()
}

// Need is something that a yes to a request grants.
type Need struct {
	Thing grant.Thing `json:"thing"`
	// WayOut says how the session could then leave its sandbox, if it could.
	WayOut string `json:"way_out,omitzero"`
}

// Things lists what some needs are for.
func Things(needs []Need) (things grant.Set) {
	for _, need := range needs {
		things = append(things, need.Thing)
	}
	return things
}

func (s *Session) needsOf(things grant.Set) (needs []Need) {
	for _, thing := range things {
		needs = append(needs, Need{thing, s.config.Policy().Subject.Sandbox.WayOut(thing)})
	}
	return needs
}

// Grant widens and narrows the session's sandbox, which it must have. It returns once that is on the disk.
func (s *Session) Grant(add, revoke grant.Set) error {
	s.granting.Lock()
	defer s.granting.Unlock()
	if s.Ending() {
		return ErrEnding
	}
	granted, err := s.config.Sandbox.Change(add, revoke)
	if err != nil {
		return err
	}
	return cmp.Or(s.record(Record{Type: RecordGranted, Granted: granted}), s.save())
}

// equip gives an allowed request what it needs in order to work.
func (s *Session) equip(d *Decision, ruling *policy.Ruling) {
	if needs := ruling.Needs(); len(needs) > 0 {
		if err := s.Grant(needs, nil); err != nil {
			s.Notice("the request was allowed, but what it needs could not be granted: " + err.Error())
		} else {
			d.Granted = needs
		}
	}
	if reaching := ruling.Reaching(); len(reaching) > 0 {
		s.config.Sandbox.Allowed(d.Call.ID, reaching)
	}
}

// Who settles a connection that would otherwise be a question.
const (
	byAllowedCommand = "the allowed command"
	byEarlierAnswer  = "an earlier answer"
)

// Outbound is a connection that a command makes out of the sandbox.
type Outbound struct {
	Address string // HOST:PORT
	// Covered says that its command was allowed in order to connect. Only a rule or a hook can then stop it, or
	// have it ask. Nothing is granted, so no other command gains by it.
	Covered bool
	// Refused says that the person has said no to what it needs, and so is not asked again.
	Refused bool
}

// Connect decides on a connection, and logs the decision.
func (s *Session) Connect(ctx context.Context, c Outbound) (d Decision) {
	call := policy.Connection(c.Address)
	s.mu.Lock()
	reply := s.withinTurn(ctx, func(ctx context.Context) any {
		ruling := s.config.Policy().Decide(ctx, call)
		c.spareQuestion(&ruling)
		d = s.carryOut(ctx, &call, &ruling)
		d.Outcome = s.settle(d)
		return nil
	})
	s.mu.Unlock()
	_, _ = reply()
	return d
}

// spareQuestion settles a ruling that only lacks a grant, if the answer is known.
func (c Outbound) spareQuestion(ruling *policy.Ruling) {
	onlyLacksGrant := ruling.Verdict == policy.Ask && len(ruling.Needs()) > 0
	switch {
	case onlyLacksGrant && c.Covered:
		ruling.Opinion = policy.Opinion{Verdict: policy.Allow, Source: byAllowedCommand}
		for i := range ruling.Actions {
			ruling.Actions[i].Opinion = ruling.Opinion
			ruling.Actions[i].Needs = nil
		}
	case onlyLacksGrant && c.Refused:
		ruling.Opinion = policy.Opinion{Verdict: policy.Deny, Source: byEarlierAnswer}
	}
}

// Refuses lists the hosts and ports to which this decision is a person's no.
func (d *Decision) Refuses() grant.Set {
	isOfConnection := d.Call != nil && d.Call.Name == policy.ConnectTool
	if !isOfConnection || d.Outcome != Denied || d.By != ByPerson {
		return nil
	}
	ruling := policy.Ruling{Actions: d.Actions}
	return ruling.Needs()
}

// Refused lists those that the person refused before this launch, and has not granted since.
func (s *Session) Refused() grant.Set { return s.past.Refused }

// askForWanted asks, before the agent starts, for what it cannot work without. After a no it starts all the same.
func (s *Session) askForWanted() {
	things, why := s.config.Sandbox.Wanted()
	if len(things) == 0 {
		return
	}
	var uses []string
	for _, thing := range things {
		uses = append(uses, thing.Describe())
	}
	d := Decision{Title: strings.Join(uses, ", and to ")}
	s.awaitAttendant()
	request := Request{Title: d.Title, Reason: why, Source: policy.SourceSandbox, Needs: s.needsOf(things)}
	s.askPerson(s.ctx, &request, &d)
	if d.Outcome == Allowed {
		ruling := policy.Ruling{Actions: []policy.Action{{Needs: things}}}
		s.equip(&d, &ruling)
	}
	s.settle(d)
}

// awaitAttendant gives whoever has just opened the session a moment to start watching it.
func (s *Session) awaitAttendant() {
	const moment = 2 * time.Second
	passed := time.After(moment)
	for s.config.Asking.Wait == 0 {
		s.mu.Lock()
		attended := s.tray.attendants > 0
		changed := s.changed
		s.mu.Unlock()
		if attended {
			return
		}
		select {
		case <-changed:
		case <-passed:
			return
		}
	}
}

// SetPorts says which of the sandbox's are forwarded.
func (s *Session) SetPorts(ports []Port) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ports = ports
	if s.end == nil {
		s.announceLocked()
	}
}

// withSandbox readies the sandbox for a prompt, and adds to the prompt what the agent should know of it.
func (s *Session) withSandbox(prompt Prompt, blocks []acp.ContentBlock) ([]acp.ContentBlock, error) {
	sandbox := s.config.Sandbox
	if sandbox == nil {
		return blocks, nil
	}
	if err := cmp.Or(s.grantLinked(prompt, blocks), sandbox.Prepare()); err != nil {
		return nil, err
	}
	sandbox.BeforePrompt()
	// A slash command would take the news for its arguments, and a level 3 command is promised the prompt as it is.
	if strings.HasPrefix(prompt.Text, "/") || s.config.Header.Level == fleet.LevelHeadless {
		return blocks, nil
	}
	news := sandbox.News(!s.briefed)
	s.briefed = true
	if news == "" {
		return blocks, nil
	}
	return append(slices.Clip(blocks), acp.TextBlock("\n\n"+news)), nil
}

// grantLinked shows the agent the attached files that it is sent only the path of.
func (s *Session) grantLinked(prompt Prompt, blocks []acp.ContentBlock) error {
	view := s.config.Policy().Subject.Sandbox
	var needs grant.Set
	for _, path := range prompt.Files {
		isLink := func(block acp.ContentBlock) bool {
			return block.ResourceLink != nil && block.ResourceLink.Uri == fspath.URL(path)
		}
		if thing := view.NeedFor(fspath.Canonical(path), false); thing != "" && slices.ContainsFunc(blocks, isLink) {
			needs = needs.With(thing)
		}
	}
	if len(needs) == 0 {
		return nil
	}
	return s.Grant(needs, nil)
}
