package claude

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
)

// verdict is the answer to can_use_tool.
type verdict struct {
	Behavior  string    `json:"behavior"`
	Input     jsonx.Raw `json:"updatedInput,omitzero"`
	Message   string    `json:"message,omitzero"`
	Interrupt bool      `json:"interrupt,omitzero"`
}

func allow(input []byte) verdict { return verdict{Behavior: "allow", Input: input} }
func deny(why string) verdict    { return verdict{Behavior: "deny", Message: why} }

// serve takes a request from claude. Outside a turn nobody is listening, so all is refused.
func (c *conversation) serve(r gjson.Result) func(context.Context) any {
	t := c.current()
	return func(ctx context.Context) any {
		if t == nil {
			return nil
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.ctx, cancel)()
		switch r.Get("subtype").Str {
		case "can_use_tool":
			v := c.decide(ctx, r)
			v.Interrupt = v.Behavior == "deny" && t.ctx.Err() != nil
			return v
		case "elicitation":
			return c.Relay(ctx, r.Get("mcp_server_name").Str, r.Get("message").Str,
				[]byte(r.Get("requested_schema").Raw))
		}
		return nil
	}
}

func (c *conversation) decide(ctx context.Context, r gjson.Result) verdict {
	name := r.Get("tool_name").Str
	input := r.Get("input")
	if name == "AskUserQuestion" {
		return c.ask(ctx, input)
	}
	if !c.Permit(ctx, describe(c.Session, r.Get("tool_use_id").Str, name, input)) {
		return deny("The user, or their permission policy, denied this.")
	}
	return allow([]byte(input.Raw))
}

// ask puts claude's questions to the person. The answers go back as part of the tool's input.
func (c *conversation) ask(ctx context.Context, input gjson.Result) verdict {
	var questions []agentside.Question
	for _, q := range input.Get("questions").Array() {
		question := agentside.Question{Text: q.Get("question").Str, Several: q.Get("multiSelect").Bool()}
		_ = jsonx.Unmarshal([]byte(q.Get("options").Raw), &question.Choices)
		questions = append(questions, question)
	}
	answers := c.Ask(ctx, questions)
	if answers == nil {
		return deny("Nobody answered. If you cannot go on without an answer, ask in your reply.")
	}
	answered := struct {
		Questions jsonx.Raw         `json:"questions"`
		Answers   map[string]string `json:"answers"`
	}{jsonx.Raw(input.Get("questions").Raw), map[string]string{}}
	for i, question := range questions {
		answered.Answers[question.Text] = strings.Join(answers[i], ", ")
	}
	encoded, _ := jsonx.Marshal(answered)
	return allow(encoded)
}
