package sessions

import (
	"cmp"
	"context"
	"fmt"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// open starts the agent and brings it to the point where a prompt may be sent.
func (s *Session) open() error {
	for _, note := range s.config.Launch.Notes {
		s.Notice(note)
	}
	err := s.handshake()
	if err == nil || s.ctx.Err() != nil {
		return cmp.Or(context.Cause(s.ctx), err)
	}
	refusal := fault.From(err)
	refusal.Exit = fault.ExitRefused // whatever went wrong, no prompt was sent
	return refusal
}

func (s *Session) handshake() (err error) {
	if s.config.Sandbox != nil {
		s.askForWanted()
	}
	s.agent, err = Connect(s.config.Header.Agent, s.config.Launch, s.config.Start, s.handler())
	if err != nil {
		return err
	}
	if err := s.inTime(acp.AgentMethodInitialize, s.agent.Initialize); err != nil {
		return err
	}
	transports := s.agent.Introduction.Capabilities.McpCapabilities
	if err := checkMCP(s.config.Header.Agent, s.config.Launch.MCP, transports); err != nil {
		return err
	}
	if err := s.config.Workspace.Ready(s.ctx); err != nil {
		return err
	}
	s.passOnNotices()
	if s.config.Sandbox != nil {
		if err := s.config.Sandbox.Prepare(); err != nil {
			return err
		}
	}
	earlier := s.earlierConversation()
	if err := s.converse(acp.SessionId(earlier)); err != nil {
		return err
	}
	if err := s.applyLevers(); err != nil {
		return err
	}
	s.mu.Lock()
	records := []Record{{Type: RecordOpened, Opened: &Opened{
		Agent: s.config.Header.Agent, Entry: s.config.Header.Entry, Account: s.config.Header.Account,
		AgentSession: string(s.remoteID), AgentVersion: s.agent.Introduction.Info.Version, Resumed: earlier != "",
		Model: s.options.model(), Effort: s.options.effort(),
	}}}
	s.mu.Unlock()
	for _, unsent := range s.past.Unsent {
		records = append(records,
			Record{Type: RecordDropped, Turn: unsent.Turn},
			Record{
				Type: RecordNotice,
				Text: fmt.Sprintf("prompt %d was queued before the session ended, and is not sent now: %s",
					unsent.Turn, unsent.Text),
			})
	}
	return s.record(records...)
}

// earlierConversation returns the agent's id of the conversation to take up, if there is one.
// Agents keep none that never had a turn.
func (s *Session) earlierConversation() string {
	if s.past.Turns > 0 || s.past.Opened.Resumed {
		return s.past.Opened.AgentSession
	}
	return s.config.Adopt
}

// converse opens a new conversation, or takes up the earlier one.
func (s *Session) converse(earlier acp.SessionId) error {
	header := &s.config.Header
	can := s.agent.Introduction.Capabilities
	method := acp.AgentMethodSessionNew
	switch {
	case earlier == "":
	case can.SessionCapabilities.Resume != nil:
		method = acp.AgentMethodSessionResume
	case can.LoadSession:
		method = acp.AgentMethodSessionLoad
	default:
		return fault.NotResumable.
			Errorf("%s cannot resume conversations, so %s cannot go on", header.Agent, header.Name).
			Try("%s", startAfresh(header))
	}
	request := struct {
		SessionID acp.SessionId   `json:"sessionId,omitzero"`
		Cwd       string          `json:"cwd"`
		MCP       []acp.McpServer `json:"mcpServers"`
	}{earlier, header.Seen(header.Dir), s.config.Launch.MCP}
	var answer jsonx.Raw
	err := s.inTime(method, func(ctx context.Context) error { return s.agent.Call(ctx, method, request, &answer) })
	if earlier != "" && fault.Agent.Is(err) {
		return fault.NotResumable.Errorf("%s cannot be resumed, because the agent no longer has its conversation: %w",
			header.Name, err).
			Try("%s", startAfresh(header))
	}
	if err != nil {
		return err
	}
	var opened struct {
		SessionID acp.SessionId `json:"sessionId"`
	}
	_ = jsonx.Unmarshal(answer, &opened)
	if earlier == "" && opened.SessionID == "" {
		return fault.Agent.Errorf("%s answered %s without a session id", header.Agent, method).
			Try("check that its command starts an ACP agent")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remoteID = cmp.Or(earlier, opened.SessionID)
	s.options.announce(answer)
	return nil
}

func startAfresh(h *Header) string {
	return fmt.Sprintf("open a new session; `meltemi export %s` prints this one, to hand over", h.Name)
}

// inTime runs one step of the handshake under its time limit.
func (s *Session) inTime(method string, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(s.ctx, s.config.HandshakeWait)
	defer cancel()
	err := step(ctx)
	if err == nil || ctx.Err() == nil || s.ctx.Err() != nil {
		return err
	}
	said := s.agent.redact(s.agent.process.Stderr())
	if said != "" {
		said = "; the end of its standard error:\n" + said
	}
	return fault.Refused.Errorf("%s did not answer %s within %s%s",
		s.config.Header.Agent, method, s.config.HandshakeWait, said).
		Try("check that its command starts an ACP agent; for a slow one, raise handshake-wait under [sessions]")
}
