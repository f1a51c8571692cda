package sessions

import (
	"context"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
)

// maxNoise is how much of a line outside the protocol is logged.
const maxNoise = 64 << 10

// Command is a slash command that the agent offers.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Commands lists the agent's slash commands.
func (s *Session) Commands() []Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commands
}

// handler takes what the agent sends. It runs in the peer's read loop, so the log keeps the agent's order.
func (s *Session) handler() rpc.Handler {
	noise := func(parts ...string) {
		text := strings.Join(parts, " ")
		_ = s.record(Record{Type: RecordNoise, Text: text[:min(len(text), maxNoise)]})
	}
	var now int64 // one clock reading serves a whole batch
	return rpc.Handler{
		Notify: func(method string, params jsonx.Raw) {
			update := gjson.GetBytes(params, "update")
			if method != acp.ClientMethodSessionUpdate || !update.IsObject() {
				noise(method, string(params))
				return
			}
			if now == 0 {
				now = time.Now().UnixMilli()
			}
			s.takeUpdate(now, params[update.Index:update.Index+len(update.Raw)])
		},
		Request: func(ctx context.Context, method string, params jsonx.Raw) rpc.Reply {
			switch method {
			case acp.ClientMethodSessionRequestPermission:
				return s.takePermission(ctx, params)
			case acp.ClientMethodElicitationCreate:
				return s.takeQuestion(ctx, params)
			}
			noise(method, string(params))
			return rpc.Fail(rpc.NoMethod(method))
		},
		Noise: func(line []byte) { noise(string(line)) },
		Drained: func() {
			now = 0
			_ = s.record()
		},
	}
}

func (s *Session) takeUpdate(now int64, update jsonx.Raw) {
	r := Record{Update: update}
	kind := r.UpdateKind()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.prompted && s.earlierConversation() != "" && isConversation(kind) {
		return // the agent is replaying what the log already has
	}
	s.log.buffer(now, update)
	if s.current != nil && s.current.text.take(kind, &r) {
		return
	}
	switch kind {
	case "tool_call", "tool_call_update":
		s.takeToolCall(update)
	case "usage_update", "agent_message_chunk":
		s.count(s.meter.observe(update, s.prompted))
	case "config_option_update", "current_mode_update":
		s.options.announce(update)
		s.announceLocked()
	case "available_commands_update":
		var offer struct {
			Commands []Command `json:"availableCommands"`
		}
		if jsonx.Unmarshal(update, &offer) == nil {
			s.commands = offer.Commands
		}
	}
}

func isConversation(kind string) bool {
	return strings.HasSuffix(kind, "_chunk") || strings.HasPrefix(kind, "tool_call") || strings.HasPrefix(kind, "plan")
}
