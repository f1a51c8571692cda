package codex

import (
	"cmp"
	"context"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
)

// interruptAgain is how often an interrupt is repeated: one that arrives before the turn has begun is refused.
const interruptAgain = 300 * time.Millisecond

type turn struct {
	ctx       context.Context
	stop      context.CancelCauseFunc
	completed chan acp.Usage // receives once, after result is set
	result    gjson.Result

	// Only the read loop uses these.
	id       string
	usage    acp.Usage
	calls    map[string]*call // those that are open
	streamed map[string]bool  // the messages that have begun
	spoke    bool             // the last thing shown was a message
}

type turnParams struct {
	Thread   acp.SessionId `json:"threadId"`
	Input    []input       `json:"input"`
	Policy   string        `json:"approvalPolicy"`
	Reviewer string        `json:"approvalsReviewer"`
	Sandbox  sandboxPolicy `json:"sandboxPolicy"`
	Model    string        `json:"model"`
	Effort   string        `json:"effort,omitzero"`
	Summary  string        `json:"summary"`
}

type input struct {
	Type string `json:"type"`
	Text string `json:"text,omitzero"`
	URL  string `json:"url,omitzero"`
}

type turnAddress struct {
	Thread acp.SessionId `json:"threadId"`
	Turn   string        `json:"turnId,omitzero"`
}

func (c *conversation) Prompt(ctx context.Context, prompt []acp.ContentBlock) (answer acp.PromptResponse, err error) {
	parts, err := agentside.Parts(prompt)
	if err != nil {
		return answer, err
	}
	params := turnParams{
		Thread:   c.ID,
		Policy:   approvalPolicy,
		Reviewer: approvalsReviewer,
		Sandbox:  c.sandbox,
		Summary:  "auto",
	}
	for _, part := range parts {
		if part.Image == "" {
			params.Input = append(params.Input, input{Type: "text", Text: part.Text})
		} else {
			params.Input = append(params.Input, input{
				Type: "image",
				URL:  "data:" + part.MimeType + ";base64," + part.Image,
			})
		}
	}
	t := &turn{completed: make(chan acp.Usage, 1), calls: map[string]*call{}, streamed: map[string]bool{}}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	defer t.stop(nil)
	if err := c.begin(t, &params); err != nil {
		return answer, err
	}
	defer c.end(t)
	var started struct {
		Turn struct {
			ID string `json:"id"`
		} `json:"turn"`
	}
	// Even after a cancel the answer is needed, for the id to interrupt.
	if err := c.server.call(context.WithoutCancel(ctx), "turn/start", params, &started); err != nil {
		return answer, err
	}
	usage, err := c.await(t, started.Turn.ID)
	if err != nil {
		return answer, err
	}
	answer.Usage = &usage
	if t.ctx.Err() != nil {
		// An interrupt leaves the running command alone.
		return answer, cmp.Or(c.server.call(context.WithoutCancel(ctx), "thread/backgroundTerminals/clean",
			turnAddress{Thread: c.ID}, nil), context.Cause(t.ctx))
	}
	answer.StopReason, err = c.outcome(t.result)
	return answer, err
}

// begin makes t the current turn, and gives it the levers.
func (c *conversation) begin(t *turn, params *turnParams) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.breach != nil {
		return c.breach
	}
	c.turn = t
	params.Model = c.levers.Model
	if c.levers.Effort != providerDefault {
		params.Effort = c.levers.Effort
	}
	return nil
}

func (c *conversation) end(t *turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == t {
		c.turn = nil
	}
}

// turnOf returns the current turn, if thread is the conversation's.
func (c *conversation) turnOf(thread string) *turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil || thread != string(c.ID) {
		return nil
	}
	return c.turn
}

func (c *conversation) await(t *turn, id string) (acp.Usage, error) {
	cancelled := t.ctx.Done()
	var again <-chan time.Time
	for {
		select {
		case usage := <-t.completed:
			return usage, nil
		case <-c.server.peer.Ended():
			if len(t.completed) > 0 {
				return <-t.completed, nil
			}
			return acp.Usage{}, c.Crashed(c.server.process)
		case <-cancelled:
		case <-again:
		}
		// A failure needs no handling: the interrupt is repeated until the turn ends.
		go func() { _ = c.server.peer.Call(context.Background(), "turn/interrupt", turnAddress{c.ID, id}, nil) }()
		cancelled = nil
		again = time.After(interruptAgain)
	}
}

func (c *conversation) outcome(result gjson.Result) (acp.StopReason, error) {
	switch result.Get("status").Str {
	case "completed":
		return acp.StopReasonEndTurn, nil
	case "interrupted":
		return acp.StopReasonCancelled, nil
	}
	info := result.Get("error.codexErrorInfo")
	status := int(info.Get("*.httpStatusCode").Int())
	switch {
	case info.Str == "contextWindowExceeded":
		return acp.StopReasonMaxTokens, nil
	case info.Str == "unauthorized":
		status = 401
	case strings.HasSuffix(info.Str, "LimitExceeded"):
		status = 429
	}
	return "", c.ProviderError(status, cmp.Or(result.Get("error.message").Str, "the turn failed"))
}

// take turns a notification into updates. It runs in the read loop.
func (c *conversation) take(method string, raw jsonx.Raw) {
	params := gjson.ParseBytes(raw)
	if params.Get("item.type").Str == "commandExecution" { // a command may outlive its turn
		c.commands.Add(map[string]int32{"item/started": 1, "item/completed": -1}[method])
	}
	switch method {
	case "remoteControl/status/changed":
		c.breached(remoteControlBreach(params.Get("status").Str))
	case "mcpServer/startupStatus/updated":
		if params.Get("status").Str == "failed" {
			c.Notice("MCP server " + c.serverName(params.Get("name").Str) + " did not start: " +
				params.Get("error").Str)
		}
	case "thread/tokenUsage/updated":
		c.count(params)
	case "warning":
		c.Notice(params.Get("message").Str)
	default:
		if t := c.turnOf(params.Get("threadId").Str); t != nil {
			c.takeInTurn(t, method, params)
		}
	}
}

func (c *conversation) takeInTurn(t *turn, method string, params gjson.Result) {
	switch method {
	case "turn/started":
		t.id = params.Get("turn.id").Str
	case "item/agentMessage/delta":
		c.say(t, params.Get("itemId").Str, params.Get("delta").Str)
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		c.Think(params.Get("delta").Str)
	case "item/reasoning/summaryPartAdded":
		if params.Get("summaryIndex").Int() > 0 {
			c.Think("\n\n")
		}
	case "item/started":
		c.startItem(t, params.Get("item"))
	case "item/completed":
		c.completeItem(t, params.Get("item"))
	case "turn/plan/updated":
		var steps []acp.PlanEntry
		for _, step := range params.Get("plan").Array() {
			steps = append(steps, agentside.Step(step.Get("step").Str, step.Get("status").Str))
		}
		c.Plan(steps)
	case "thread/settings/updated":
		c.checkSettings(params.Get("threadSettings"))
	case "model/rerouted":
		c.Notice("the provider sent this turn to " + params.Get("toModel").Str + " instead of " +
			params.Get("fromModel").Str)
	case "error":
		if params.Get("willRetry").Bool() {
			c.Notice("codex: " +
				strings.TrimSpace(params.Get("error.message").Str+" "+params.Get("error.additionalDetails").Str))
		}
	case "turn/completed":
		c.leaveRunning(t)
		c.end(t)
		t.result = params.Get("turn")
		t.completed <- t.usage
	}
}

// say keeps one message apart from the one before it.
func (c *conversation) say(t *turn, id, text string) {
	if t.spoke && !t.streamed[id] {
		text = "\n\n" + text
	}
	t.spoke = true
	t.streamed[id] = true
	c.Say(text)
}

// count adds one request to the turn, if there is one. codex counts cached tokens as input, and repeats a report that
// has not changed.
func (c *conversation) count(params gjson.Result) {
	t := c.turnOf(params.Get("threadId").Str)
	report := params.Get("tokenUsage")
	last := report.Get("last")
	total := report.Get("total.totalTokens").Int()
	c.Usage(last.Get("totalTokens").Int(), report.Get("modelContextWindow").Int(), nil)
	repeated := total == c.counted
	c.counted = total
	if repeated || t == nil || t.id != params.Get("turnId").Str { // a resume restates the last turn's
		return
	}
	add := func(sum **int64, field string) int64 {
		n := last.Get(field).Int()
		*sum = new(n + *cmp.Or(*sum, new(int64)))
		return n
	}
	cached := add(&t.usage.CachedReadTokens, "cachedInputTokens") +
		add(&t.usage.CachedWriteTokens, "cacheWriteInputTokens")
	add(&t.usage.ThoughtTokens, "reasoningOutputTokens")
	t.usage.InputTokens += last.Get("inputTokens").Int() - cached
	t.usage.OutputTokens += last.Get("outputTokens").Int()
	t.usage.TotalTokens += last.Get("totalTokens").Int()
}
