package pi

import (
	"context"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
)

// abortGrace is how long Pi has to stop a cancelled turn before it is ended. It cannot abort a compaction.
const abortGrace = 2 * time.Second

// turn is one prompt. The conversation's lock guards it.
type turn struct {
	ctx   context.Context
	busy  bool
	lull  chan struct{} // signalled when busy becomes false
	usage acp.Usage
	calls map[string]*toolCall

	stopReason, failure string // of the last reply
	ungated             string // a tool that ran although it was never allowed
}

// Prompt implements agentside.Conversation.
func (c *conversation) Prompt(ctx context.Context, prompt []acp.ContentBlock) (acp.PromptResponse, error) {
	request, err := promptCommand(prompt)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	pi, err := c.ready(ctx)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	t := &turn{ctx: ctx, lull: make(chan struct{}, 1), calls: map[string]*toolCall{}}
	c.mu.Lock()
	c.turn = t
	c.mu.Unlock()
	_, err = pi.call(ctx, request)
	accepted := err == nil
	if accepted {
		err = c.untilIdle(ctx, pi, t)
	}
	if ctx.Err() != nil && (!accepted || !c.abort(context.WithoutCancel(ctx), pi, t)) {
		pi.stop() // a prompt that it has not yet accepted would start after the abort
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = nil
	answer := acp.PromptResponse{StopReason: acp.StopReasonEndTurn}
	if t.usage.TotalTokens > 0 {
		answer.Usage = &t.usage
	}
	switch {
	case t.ungated != "":
		err = fault.Agent.Errorf("Pi ran its tool %s without asking, so it was stopped", t.ungated).
			Try("check what it did; then remove the extension that runs it, or update meltemi")
	case err != nil:
	case t.stopReason == "error":
		err = pi.explain(t.failure)
	case t.stopReason == "length":
		answer.StopReason = acp.StopReasonMaxTokens
	case t.stopReason == "aborted":
		answer.StopReason = acp.StopReasonCancelled
	}
	return answer, err
}

func promptCommand(prompt []acp.ContentBlock) (command, error) {
	parts, err := agentside.Parts(prompt)
	request := command{Type: "prompt"}
	var texts []string
	for _, part := range parts {
		if part.Image != "" {
			request.Images = append(request.Images, image{"image", part.Image, part.MimeType})
		} else {
			texts = append(texts, part.Text)
		}
	}
	request.Message = strings.Join(texts, "\n\n")
	return request, err
}

// ready returns a Pi that runs with the levers as they are now, and with its gate.
func (c *conversation) ready(ctx context.Context) (*process, error) {
	c.mu.Lock()
	pi := c.pi
	restart := c.changed || c.pi.hasEnded()
	modelName := c.model.fullName()
	effort := c.effort
	c.changed = false
	c.mu.Unlock()
	if !restart {
		_, err := c.checkGate(ctx, pi) // an extension's command can reload them all
		return pi, err
	}
	pi.stop()
	if err := c.start(ctx, modelName, effort); err != nil {
		return nil, err
	}
	return c.pi, nil
}

// untilIdle waits for the end of the turn, which no one event marks: a retry or a compaction may
// follow agent_end, and an extension's command starts no agent at all. Pi announces what follows
// before it reads another command, so a lull that outlasts a question is the end.
func (c *conversation) untilIdle(ctx context.Context, pi *process, t *turn) error {
	for {
		state, err := pi.call(ctx, command{Type: "get_state"})
		c.mu.Lock()
		busy := t.busy
		c.mu.Unlock()
		if err != nil || (!busy && !state.Get("isStreaming").Bool()) {
			return err
		}
		select {
		case <-t.lull:
		case <-pi.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// abort reports whether Pi stopped the turn in time.
func (c *conversation) abort(ctx context.Context, pi *process, t *turn) bool {
	ctx, cancel := context.WithTimeout(ctx, abortGrace)
	defer cancel()
	_, err := pi.call(ctx, command{Type: "abort"})
	return err == nil && c.untilIdle(ctx, pi, t) == nil
}

// take handles one of Pi's events.
func (c *conversation) take(pi *process, event gjson.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.turn
	switch kind := event.Get("type").Str; {
	case kind == "extension_ui_request":
		c.takeDialogue(pi, t, event)
	case kind == "extension_error":
		c.Notice("the extension " + event.Get("extensionPath").Str + " failed: " + event.Get("error").Str)
	case t != nil:
		c.takeTurnEvent(pi, t, kind, event)
	}
}

func (c *conversation) takeTurnEvent(pi *process, t *turn, kind string, event gjson.Result) {
	switch kind {
	case "message_update":
		switch update := event.Get("assistantMessageEvent"); update.Get("type").Str {
		case "text_delta":
			c.Say(update.Get("delta").Str)
		case "thinking_delta":
			c.Think(update.Get("delta").Str)
		}
	case "message_end":
		if reply := event.Get("message"); reply.Get("role").Str == "assistant" {
			t.stopReason = reply.Get("stopReason").Str
			t.failure = reply.Get("errorMessage").Str
			c.count(t, reply.Get("usage"))
		}
	case "tool_execution_start":
		call := readCall(event)
		t.calls[call.id] = call
	case "tool_execution_end":
		c.finishCall(pi, t, event)
	case "agent_start":
		t.busy = true
	case "auto_retry_start":
		t.busy = true
		c.Notice("Pi will try again: " + event.Get("errorMessage").Str)
	case "compaction_start":
		t.busy = true
		c.Notice("Pi is compacting the conversation")
	case "agent_end", "auto_retry_end", "compaction_end":
		if !event.Get("willRetry").Bool() && !event.Get("success").Bool() { // a retry that succeeded goes on
			t.busy = false
			select {
			case t.lull <- struct{}{}:
			default:
			}
		}
	}
}

// count adds one model call to the turn's tokens and to the running cost.
func (c *conversation) count(t *turn, usage gjson.Result) {
	total := usage.Get("totalTokens").Int()
	if total == 0 {
		return
	}
	if t.usage.CachedReadTokens == nil {
		t.usage.CachedReadTokens = new(int64)
		t.usage.CachedWriteTokens = new(int64)
	}
	t.usage.InputTokens += usage.Get("input").Int()
	t.usage.OutputTokens += usage.Get("output").Int()
	*t.usage.CachedReadTokens += usage.Get("cacheRead").Int()
	*t.usage.CachedWriteTokens += usage.Get("cacheWrite").Int()
	t.usage.TotalTokens += total
	var running *float64
	if cost := usage.Get("cost.total").Num; cost > 0 {
		c.spent += cost
		running = new(c.spent)
	}
	c.Usage(total, c.model.window, running)
}
