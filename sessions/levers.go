package sessions

import (
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// LeverRefusal is the failure of a session whose agent did not take the model or effort asked for.
var LeverRefusal = fault.Kind{Name: "lever_refused", Code: 2007, Exit: fault.ExitRefused}

// optionSet is what the agent last announced about its options. The session's lock guards it.
type optionSet struct {
	Options []struct {
		Category string `json:"category"`
		Current  any    `json:"currentValue"`
	} `json:"configOptions"`
	Models struct {
		Current string `json:"currentModelId"`
	} `json:"models"`
}

// announce takes the answer that opened the conversation, or an update about options or mode.
func (o *optionSet) announce(raw jsonx.Raw) { _ = jsonx.Unmarshal(raw, o) }

func (o *optionSet) current(category string) string {
	for _, option := range o.Options {
		if value, ok := option.Current.(string); ok && option.Category == category {
			return value
		}
	}
	return ""
}

func (o *optionSet) model() string {
	if model := o.current("model"); model != "" {
		return model
	}
	return o.Models.Current
}

func (o *optionSet) effort() string { return o.current("thought_level") }

// applyLevers runs before the first prompt of every launch.
func (s *Session) applyLevers() error {
	if want := s.spec.Header.Settings; want.Model != "" || want.Effort != "" {
		return LeverRefusal.Errorf("a model or effort cannot be set").Try("leave out --model and --effort")
	}
	return nil
}
