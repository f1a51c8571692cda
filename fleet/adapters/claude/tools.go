package claude

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

// describe says what a call of one of claude's tools does. A tool that is not known here has the kind "other".
func describe(s *agentside.Session, id, name string, input gjson.Result) agentside.Tool {
	tool := agentside.Tool{ID: id, Name: name, Input: []byte(input.Raw)}
	field := func(key string) string { return input.Get(key).Str }
	file := cmp.Or(field("file_path"), field("notebook_path"))
	subject := s.Shown(file)
	switch name {
	case "Bash", "PowerShell":
		tool.Kind = acp.ToolKindExecute
		tool.Title = field("command")
		return tool
	case "Read":
		tool.Kind = acp.ToolKindRead
		tool.Paths = []string{file}
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		tool.Kind = acp.ToolKindEdit
		tool.Paths = []string{file}
		tool.Content = diffs(s.Abs(file), name, input)
	case "Grep":
		tool.Kind = acp.ToolKindSearch
		tool.Paths = []string{cmp.Or(field("path"), s.Dir)}
		subject = field("pattern")
	case "Glob":
		tool.Kind = acp.ToolKindSearch
		tool.Paths = []string{globRoot(cmp.Or(field("path"), s.Dir), field("pattern"))}
		subject = field("pattern")
	case "WebFetch", "WebSearch":
		tool.Kind = acp.ToolKindFetch
		subject = cmp.Or(field("url"), field("query"))
	case "Agent", "Task": // a sub-agent asks for all that it does, but for making a worktree of its own
		subject = field("description")
		if field("isolation") == "" {
			tool.Kind = acp.ToolKindThink
		}
	case "Skill", "ToolSearch", "TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "EnterPlanMode",
		"ReportFindings", "AskUserQuestion":
		tool.Kind = acp.ToolKindThink
		subject = cmp.Or(field("skill"), field("query"), field("subject"))
	case "ExitPlanMode":
		tool.Kind = acp.ToolKindSwitchMode
		tool.Content = []acp.ToolCallContent{acp.ToolContent(acp.TextBlock(field("plan")))}
	}
	tool.Title = strings.TrimSpace(name + " " + subject)
	return tool
}

// globRoot is the folder that a pattern starts from, which need not be under dir.
func globRoot(dir, pattern string) string {
	base, _ := doublestar.SplitPattern(filepath.ToSlash(pattern))
	base = filepath.FromSlash(base)
	switch {
	case base == ".":
		return dir
	case filepath.IsAbs(base):
		return base
	}
	return dir + string(filepath.Separator) + base
}

func diffs(path, tool string, input gjson.Result) (content []acp.ToolCallContent) {
	switch tool {
	case "NotebookEdit":
		return []acp.ToolCallContent{acp.ToolDiffContent(path, input.Get("new_source").Str)}
	case "Write":
		return []acp.ToolCallContent{agentside.Overwrite(path, input.Get("content").Str)}
	case "MultiEdit":
		input = input.Get("edits")
	}
	for _, edit := range input.Array() {
		content = append(content, acp.ToolDiffContent(path, edit.Get("new_string").Str, edit.Get("old_string").Str))
	}
	return content
}

func (c *conversation) takeToolUse(use gjson.Result, own bool) {
	id := use.Get("id").Str
	name := use.Get("name").Str
	input := use.Get("input")
	if name == "AskUserQuestion" && c.TakesForms() { // the form is all there is to see
		return
	}
	c.Show(describe(c.Session, id, name, input))
	if own {
		c.tasks.expect(id, name, input)
	}
}

// takeToolResult ends a call. detail is claude's structured form of the result.
func (c *conversation) takeToolResult(result, detail gjson.Result) {
	id := result.Get("tool_use_id").Str
	succeeded := !result.Get("is_error").Bool()
	output := result.Get("content").Str
	for _, text := range result.Get("content.#.text").Array() {
		output += text.Str
	}
	// An edit keeps its diff on show, and what was read has no place in a log.
	if kind := c.KindOf(id); succeeded && (kind == acp.ToolKindRead || kind == acp.ToolKindEdit) {
		output = ""
	}
	if succeeded || strings.HasPrefix(output, "Exit code") {
		c.Finish(id, succeeded, output)
	} else {
		c.NeverRan(id, output)
	}
	if c.tasks.settle(id, succeeded, detail) {
		c.Plan(c.tasks.plan())
	}
}
