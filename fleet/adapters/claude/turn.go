package claude

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

// interruptAgain is how often an interrupt is repeated: one that arrives before the turn has begun is lost.
const interruptAgain = 300 * time.Millisecond

type turn struct {
	ctx    context.Context
	result chan gjson.Result
}

type userMessage struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

type block struct {
	Type   string      `json:"type"`
	Text   string      `json:"text,omitzero"`
	Source imageSource `json:"source,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

func (c *conversation) current() *turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.turn
}

func (c *conversation) setTurn(t *turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = t
}

func (c *conversation) Prompt(ctx context.Context, prompt []acp.ContentBlock) (answer acp.PromptResponse, err error) {
	parts, err := agentside.Parts(prompt)
	if err != nil {
		return answer, err
	}
	message := &userMessage{Role: "user"}
	for _, part := range parts {
		if part.Image == "" {
			message.Content = append(message.Content, block{Type: "text", Text: part.Text})
		} else {
			message.Content = append(message.Content, block{
				Type:   "image",
				Source: imageSource{"base64", part.MimeType, part.Image},
			})
		}
	}
	if err := c.announceChanges(ctx); err != nil { // claude reloads its settings as they change
		return answer, err
	}
	t := &turn{ctx, make(chan gjson.Result, 1)}
	c.setTurn(t)
	defer c.setTurn(nil)
	c.cli.send(outgoing{Type: "user", Message: message})
	result, err := c.await(t)
	if err != nil {
		return answer, err
	}
	answer, err = c.outcome(result)
	if err == nil && strings.HasPrefix(parts[0].Text, "/") {
		err = c.announceChanges(ctx)
	}
	return answer, err
}

func (c *conversation) await(t *turn) (gjson.Result, error) {
	cancelled := t.ctx.Done()
	var again <-chan time.Time
	for {
		select {
		case result := <-t.result:
			return result, nil
		case <-c.cli.ended:
			if len(t.result) > 0 {
				return <-t.result, nil
			}
			return gjson.Result{}, c.Crashed(c.cli.process)
		case <-cancelled:
		case <-again:
		}
		c.cli.interrupt()
		cancelled = nil
		again = time.After(interruptAgain)
	}
}

// outcome reads a result. One that failed still has the subtype "success".
func (c *conversation) outcome(result gjson.Result) (acp.PromptResponse, error) {
	answer := acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: tokens(result.Get("usage"))}
	switch reason := result.Get("stop_reason").Str; {
	case reason == "refusal" || reason == "max_tokens":
		answer.StopReason = acp.StopReason(reason)
	case result.Get("subtype").Str == "error_max_turns":
		answer.StopReason = acp.StopReasonMaxTurnRequests
	case result.Get("is_error").Bool():
		said := cmp.Or(result.Get("result").Str, result.Get("errors.0").Str, result.Get("subtype").Str)
		if strings.Contains(said, "/login") {
			return answer, c.SignedOut(said)
		}
		return answer, c.ProviderError(int(result.Get("api_error_status").Int()), said)
	}
	return answer, nil
}

// take turns one of claude's messages into updates. It runs in the read loop.
func (c *conversation) take(message gjson.Result) {
	switch message.Get("type").Str {
	case "stream_event":
		if isOwn(message) {
			c.takeEvent(message.Get("event"))
		}
	case "assistant":
		c.takeAssistant(message)
	case "user":
		for _, result := range message.Get(`message.content.#(type=="tool_result")#`).Array() {
			c.takeToolResult(result, message.Get("tool_use_result"))
		}
	case "system":
		c.takeSystem(message)
	case "conversation_reset":
		c.Notice("claude has cleared its context; resuming this session later returns to the conversation before " +
			"the clear")
	case "result":
		c.meter.report(c.Session, message)
		if t := c.current(); t != nil && len(t.result) == 0 && message.Get("origin.kind").Str != "task-notification" {
			t.result <- message
		}
	}
}

// isOwn tells the agent's messages from its sub-agents', whose words are not the answer.
func isOwn(message gjson.Result) bool { return message.Get("parent_tool_use_id").Str == "" }

func (c *conversation) takeEvent(event gjson.Result) {
	switch event.Get("type").Str {
	case "message_start":
		c.streamed = event.Get("message.id").Str
		c.meter.observe(event.Get("message"))
	case "content_block_delta":
		c.Say(event.Get("delta.text").Str)
		c.Think(event.Get("delta.thinking").Str)
	}
}

// takeAssistant takes finished blocks. Their text has been streamed, unless it is a slash command's or streaming
// failed.
func (c *conversation) takeAssistant(message gjson.Result) {
	unsaid := isOwn(message) && message.Get("message.id").Str != c.streamed && message.Get("error").Str == ""
	for _, b := range message.Get("message.content").Array() {
		switch {
		case b.Get("type").Str == "tool_use":
			c.takeToolUse(b, isOwn(message))
		case unsaid:
			c.Think(b.Get("thinking").Str)
			c.Say(b.Get("text").Str)
		}
	}
}

func (c *conversation) takeSystem(message gjson.Result) {
	switch message.Get("subtype").Str {
	case "api_retry":
		c.Notice(fmt.Sprintf("the request to the model failed (%s); claude tries again, %d of %d",
			cmp.Or(message.Get("error_status").String(), "no answer"), message.Get("attempt").Int(),
			message.Get("max_retries").Int()))
	case "compact_boundary":
		c.Notice("claude has compacted its context")
	}
}
