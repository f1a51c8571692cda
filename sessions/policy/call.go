package policy

import (
	"bytes"
	"maps"

	"meltemi/internal/jsonx"
)

// Call is a tool call as the agent has described it so far, merged over all its updates. Its fields
// are plain strings, not the ACP SDK's enumerations, which drop values they do not know.
type Call struct {
	ID        string     `json:"toolCallId"`
	Title     string     `json:"title,omitempty"`
	Kind      string     `json:"kind,omitempty"`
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
func (c *Call) Merge(later Call) {
	if later.Kind == Other && c.Kind != "" {
		later.Kind = "" // a request to go outside the project, for a call that is already known
	}
	if later.Finished() && c.Title != "" {
		later.Title = "" // by now it describes the result
	}
	for field, value := range map[*string]string{
		&c.ID: later.ID, &c.Title: later.Title, &c.Kind: later.Kind, &c.Name: later.Name, &c.Status: later.Status,
	} {
		if value != "" {
			*field = value
		}
	}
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
func (c *Call) Bare() bool {
	return !says(c.RawInput) && len(c.Locations) == 0 && len(c.Content) == 0 && c.Kind != "other" &&
		c.Kind != "think" && c.Kind != "switch_mode"
}

// Placeholder reports whether the call announces a command with only the default folder, so that the
// folder in which it really runs is still to come.
func (c *Call) Placeholder() bool {
	var in arguments
	return c.Kind == Execute && jsonx.Unmarshal(c.RawInput, &in) == nil && len(in) == 1 && in["cwd"] != nil
}

// Outline is the call without the text of its output and diffs, which no verdict depends on.
func (c Call) Outline() Call {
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
func (c *Call) Finished() bool { return c.Status == "completed" || c.Status == "failed" }
