package stub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// step is a part of a reply: text to say or think, or a call of tool with text as its JSON arguments.
type step struct{ verb, tool, text string }

// conversation is what a request tells, in any dialect.
type conversation struct {
	scripts int
	script  []string // the newest
	results int      // tool results since it
	tools   map[string]gjson.Result
	// aside is the fixed answer to a side request, such as for a title.
	aside string
	codex bool
}

var scriptPattern = regexp.MustCompile(`(?s)STUB\{(.*?)\}END`)

// hear takes a user message's content: a string, or parts that may have text.
func (c *conversation) hear(content gjson.Result) {
	text := content.Str
	for _, part := range content.Get("#.text").Array() {
		text += part.Str
	}
	if all := scriptPattern.FindAllStringSubmatch(text, -1); all != nil {
		c.scripts++
		c.script = strings.Split(all[len(all)-1][1], ";;")
		c.results = 0
	}
}

func (c *conversation) offer(name string, schema gjson.Result) {
	if c.tools == nil {
		c.tools = map[string]gjson.Result{}
	}
	c.tools[name] = schema
}

// next returns the steps of the next reply; there is at least one.
func (c conversation) next(model string) (steps []step) {
	if len(c.tools) == 0 && !c.codex {
		return []step{{verb: "say", text: cmp.Or(c.aside, "stub title")}}
	}
	skip := c.results
	for _, line := range c.script {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		isCall := verb == "tool" || toolNames[verb] != nil
		switch {
		case skip > 0 && isCall:
			skip--
		case skip > 0:
		case isCall:
			return append(steps, c.call(verb, rest))
		case verb == "history":
			steps = append(steps, step{verb: "say", text: fmt.Sprintf("prompts: %d", c.scripts)})
		default:
			steps = append(steps, step{verb: verb, text: strings.ReplaceAll(rest, `\n`, "\n")})
		}
	}
	if steps == nil {
		return []step{{verb: "say", text: "done (model=" + model + ")"}}
	}
	return steps
}

// toolNames are what the agents call their tools.
var toolNames = map[string][]string{
	"shell": {"Bash", "bash", "run_shell_command", "shell", "Execute", "execute_command", "run_commands"},
	"read":  {"Read", "read", "read_file", "view"},
	"write": {"Write", "write", "write_file", "create", "Create", "write_to_file", "editor"},
	"edit":  {"Edit", "edit", "replace", "editor"},
	"fetch": {"WebFetch", "webfetch", "web_fetch"},
}

// call maps a step onto whichever tool and argument names this agent offers.
func (c conversation) call(verb, rest string) step {
	first, others, _ := strings.Cut(rest, " ")
	if verb == "tool" {
		return step{"call", first, others}
	}
	others = strings.ReplaceAll(others, `\n`, "\n")
	before, after, _ := strings.Cut(others, " ")
	if c.codex {
		return codexCall(verb, rest, first, others, before, after)
	}
	i := slices.IndexFunc(toolNames[verb], func(name string) bool {
		_, offered := c.tools[name]
		return offered
	})
	if i < 0 {
		return step{verb: "say", text: "this agent offers no tool for " + verb}
	}
	schema := c.tools[toolNames[verb][i]]
	args := object{}
	put := func(value any, names ...string) {
		i := slices.IndexFunc(names, func(name string) bool { return schema.Get("properties." + name).Exists() })
		if i >= 0 {
			args[names[i]] = value
		}
	}
	for _, name := range schema.Get("required").Array() {
		args[name.Str] = filler(schema.Get("properties." + name.Str))
	}
	switch verb {
	case "shell":
		put(rest, "command")
		put([]string{rest}, "commands")
	case "fetch":
		put(rest, "url", "prompt")
	case "write":
		put(others+"\n", "content", "file_text", "new_text")
	case "edit":
		put(before, "oldString", "old_string", "old_str", "old_text")
		put(after, "newString", "new_string", "new_str", "new_text")
		put([]object{{"oldText": before, "newText": after}}, "edits")
	}
	if verb != "shell" && verb != "fetch" {
		put(first, "filePath", "file_path", "absolute_path", "path")
	}
	return callOf(toolNames[verb][i], args)
}

func codexCall(verb, rest, path, text, before, after string) step {
	patch := func(body string) step { return callOf("apply_patch", "*** Begin Patch\n"+body+"\n*** End Patch\n") }
	switch verb {
	case "write":
		return patch("*** Add File: " + path + "\n+" + strings.ReplaceAll(text, "\n", "\n+"))
	case "edit":
		return patch("*** Update File: " + path + "\n@@\n-" + before + "\n+" + after)
	case "read":
		rest = "cat " + path
	}
	return callOf("exec_command", object{"cmd": rest})
}

func callOf(tool string, args any) step {
	encoded, _ := json.Marshal(args)
	return step{"call", tool, string(encoded)}
}

// filler is some value that fits schema.
func filler(schema gjson.Result) any {
	if choice := schema.Get("enum.0"); choice.Exists() {
		return choice.Value()
	}
	switch strings.ToLower(schema.Get("type").Str) {
	case "object":
		fields := object{}
		for name, property := range schema.Get("properties").ForEach {
			fields[name.Str] = filler(property)
		}
		return fields
	case "boolean":
		return false
	case "number", "integer":
		return 1
	case "array":
		return []string{}
	}
	return "stub"
}
