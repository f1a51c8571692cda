package runtime

import (
	"context"

	"meltemi/internal/fault"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// Attachments is the --file flag.
type Attachments struct {
	File []string `json:"file,omitempty" help:"attach a file or an image; may be repeated" complete:"file" access:"own-process"`
}

// NewPrompt checks text and its attached files, and makes a prompt of them. Paths are relative to c's folder.
func (a Attachments) NewPrompt(c *Caller, text string) (sessions.Prompt, error) {
	prompt := sessions.Prompt{Text: text}
	for _, path := range a.File {
		prompt.Files = append(prompt.Files, c.Path(path))
	}
	return prompt, prompt.Check()
}

// BeginRequest is the parameters of `session`.
type BeginRequest struct {
	Prompt string `json:"prompt,omitzero" arg:"[PROMPT]" help:"the first prompt" stdin:"true"`
	Agent  string `json:"agent,omitzero" short:"a" help:"an agent or a profile; by default agent.id of config.toml" complete:"agent"`
	Name   string `json:"name,omitzero" short:"n" help:"what to call the session"`
	Tuning
	Attachments
	Detach bool   `json:"detach,omitzero" help:"keep the session in the background, and return once the prompt is logged"`
	Adopt  string `json:"adopt,omitzero" help:"continue one of the agent's own sessions, by the id that sessions --native lists" access:"own-process"`
}

// Begin opens a session and sends its first prompt. The prompt may be left out only if the session outlives the
// call.
func (d *Daemon) Begin(ctx context.Context, c *Caller, r BeginRequest) (none sessions.Result, err error) {
	var prompt sessions.Prompt
	outlivesCall := c.KeepsSessions || r.Detach
	if r.Prompt != "" || len(r.File) > 0 || !outlivesCall {
		prompt, err = r.NewPrompt(c, r.Prompt)
		if err != nil {
			return none, err
		}
	}
	if r.Detach && !c.Forwarded {
		return d.detach(ctx, c, "session", r)
	}
	s, err := d.Open(ctx, c, Options{
		Agent: r.Agent, Name: r.Name, Tuning: r.Tuning, Adopt: r.Adopt, Unwatched: r.Prompt == "" || r.Detach,
	})
	if err != nil {
		return none, err
	}
	if r.Prompt == "" || r.Detach {
		if err := c.awaitReady(ctx, s); err != nil || r.Prompt == "" {
			return s.Header().Blank(), err
		}
	}
	return c.send(ctx, s, prompt, r.Detach)
}

// detach runs a verb that opens or resumes a session in a new background owner.
func (d *Daemon) detach(ctx context.Context, c *Caller, verb string, params any) (result sessions.Result, err error) {
	if c.Restricts() {
		return result, fault.Refused.Errorf("a detached session would outlive this script's hooks and budget").
			Try("leave out detach, or use init.lua for the hooks and max_cost for the budget")
	}
	err = wire.Call{From: c.Origin, Method: verb, Params: params, Result: &result}.Detach(ctx, d.Store.Paths)
	if err == nil && c.Show != nil {
		if session, lost := d.Find(c, result.Session); lost == nil {
			c.Show(session, false)
		}
	}
	return result, err
}

// awaitReady waits for a session's handshake, for a caller who will not wait for a turn and so would
// never hear how it went.
func (c *Caller) awaitReady(ctx context.Context, s *sessions.Session) error {
	if c.Show != nil {
		return nil
	}
	err := s.Ready(ctx)
	if ctx.Err() != nil {
		s.Close()
	}
	if err != nil {
		return fault.From(err).After(s.Header().Blank())
	}
	if c.Sink == nil {
		return nil
	}
	return s.Opening(c.Sink)
}

// send queues a prompt. It waits for the turn, unless the caller asked not to or follows the session by itself.
func (c *Caller) send(
	ctx context.Context, s *sessions.Session, prompt sessions.Prompt, leave bool,
) (sessions.Result, error) {
	if !leave && c.Show == nil {
		return c.Ask(ctx, s, prompt)
	}
	result := s.Header().Blank()
	turn, err := s.Enqueue(prompt)
	if err == nil {
		result.Turn = turn.Number
	}
	return result, err
}
