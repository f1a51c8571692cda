package dialect

import (
	"bytes"
	"cmp"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
)

// ACP's labels for a call, beside those that are Kinds.
const (
	labelSearch     Kind = "search"
	labelDelete     Kind = "delete"
	labelMove       Kind = "move"
	labelThink      Kind = "think"
	labelSwitchMode Kind = "switch_mode"
)

// ToolCall is a tool call as the agent has described it so far, merged over all its updates. It has
// none of the ACP SDK's enumerations, which drop values they do not know.
type ToolCall struct {
	ID        string     `json:"toolCallId"`
	Title     string     `json:"title,omitempty"`
	Kind      Kind       `json:"kind,omitempty"` // the agent's own label, which may be any word
	Name      string     `json:"name,omitempty"`
	Status    string     `json:"status,omitempty"`
	RawInput  jsonx.Raw  `json:"rawInput,omitzero"`
	Locations []Location `json:"locations,omitempty"`
	Content   []Content  `json:"content,omitempty"`
	Meta      jsonx.Raw  `json:"_meta,omitzero"`
}

// Location is a file that a call touches.
type Location struct {
	Path string `json:"path"`
}

// Content is a diff, or a piece of a call's description or output.
type Content struct {
	Type    string  `json:"type"`
	Path    string  `json:"path,omitempty"`
	OldText *string `json:"oldText,omitempty"`
	NewText string  `json:"newText,omitempty"`
	Content struct {
		Text string `json:"text"`
	} `json:"content,omitzero"`
}

// Merge applies a later description. An empty field says nothing: agents send {} and [] for what
// they have already told.
func (c *ToolCall) Merge(later ToolCall) {
	if later.Kind == Other && c.Kind != "" {
		later.Kind = "" // a request to go outside the project, for a call that is already known
	}
	if later.Finished() && c.Title != "" {
		later.Title = "" // by now it describes the result
	}
	c.ID = cmp.Or(later.ID, c.ID)
	c.Title = cmp.Or(later.Title, c.Title)
	c.Kind = cmp.Or(later.Kind, c.Kind)
	c.Name = cmp.Or(later.Name, c.Name)
	c.Status = cmp.Or(later.Status, c.Status)
	if says(later.RawInput) {
		c.RawInput = overlay(c.RawInput, later.RawInput)
	}
	if says(later.Meta) {
		c.Meta = later.Meta
	}
	if len(later.Locations) > 0 {
		c.Locations = later.Locations
	}
	if len(later.Content) > 0 {
		c.Content = later.Content
	}
}

// overlay keeps the arguments that a later description leaves out: a request may repeat the command
// and not the folder that it runs in.
func overlay(earlier, later jsonx.Raw) jsonx.Raw {
	var old, fields map[string]jsonx.Raw
	if !says(earlier) || bytes.Equal(earlier, later) || jsonx.Unmarshal(earlier, &old) != nil ||
		jsonx.Unmarshal(later, &fields) != nil {
		return later
	}
	maps.Copy(old, fields)
	if len(old) == len(fields) {
		return later
	}
	merged, _ := jsonx.Marshal(old) // it was just decoded
	return merged
}

// Bare reports whether the call is of a kind that has a subject, and nothing has named it yet.
func (c *ToolCall) Bare() bool {
	namesNothing := !says(c.RawInput) && len(c.Locations) == 0 && len(c.Content) == 0
	return namesNothing && !c.labelledWithoutSubject()
}

func (c *ToolCall) labelledWithoutSubject() bool {
	return c.Kind == Other || c.Kind == labelThink || c.Kind == labelSwitchMode
}

// Placeholder reports whether the call announces a command with only the default folder, so that the
// folder in which it really runs is still to come.
func (c *ToolCall) Placeholder() bool {
	var in arguments
	return c.Kind == Execute && jsonx.Unmarshal(c.RawInput, &in) == nil && len(in) == 1 && in["cwd"] != nil
}

// Outline is the call without the text of its output and diffs, which no verdict depends on.
func (c ToolCall) Outline() ToolCall {
	content := c.Content
	c.Content = nil
	for _, item := range content {
		if item.Path != "" {
			c.Content = append(c.Content, Content{Type: item.Type, Path: item.Path})
		}
	}
	return c
}

func says(value jsonx.Raw) bool { return len(value) > len("{}") && value.Kind() != 'n' }

// Finished reports whether the call has ended, well or badly.
func (c *ToolCall) Finished() bool { return c.Status == "completed" || c.Status == "failed" }

// Imagine makes the call that an agent would send for a command line, paths, an address or a tool.
func Imagine(kind Kind, subjects ...string) ToolCall {
	call := ToolCall{Kind: kind}
	switch kind {
	case Execute:
		call.RawInput, _ = jsonx.Marshal(map[string]string{"command": subjects[0]})
	case Fetch:
		call.RawInput, _ = jsonx.Marshal(map[string]string{"url": subjects[0]})
	case Other:
		call.Name = subjects[0]
	default:
		for _, path := range subjects {
			call.Locations = append(call.Locations, Location{path})
		}
	}
	return call
}

// Output returns the end of the text that an update says its call has printed.
func Output(update jsonx.Raw) string {
	const most = 64 << 10
	var text strings.Builder
	for _, part := range gjson.GetBytes(update, "content.#.content.text").Array() {
		text.WriteString(part.Str + "\n")
	}
	for _, field := range gjson.GetBytes(update, "rawOutput").ForEach { // a string, or an object of them
		text.WriteString(field.Str + "\n")
	}
	return text.String()[max(0, text.Len()-most):]
}
