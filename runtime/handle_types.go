package runtime

import (
	"context"

	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/runtime/govern"
	"meltemi/sessions"
)

// These are the parameters and the results of a Handle's methods, and so of the verbs that call them.

// PromptRequest is the parameters of `direct`.
type PromptRequest struct {
	Prompt string `json:"prompt" arg:"PROMPT" help:"what to say" stdin:"true"`
	Attachments
	NoWait  bool              `json:"no_wait,omitzero" help:"return once the prompt is logged"`
	Timeout duration.Duration `json:"timeout,omitzero" help:"cancel the turn if it takes longer"`
	Resumption
}

func (r PromptRequest) prompt(c *Caller) (sessions.Prompt, error) {
	prompt, err := r.NewPrompt(c, r.Prompt)
	prompt.Timeout = r.Timeout.Seconds()
	return prompt, err
}

// WaitRequest is the parameters of `wait`.
type WaitRequest struct {
	Timeout duration.Duration `json:"timeout,omitzero" help:"give up waiting after this long; the session goes on"`
}

// QueueRequest is the parameters of `queue`.
type QueueRequest struct {
	Drop int `json:"drop,omitzero" help:"drop the prompt with this number" access:"own-session"`
}

func (r QueueRequest) notQueued(h *sessions.Header) error {
	return fault.NotFound.Errorf("prompt %d is not in the queue", r.Drop).Try("`queue %s` lists it", h.Name)
}

// CancelRequest is the parameters of `cancel`.
type CancelRequest struct {
	All bool `json:"all,omitzero" help:"also drop every queued prompt"`
}

// Cancelled is the result of `cancel`.
type Cancelled struct {
	sessions.Summary
	Cancelled bool `json:"cancelled"` // false if nothing was running
}

// SessionOptions is the result of `options`.
type SessionOptions struct {
	Session string           `json:"session"`
	Name    string           `json:"name"`
	Agent   string           `json:"agent"`
	Live    bool             `json:"live"` // if not, the values are those that the agent last announced
	Options sessions.Options `json:"options"`
	// ID is the option that was asked about, or set.
	ID string `json:"id,omitzero"`
}

func optionsOf(h *sessions.Header, live bool, options sessions.Options) SessionOptions {
	return SessionOptions{Session: h.ID, Name: h.Name, Agent: h.Agent, Live: live, Options: options}
}

// Only narrows the result to one option.
func (o SessionOptions) Only(id string) (SessionOptions, error) {
	option, announced := o.Options.Find(id)
	if !announced {
		return o, fault.NotFound.Errorf("%s announced no option %q", o.Agent, id).Try("`options %s` lists them", o.Name)
	}
	o.ID = option.ID
	o.Options = sessions.Options{option}
	return o, nil
}

// OptionRequest is the parameters of `set-option`.
type OptionRequest struct {
	ID    string `json:"id" arg:"ID" help:"an id that options lists, or model or effort" complete:"option"`
	Value string `json:"value" arg:"VALUE" help:"a value that the agent announces" complete:"option-value"`
}

// OptionSet is the result of `set-option`.
type OptionSet struct {
	SessionOptions
	Value string `json:"value"`
}

// done describes the session's options now that r has been carried out.
func (r OptionRequest) done(ctx context.Context, h Handle) (OptionSet, error) {
	options, err := h.Options(ctx)
	options.ID = r.ID
	return OptionSet{options, r.Value}, err
}

// AllowRequest is the parameters of `allow`.
type AllowRequest struct {
	ID      int      `json:"id" arg:"ID" help:"the request's number" complete:"request"`
	Answers []string `json:"answers,omitempty" arg:"[ANSWER...]" help:"for a question: a value, or NAME=VALUE for each field"`
	Always  bool     `json:"always,omitzero" help:"also save a rule that allows exactly this, in this project"`
	Session bool     `json:"session,omitzero" help:"also allow exactly this for as long as the session is open"`
	Rule    string   `json:"rule,omitzero" help:"a wider rule to keep instead: a command's leading words, a glob or a host"`
}

// DenyRequest is the parameters of `deny`.
type DenyRequest struct {
	ID     int    `json:"id" arg:"ID" help:"the request's number" complete:"request"`
	Reason string `json:"reason,omitzero" help:"why, for the log"`
}

// Answered is the result of `allow` and `deny`.
type Answered struct {
	ID      int              `json:"id"`
	Session string           `json:"session"`
	Title   string           `json:"title"`
	Outcome sessions.Outcome `json:"outcome"`
	Always  bool             `json:"always,omitzero"`
	govern.Grant
}
