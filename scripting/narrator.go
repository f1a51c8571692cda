package scripting

import (
	"slices"

	"meltemi/internal/jsonx"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
)

// eventNames are what m.on takes, beside "permission". "record" is every line of the log, as it is.
func eventNames() []string {
	return []string{
		"session_start", "session_end", "turn_start", "turn_end", "text", "thought", "tool_call",
		"decision", "usage", "record",
	}
}

// event is something that Lua code is told. With text set, that is its function's first argument.
type event struct {
	name   string
	text   *string
	source Source
	fields any
}

// Source is the fields that every event has.
type Source struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	Agent   string `json:"agent,omitzero"`
	Turn    int    `json:"turn,omitzero"`
}

// toolCall is the fields of a "tool_call" event.
type toolCall struct {
	ID     string       `json:"id"`
	Title  string       `json:"title"`
	Kind   dialect.Kind `json:"kind"`
	Status string       `json:"status"`
	Input  jsonx.Raw    `json:"input,omitzero"`
	Paths  []string     `json:"paths"`
}

// narrator turns one session's records into events.
type narrator struct {
	source Source
	spoken sessions.Spoken
	calls  []*dialect.ToolCall // those that have not ended
	ended  map[string]bool
}

// take appends the events that a record gives rise to, as far as they are wanted.
func (n *narrator) take(all []event, e *sessions.Event, wanted map[string]bool) []event {
	n.source.Session = e.Session
	n.source.Name = e.Name
	tell := func(name string, text *string, fields any) {
		if wanted[name] {
			all = append(all, event{name, text, n.source, fields})
		}
	}
	tell("record", nil, &e.Record)
	switch e.Type {
	case sessions.RecordOpened:
		tell("session_start", nil, e.Opened)
	case sessions.RecordTurn:
		n.source.Turn = e.Turn
		tell("turn_start", nil, nil)
	case sessions.RecordUpdate:
		kind := e.UpdateKind()
		if wanted["turn_end"] {
			n.spoken.Take(kind, &e.Record)
		}
		switch kind {
		case "agent_message_chunk", "agent_thought_chunk":
			if text := e.ChunkText(); text != "" && kind == "agent_message_chunk" {
				tell("text", &text, nil)
			} else if text != "" {
				tell("thought", &text, nil)
			}
		case "tool_call", "tool_call_update":
			if call := n.merge(e.Update); call != nil {
				tell("tool_call", nil, describeCall(call))
			}
		}
	case sessions.RecordDecision:
		tell("decision", nil, e.Decision)
	case sessions.RecordUsage:
		if e.Usage.Cost != nil || e.Usage.Tokens != nil {
			tell("usage", nil, sessions.Usage{Cost: e.Usage.Cost, Tokens: e.Usage.Tokens})
		}
	case sessions.RecordResult:
		for _, call := range n.calls {
			tell("tool_call", nil, describeCall(call))
		}
		result := *e.Result
		result.Text = n.spoken.String()
		tell("turn_end", nil, result)
		*n = narrator{source: Source{Agent: n.source.Agent}}
	case sessions.RecordEnd:
		tell("session_end", nil, e.End)
	}
	return all
}

// merge returns a tool call if this update is the one that ends it. Until then agents leave out its input.
func (n *narrator) merge(update jsonx.Raw) *dialect.ToolCall {
	var later dialect.ToolCall
	if jsonx.Unmarshal(update, &later) != nil || n.ended[later.ID] {
		return nil
	}
	i := slices.IndexFunc(n.calls, func(call *dialect.ToolCall) bool { return call.ID == later.ID })
	if i < 0 {
		i = len(n.calls)
		n.calls = append(n.calls, &dialect.ToolCall{})
	}
	call := n.calls[i]
	call.Merge(later)
	if !call.Finished() {
		return nil
	}
	if n.ended == nil {
		n.ended = map[string]bool{}
	}
	n.ended[call.ID] = true
	n.calls = slices.Delete(n.calls, i, i+1)
	return call
}

func describeCall(call *dialect.ToolCall) toolCall {
	described := toolCall{ID: call.ID, Title: call.Title, Kind: call.Kind, Status: call.Status, Input: call.RawInput}
	for _, location := range call.Locations {
		described.Paths = append(described.Paths, location.Path)
	}
	return described
}
