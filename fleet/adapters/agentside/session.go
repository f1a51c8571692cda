package agentside

import (
	"context"
	"sync"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"
)

// Session is what a conversation knows of its client, and its way to speak to it. Its methods are
// safe for concurrent use.
type Session struct {
	CLI
	ID      acp.SessionId
	Resumed bool
	Dir     string
	MCP     []acp.McpServer

	conn   *acp.AgentSideConnection
	client acp.ClientCapabilities
	closed atomic.Bool

	mu       sync.Mutex
	released bool
	held     []acp.SessionUpdate
	running  map[string]acp.ToolKind // tool calls that have been shown and have not finished
}

// Send sends an update. Those sent while the session opens are held until the client can take them.
func (s *Session) Send(update acp.SessionUpdate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendLocked(update)
}

func (s *Session) sendLocked(update acp.SessionUpdate) {
	if !s.released {
		s.held = append(s.held, update)
		return
	}
	// This fails only when the client has gone, which ends the adapter.
	_ = s.conn.SessionUpdate(context.Background(), acp.SessionNotification{SessionId: s.ID, Update: update})
}

func (s *Session) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.released = true
	for _, update := range s.held {
		s.sendLocked(update)
	}
	s.held = nil
}

// Say streams a piece of the agent's answer.
func (s *Session) Say(text string) {
	if text != "" {
		s.Send(acp.UpdateAgentMessageText(text))
	}
}

// Think streams a piece of its reasoning.
func (s *Session) Think(text string) {
	if text != "" {
		s.Send(acp.UpdateAgentThoughtText(text))
	}
}

func (s *Session) showsNotices() bool {
	return s.client.Session != nil && s.client.Session.Notices != nil
}

// Notice tells the person something that is not the agent's own speech.
func (s *Session) Notice(text string) {
	if !s.showsNotices() {
		s.Think(text + "\n")
		return
	}
	s.Send(acp.SessionUpdate{Notice: &acp.SessionUpdateNotice{Severity: acp.NoticeSeverityWarning, Title: text}})
}

// Usage reports how full the context is, and the conversation's running cost in dollars if that is known.
func (s *Session) Usage(used, size int64, cost *float64) {
	update := &acp.SessionUsageUpdate{Used: used, Size: size}
	if cost != nil {
		update.Cost = &acp.Cost{Amount: *cost, Currency: "USD"}
	}
	s.Send(acp.SessionUpdate{UsageUpdate: update})
}

// Step is an entry of a plan. Its status is pending, completed, or any spelling of in progress.
func Step(text, status string) acp.PlanEntry {
	entry := acp.PlanEntry{Content: text, Priority: acp.PlanEntryPriorityMedium, Status: acp.PlanEntryStatus(status)}
	if entry.Status != acp.PlanEntryStatusPending && entry.Status != acp.PlanEntryStatusCompleted {
		entry.Status = acp.PlanEntryStatusInProgress
	}
	return entry
}

// Plan replaces the plan that the client shows.
func (s *Session) Plan(steps []acp.PlanEntry) {
	s.Send(acp.UpdatePlan(append([]acp.PlanEntry{}, steps...)...))
}
