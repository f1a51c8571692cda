package codex

import (
	"cmp"
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
)

// call is an item that is a tool call. An approval names no paths, so it is joined to its item.
type call struct {
	agentside.Tool
	asked bool
}

type commandInput struct {
	Command string `json:"command"`
	Dir     string `json:"cwd,omitzero"`
}

func commandTool(id string, from gjson.Result) agentside.Tool {
	script := unwrap(from.Get("command").Str)
	encoded, _ := jsonx.Marshal(commandInput{script, from.Get("cwd").Str})
	return agentside.Tool{ID: id, Name: "exec_command", Title: script, Kind: acp.ToolKindExecute, Input: encoded}
}

func (c *conversation) serverName(own string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.serverNames[own], own)
}

// mcpTool names a tool as Claude Code does, so that one rule covers both.
func (c *conversation) mcpTool(id, server, name string, arguments gjson.Result) agentside.Tool {
	return agentside.Tool{ID: id, Name: "mcp__" + c.serverName(server) + "__" + name, Input: []byte(arguments.Raw)}
}

func (c *conversation) patchTool(id string, changes gjson.Result) agentside.Tool {
	tool := agentside.Tool{ID: id, Name: "apply_patch", Kind: acp.ToolKindEdit}
	for _, change := range changes.Array() {
		path := c.Abs(change.Get("path").Str)
		diff := change.Get("diff").Str
		tool.Paths = append(tool.Paths, path)
		if moved := change.Get("kind.move_path").Str; moved != "" {
			path = c.Abs(moved)
			diff = strings.TrimSuffix(diff, "\n\nMoved to: "+moved)
			tool.Paths = append(tool.Paths, path)
		}
		switch change.Get("kind.type").Str {
		case "add":
			tool.Content = append(tool.Content, agentside.Overwrite(path, diff))
		case "delete":
			tool.Content = append(tool.Content, acp.ToolDiffContent(path, "", diff))
		default:
			before, after := sides(diff)
			tool.Content = append(tool.Content, acp.ToolDiffContent(path, after, before))
		}
	}
	var shown []string
	for _, path := range tool.Paths {
		shown = append(shown, c.Shown(path))
	}
	tool.Title = "Edit " + strings.Join(shown, ", ")
	return tool
}

// sides splits the hunks of a unified diff into the text before and the text after.
func sides(hunks string) (before, after string) {
	var old, changed strings.Builder
	for line := range strings.Lines(hunks) {
		if line[0] == ' ' || line[0] == '-' {
			old.WriteString(line[1:])
		}
		if line[0] == ' ' || line[0] == '+' {
			changed.WriteString(line[1:])
		}
	}
	return old.String(), changed.String()
}

// describe reports false for an item that does nothing. One that is not known here is shown as a
// call of kind "other", so that the client sees what happened without a request.
func (c *conversation) describe(item gjson.Result) (tool agentside.Tool, acts bool) {
	id := item.Get("id").Str
	kind := item.Get("type").Str
	switch kind {
	case "userMessage", "agentMessage", "reasoning", "plan", "contextCompaction", "sleep", "functionCallOutput":
		return tool, false
	case "commandExecution":
		return commandTool(id, item), true
	case "fileChange":
		return c.patchTool(id, item.Get("changes")), true
	case "mcpToolCall":
		return c.mcpTool(id, item.Get("server").Str, item.Get("tool").Str, item.Get("arguments")), true
	case "imageView":
		path := item.Get("path").Str
		return agentside.Tool{
			ID:    id,
			Name:  "view_image",
			Title: "View " + c.Shown(path),
			Kind:  acp.ToolKindRead,
			Paths: []string{path},
		}, true
	case "webSearch":
		return agentside.Tool{
			ID:    id,
			Name:  "web_search",
			Title: "Search the web for " + item.Get("query").Str,
			Kind:  acp.ToolKindFetch,
		}, true
	}
	return agentside.Tool{ID: id, Name: kind}, true
}

func (c *conversation) startItem(t *turn, item gjson.Result) {
	if tool, acts := c.describe(item); acts && t.calls[tool.ID] == nil {
		t.calls[tool.ID] = &call{Tool: tool}
		t.spoke = false
		c.Show(tool)
	}
}

func (c *conversation) completeItem(t *turn, item gjson.Result) {
	id := item.Get("id").Str
	switch item.Get("type").Str {
	case "agentMessage", "plan":
		if text := item.Get("text").Str; !t.streamed[id] && text != "" {
			c.say(t, id, text)
		}
	case "contextCompaction":
		c.Notice("codex has compacted its context")
	}
	if t.calls[id] == nil {
		return
	}
	delete(t.calls, id)
	status := item.Get("status").Str
	if status == "declined" {
		c.NeverRan(id, "")
		return
	}
	// The streamed output misses its start.
	output := item.Get("aggregatedOutput").Str + item.Get("error.message").Str
	for _, text := range item.Get("result.content.#.text").Array() {
		output += text.Str
	}
	if code := item.Get("exitCode"); code.Int() > 0 {
		output += fmt.Sprintf("exit status %d", code.Int())
	}
	c.Finish(id, status != "failed", output)
}

// leaveRunning ends the calls of the commands that outlive a turn. They go on until the session closes or is cancelled.
func (c *conversation) leaveRunning(t *turn) {
	for id, open := range t.calls {
		if open.Kind == acp.ToolKindExecute && (t.ctx.Err() == nil || !open.asked) {
			c.Finish(id, true, "still running as the turn ended")
		}
	}
}
