package agentside

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/userfile"
)

// Tool is a tool call, with all that a client needs to judge it.
type Tool struct {
	ID      string
	Name    string // the tool's own
	Title   string
	Kind    acp.ToolKind
	Input   []byte   // JSON; it has "command" for a command and "url" for a fetch
	Paths   []string // every file it touches; absolute, or relative to the session's directory
	Content []acp.ToolCallContent
}

// Abs resolves path as the system will, leaving any ".." for the client to see.
func (s *Session) Abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return s.Dir + string(filepath.Separator) + path
}

// Shown is path as a title gives it: relative, if it is under the session's directory.
func (s *Session) Shown(path string) string {
	return strings.TrimPrefix(path, s.Dir+string(filepath.Separator))
}

func (s *Session) describe(t Tool) *acp.SessionUpdateToolCall {
	call := &acp.SessionUpdateToolCall{
		ToolCallId: acp.ToolCallId(t.ID),
		Name:       &t.Name,
		Title:      cmp.Or(t.Title, t.Name),
		Kind:       cmp.Or(t.Kind, acp.ToolKindOther),
		Status:     acp.ToolCallStatusPending,
		Content:    t.Content,
	}
	if len(t.Input) > 0 {
		call.RawInput = json.RawMessage(t.Input)
	}
	for _, path := range t.Paths {
		call.Locations = append(call.Locations, acp.ToolCallLocation{Path: s.Abs(path)})
	}
	return call
}

// Show announces a call, unless it has been announced and is still open.
func (s *Session) Show(t Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, open := s.running[t.ID]; open {
		return
	}
	if s.running == nil {
		s.running = map[string]acp.ToolKind{}
	}
	call := s.describe(t)
	s.running[t.ID] = call.Kind
	s.sendLocked(acp.SessionUpdate{ToolCall: call})
}

// KindOf returns the kind of a call that is open, or else nothing.
func (s *Session) KindOf(id string) acp.ToolKind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[id]
}

// Permit shows a call and asks the client whether it may run. Anything but a clear yes is a no.
func (s *Session) Permit(ctx context.Context, t Tool) bool {
	if ctx.Err() != nil {
		return false
	}
	s.Show(t)
	call := s.describe(t)
	request := acp.ToolCallUpdate{
		ToolCallId: call.ToolCallId,
		Name:       acp.PatchSet(t.Name),
		Title:      acp.PatchSet(call.Title),
		Kind:       acp.PatchSet(call.Kind),
	}
	if call.RawInput != nil {
		request.RawInput = acp.PatchSet(call.RawInput)
	}
	if call.Locations != nil {
		request.Locations = acp.PatchSet(call.Locations)
	}
	if call.Content != nil {
		request.Content = acp.PatchSet(call.Content)
	}
	answer, err := s.conn.RequestPermission(ctx, acp.RequestPermissionRequest{
		SessionId: s.ID, ToolCall: request,
		Options: []acp.PermissionOption{
			{OptionId: "allow", Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce},
			{OptionId: "reject", Name: "Reject", Kind: acp.PermissionOptionKindRejectOnce},
		},
	})
	allowed := err == nil && ctx.Err() == nil && answer.Outcome.Selected != nil &&
		answer.Outcome.Selected.OptionId == "allow"
	if allowed {
		s.Send(acp.UpdateToolCall(call.ToolCallId, acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
	}
	return allowed
}

// Finish ends a call that is open. Output, if there is any, replaces the call's content.
func (s *Session) Finish(id string, succeeded bool, output string) {
	status := acp.ToolCallStatusFailed
	if succeeded {
		status = acp.ToolCallStatusCompleted
	}
	s.end(id, output, acp.WithUpdateStatus(status))
}

// NeverRanKey is set in an update's _meta when a failed call was stopped before it did anything.
// Without it, a client must take a failed command that never asked for one that ran.
const NeverRanKey = "neverRan"

// NeverRan ends a call that was stopped before it did anything.
func (s *Session) NeverRan(id, why string) {
	s.end(id, why, acp.WithUpdateStatus(acp.ToolCallStatusFailed), func(update *acp.SessionToolCallUpdate) {
		update.Meta = acp.PatchSet(acp.Meta{NeverRanKey: json.RawMessage("true")})
	})
}

func (s *Session) end(id, output string, result ...acp.ToolCallUpdateOpt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, open := s.running[id]; !open {
		return
	}
	delete(s.running, id)
	if output != "" {
		result = append(result, acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(output))}))
	}
	s.sendLocked(acp.UpdateToolCall(acp.ToolCallId(id), result...))
}

// failUnfinished ends the calls that a turn left open.
func (s *Session) failUnfinished() {
	s.mu.Lock()
	open := slices.Sorted(maps.Keys(s.running))
	s.mu.Unlock()
	for _, id := range open {
		s.Finish(id, false, "")
	}
}

// Overwrite is the diff of a call that gives path this text, whether or not it exists.
func Overwrite(path, text string) acp.ToolCallContent {
	if old, err := userfile.Read(path); err == nil {
		return acp.ToolDiffContent(path, text, old)
	}
	return acp.ToolDiffContent(path, text)
}
