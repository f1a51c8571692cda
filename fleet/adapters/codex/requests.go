package codex

import (
	"context"
	"crypto/rand"
	"strings"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
)

// decision answers an approval. It is never acceptForSession, which would hide repeats from the client.
type decision struct {
	Decision string `json:"decision"`
}

// serve takes a request from codex, in the read loop. An error refuses it, and outside a turn all is refused.
func (c *conversation) serve(_ context.Context, method string, raw jsonx.Raw) rpc.Reply {
	params := gjson.ParseBytes(raw)
	t := c.turnOf(params.Get("threadId").Str)
	if t == nil {
		return rpc.Fail(&rpc.Error{Code: rpc.CodeInvalidRequest, Message: "no turn is running"})
	}
	switch method {
	case "item/commandExecution/requestApproval":
		return c.approveCommand(t, params)
	case "item/fileChange/requestApproval":
		patch := t.ask(params.Get("itemId").Str)
		return func() (any, error) { return t.decide(patch != nil && c.Permit(t.ctx, patch.Tool)), nil }
	case "item/permissions/requestApproval": // would widen the sandbox for later commands
		return func() (any, error) { return jsonx.Raw(`{"permissions":{},"scope":"turn"}`), nil }
	case "item/tool/requestUserInput":
		return func() (any, error) { return c.ask(t.ctx, params.Get("questions").Array()), nil }
	case "mcpServer/elicitation/request":
		return c.elicit(t, params)
	}
	return rpc.Fail(rpc.NoMethod(method))
}

// ask returns the open call with that id, if there is one, and notes that it asked.
func (t *turn) ask(id string) *call {
	open := t.calls[id]
	if open != nil {
		open.asked = true
	}
	return open
}

func (t *turn) decide(allowed bool) decision {
	switch {
	case t.ctx.Err() != nil:
		return decision{"cancel"}
	case allowed:
		return decision{"accept"}
	}
	return decision{"decline"}
}

func (c *conversation) approveCommand(t *turn, params gjson.Result) rpc.Reply {
	id := params.Get("itemId").Str
	tool := commandTool(id, params)
	// What is asked beside a command is a call of its own: a rule for the command must not decide it.
	network := params.Get("networkApprovalContext")
	switch kind := params.Get("kind").Str; {
	case network.IsObject():
		address := network.Get("protocol").Str + "://" + network.Get("host").Str
		encoded, _ := jsonx.Marshal(map[string]string{"url": address})
		tool = agentside.Tool{
			ID:    rand.Text(),
			Name:  "network_access",
			Title: "Connect to " + address,
			Kind:  acp.ToolKindFetch,
			Input: encoded,
		}
	case kind != "command" && kind != "":
		encoded, _ := jsonx.Marshal(map[string]string{"input": params.Get("command").Str})
		tool = agentside.Tool{
			ID:    rand.Text(),
			Name:  kind,
			Title: "Input to a running command: " + params.Get("command").Str,
			Input: encoded,
		}
	}
	open := t.ask(tool.ID)
	return func() (any, error) {
		if tool.Kind == acp.ToolKindExecute {
			if why := c.forbidden(t.ctx, tool.Title); why != "" {
				c.Notice(why)
				return t.decide(false), nil
			}
		}
		return t.decide(c.permit(t, tool, open != nil)), nil
	}
}

// permit asks for tool, and ends its call at once if no item of codex's will.
func (c *conversation) permit(t *turn, tool agentside.Tool, hasItem bool) bool {
	allowed := c.Permit(t.ctx, tool)
	if !hasItem {
		c.Finish(tool.ID, allowed, "")
	}
	return allowed
}

// elicit serves the approval of an MCP tool, or an MCP server's own form.
func (c *conversation) elicit(t *turn, params gjson.Result) rpc.Reply {
	server := params.Get("serverName").Str
	meta := params.Get("_meta")
	if meta.Get("codex_approval_kind").Str != "mcp_tool_call" {
		return func() (any, error) {
			return c.Relay(t.ctx, c.serverName(server), params.Get("message").Str,
				[]byte(params.Get("requestedSchema").Raw)), nil
		}
	}
	name := meta.Get("tool_name").Str
	if name == "" { // older versions give it only in the question
		_, quoted, _ := strings.Cut(params.Get("message").Str, ` to run tool "`)
		name = strings.TrimSuffix(quoted, `"?`)
	}
	tool := c.mcpTool(rand.Text(), server, name, meta.Get("tool_params"))
	item := t.awaiting(tool)
	if item != nil {
		tool = t.ask(item.ID).Tool
	}
	return func() (any, error) {
		if c.permit(t, tool, item != nil) {
			return agentside.Elicitation{Action: "accept", Content: []byte("{}")}, nil
		}
		return agentside.Elicitation{Action: "decline"}, nil
	}
}

// awaiting finds the item that an MCP approval is for, since the approval does not name it.
func (t *turn) awaiting(tool agentside.Tool) *call {
	for _, open := range t.calls {
		if open.Name == tool.Name && !open.asked && string(open.Input) == string(tool.Input) {
			return open
		}
	}
	return nil
}

type userInput struct {
	Answers map[string]userAnswer `json:"answers"`
}

type userAnswer struct {
	Answers []string `json:"answers"`
}

// ask puts codex's questions to the person. A secret is never asked for, because answers are logged.
func (c *conversation) ask(ctx context.Context, asked []gjson.Result) userInput {
	reply := userInput{map[string]userAnswer{}}
	var questions []agentside.Question
	for _, q := range asked {
		if q.Get("isSecret").Bool() {
			return reply
		}
		question := agentside.Question{Text: q.Get("question").Str}
		_ = jsonx.Unmarshal([]byte(q.Get("options").Raw), &question.Choices)
		questions = append(questions, question)
	}
	for i, chosen := range c.Ask(ctx, questions) {
		reply.Answers[asked[i].Get("id").Str] = userAnswer{chosen}
	}
	return reply
}
