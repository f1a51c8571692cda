package pi

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

// largestShown is the size of the largest file whose old text is sent with a request to overwrite it.
const largestShown = 1 << 20

type toolCall struct {
	id, name string
	args     gjson.Result
	path     string // as the gate resolved it; the gate gives one for every call
}

// readCall reads a call from Pi's event or from the gate's question, which have one shape.
func readCall(from gjson.Result) *toolCall {
	return &toolCall{
		id:   from.Get("toolCallId").Str,
		name: from.Get("toolName").Str,
		args: from.Get("args"),
		path: from.Get("path").Str,
	}
}

var toolKinds = map[string]acp.ToolKind{
	"bash": acp.ToolKindExecute, "write": acp.ToolKindEdit, "edit": acp.ToolKindEdit,
	"read": acp.ToolKindRead, "ls": acp.ToolKindRead, "grep": acp.ToolKindSearch, "find": acp.ToolKindSearch,
}

func (c *conversation) describe(call *toolCall) agentside.Tool {
	tool := agentside.Tool{ID: call.id, Name: call.name, Kind: toolKinds[call.name]}
	if call.args.IsObject() {
		tool.Input = []byte(call.args.Raw)
	}
	switch {
	case call.name == "bash":
		tool.Title = call.args.Get("command").Str
	case tool.Kind != "" && call.path != "":
		tool.Paths = []string{call.path}
		tool.Title = strings.Join(strings.Fields(call.name+" "+call.args.Get("pattern").Str+" "+
			call.args.Get("path").Str), " ")
		tool.Content = c.diffs(call)
	}
	return tool
}

func (c *conversation) diffs(call *toolCall) (diffs []acp.ToolCallContent) {
	switch call.name {
	case "write":
		return []acp.ToolCallContent{
			acp.ToolDiffContent(call.path, call.args.Get("content").Str, c.oldText(call.path)...),
		}
	case "edit":
		for _, edit := range call.args.Get("edits").Array() {
			diffs = append(diffs, acp.ToolDiffContent(call.path, edit.Get("newText").Str, edit.Get("oldText").Str))
		}
	}
	return diffs
}

// oldText is what a write would replace. Nobody has allowed a read yet, so it never leaves the session's directory.
func (c *conversation) oldText(path string) []string {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	if root, err := os.OpenRoot(c.Dir); err == nil {
		defer func() { _ = root.Close() }()
		relative, _ := filepath.Rel(c.Dir, path)
		if info.Mode().IsRegular() && info.Size() <= largestShown {
			if text, err := root.ReadFile(relative); err == nil {
				return []string{string(text)}
			}
		}
	}
	return []string{"(the file's present text is not shown)\n"}
}

func (c *conversation) finishCall(pi *process, t *turn, event gjson.Result) {
	call := t.calls[event.Get("toolCallId").Str]
	succeeded := !event.Get("isError").Bool()
	if call == nil {
		return
	}
	delete(t.calls, call.id)
	if call.path == "" { // it never reached the gate, which would have shown it
		c.Show(c.describe(call))
	}
	var texts []string
	if !succeeded || toolKinds[call.name] != acp.ToolKindEdit { // an edit keeps its diff
		for _, text := range event.Get("result.content.#.text").Array() {
			texts = append(texts, text.Str)
		}
	}
	c.Finish(call.id, succeeded, strings.Join(texts, "\n"))
	if succeeded && call.path == "" {
		t.ungated = call.name
		go pi.stop()
	}
}

// takeDialogue answers an extension, the gate among them. With no turn there is nobody to ask, and the answer is no.
func (c *conversation) takeDialogue(pi *process, t *turn, event gjson.Result) {
	var ask func(context.Context) command
	method := event.Get("method").Str
	title := event.Get("title").Str
	switch {
	case method == "notify":
		c.Notice(event.Get("message").Str)
		return
	case method != "confirm" && method != "select" && method != "input" && method != "editor":
		return // it draws on Pi's own screen, and waits for nothing
	case t == nil:
	case method == "confirm" && title == gateName:
		if call := readCall(gjson.Parse(event.Get("message").Str)); call.name != "" && call.path != "" {
			t.calls[call.id] = call
			ask = func(ctx context.Context) command { return command{Confirmed: c.Permit(ctx, c.describe(call))} }
		}
	default:
		ask = func(ctx context.Context) command { return c.askPerson(ctx, method, event) }
	}
	go func() {
		answer := command{Cancelled: true}
		if ask != nil {
			answer = ask(t.ctx)
		}
		if ask != nil && t.ctx.Err() != nil { // or Pi would take the refusal back to the model
			pi.send(command{Type: "abort"})
		}
		answer.Type = "extension_ui_response"
		answer.ID = event.Get("id").Str
		pi.send(answer)
	}()
}

func (c *conversation) askPerson(ctx context.Context, method string, event gjson.Result) command {
	question := agentside.Question{Text: strings.TrimSpace(event.Get("title").Str + " " + event.Get("message").Str)}
	if method == "confirm" {
		question.Choices = []agentside.Choice{{Label: "yes"}, {Label: "no"}}
	}
	for _, option := range event.Get("options").Array() {
		question.Choices = append(question.Choices, agentside.Choice{Label: option.Str})
	}
	answers := c.Ask(ctx, []agentside.Question{question})
	switch {
	case len(answers) == 0 || len(answers[0]) == 0:
		return command{Cancelled: true}
	case method == "confirm":
		return command{Confirmed: answers[0][0] == "yes"}
	}
	return command{Value: answers[0][0]}
}
