package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

// Why a turn ended: ACP's reasons, and Meltemi's own.
const (
	StopEndTurn   = "end_turn"
	StopCancelled = "cancelled"
	StopTimeout   = "timeout"
	StopBudget    = "budget"
	StopViolation = "denied_action" // the agent did, unasked, what a rule denies
	StopError     = "error"
)

// cancelGrace is how long an agent has to honour a cancel before it is ended.
const cancelGrace = 4 * time.Second

// stopped is the cause of a turn that Meltemi stops: its stop reason.
type stopped string

func (s stopped) Error() string { return string(s) }

// Result is how a turn ended.
type Result struct {
	Session    string   `json:"session"`
	Name       string   `json:"name"`
	Agent      string   `json:"agent"`
	Dir        string   `json:"dir"`
	Sandbox    Tier     `json:"sandbox,omitzero"`
	Text       string   `json:"text"`
	StopReason string   `json:"stop_reason"` // empty when no turn was waited for
	Cost       *float64 `json:"cost_usd"`    // of this turn; null when the agent reports none
	Tokens     *Tokens  `json:"tokens,omitzero"`
	Turn       int      `json:"turn,omitzero"`
	Account    string   `json:"account,omitzero"`
	Model      string   `json:"model,omitzero"`
	Effort     string   `json:"effort,omitzero"`
	Seconds    float64  `json:"seconds"`
	Changes    *Changes `json:"changes,omitzero"`
	// Denied counts the requests that were denied; Unanswered, those denied because nobody could be asked.
	Denied     int `json:"denied,omitzero"`
	Unanswered int `json:"unanswered,omitzero"`
	// Unasked lists what the agent did without asking, beyond ordinary reads.
	Unasked []string     `json:"unasked,omitempty"`
	Failure *fault.Error `json:"failure,omitzero"`
}

// ExitStatus is the program's exit status for this result.
func (r Result) ExitStatus() int {
	switch {
	case r.StopReason == StopCancelled:
		return fault.ExitCancelled
	case r.StopReason == StopError:
		return fault.ExitFailed
	case r.StopReason != StopEndTurn && r.StopReason != "":
		return fault.ExitShort
	case r.Unanswered > 0:
		return fault.ExitUnanswered
	}
	return 0
}

// Blank returns the result that names the session and says nothing of any turn.
func (h *Header) Blank() Result {
	return Result{
		Session: h.ID, Name: h.Name, Agent: h.Agent, Account: h.Account, Dir: h.Dir,
		Sandbox: cmp.Or(h.Sandbox, TierNone),
	}
}

func (s *Session) result(turn *Turn, reason string) Result {
	r := s.config.Header.Blank()
	r.Turn = turn.Number
	r.StopReason = reason
	return r
}

// runTurn is the one way a prompt reaches an agent.
func (s *Session) runTurn(turn *Turn) {
	began := time.Now()
	reason, reply, err := s.exchange(turn)
	if err != nil {
		reason = StopError
	}
	result := s.result(turn, reason)
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	result.Failure = fault.From(err)
	s.mu.Lock()
	turn.cancel(nil)
	s.mu.Unlock()
	s.tray.open.Wait() // requests that the agent left open are logged before the result

	if s.config.Sandbox != nil {
		s.config.Sandbox.AfterTurn()
	}
	var unknown error
	result.Changes, unknown = s.config.Workspace.AfterTurn(context.WithoutCancel(s.ctx), turn.Number)
	s.passOnNotices()
	if unknown != nil {
		s.Notice("what the turn changed is not known: " + unknown.Error())
	}
	if err := cmp.Or(s.logResult(turn, reply, &result), s.save()); err != nil {
		result.StopReason = StopError
		result.Failure = fault.From(err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = nil
	s.last = turn
	clear(s.calls)
	s.announceLocked()
	turn.settle(result, result.Failure)
}

// logResult completes a turn's result with what was counted while it ran, and logs it without its text.
func (s *Session) logResult(turn *Turn, reply jsonx.Raw, result *Result) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settleUsage(reply, result)
	result.Model = s.options.model()
	result.Effort = s.options.effort()
	result.Denied = turn.denied
	result.Unanswered = turn.unanswered
	result.Unasked = turn.unasked
	err := s.record(Record{Type: RecordResult, Turn: turn.Number, Result: result})
	result.Text = turn.text.String()
	return err
}

// exchange sends the prompt and waits for the agent's reply.
func (s *Session) exchange(turn *Turn) (reason string, reply jsonx.Raw, err error) {
	blocks, err := s.prepare(turn)
	if err != nil || turn.ctx.Err() != nil {
		_ = s.record(Record{Type: RecordDropped, Turn: turn.Number})
		if turn.ctx.Err() != nil {
			return stopReason(turn), nil, nil
		}
		return "", nil, err
	}
	if err := s.record(Record{Type: RecordTurn, Turn: turn.Number}); err != nil {
		return "", nil, err
	}
	s.update(func() {
		s.turns++
		s.prompted = true
	})
	if turn.timeout > 0 {
		defer time.AfterFunc(turn.timeout, func() { turn.cancel(stopped(StopTimeout)) }).Stop()
	}
	request, err := s.agent.peer.Send(turn.ctx, acp.AgentMethodSessionPrompt, struct {
		SessionID acp.SessionId      `json:"sessionId"`
		Prompt    []acp.ContentBlock `json:"prompt"`
	}{s.remoteID, blocks})
	if err == nil {
		answered := make(chan error, 1)
		go func() { answered <- request.Wait(context.Background(), &reply) }()
		select {
		case err = <-answered:
		case <-turn.ctx.Done():
			err = s.interrupt(answered)
		}
	}
	if turn.ctx.Err() != nil {
		return stopReason(turn), reply, nil
	}
	err = s.agent.explain(err)
	if fault.Crash.Is(err) {
		s.stop(err)
	}
	return cmp.Or(gjson.GetBytes(reply, "stopReason").Str, StopEndTurn), reply, err
}

func (s *Session) prepare(turn *Turn) ([]acp.ContentBlock, error) {
	if err := s.awaitOptions(turn); err != nil {
		return nil, err
	}
	s.mu.Lock()
	err := s.meter.admit(s.turns)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	blocks, err := s.instructed(turn.prompt).blocks(s.agent.Introduction.Capabilities.PromptCapabilities)
	if err != nil {
		return nil, err
	}
	err = s.config.Workspace.BeforeTurn(turn.ctx, turn.Number)
	s.passOnNotices()
	if err != nil {
		return nil, err
	}
	return s.withSandbox(turn.prompt, blocks)
}

func stopReason(turn *Turn) string {
	reason := stopped(StopCancelled)
	errors.As(context.Cause(turn.ctx), &reason)
	return string(reason)
}

// interrupt asks the agent to stop, and ends it if it will not.
func (s *Session) interrupt(answered <-chan error) error {
	s.announce()
	grace, cancel := context.WithTimeout(context.Background(), cancelGrace)
	defer cancel()
	_ = s.agent.peer.Notify(grace, acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: s.remoteID})
	select {
	case err := <-answered:
		return err
	case <-grace.Done():
	}
	s.Notice(fmt.Sprintf(
		"%s was still working %s after the cancel, so it was ended; the next prompt resumes the session",
		s.config.Header.Agent, cancelGrace))
	s.stop(errClosed)
	s.agent.process.Stop(0)
	s.agent.Close()
	return <-answered
}

// answer gathers what an agent says in one turn. Text on either side of a tool call is kept apart.
type answer struct {
	text  []byte
	apart bool
}

// take reports whether the update was a message chunk with text.
func (a *answer) take(kind string, r *Record) bool {
	if kind != "agent_message_chunk" {
		a.apart = a.apart || kind == "tool_call"
		return false
	}
	chunk := r.ChunkText()
	if chunk == "" {
		return false
	}
	if a.apart && len(a.text) > 0 && a.text[len(a.text)-1] != '\n' && !strings.HasPrefix(chunk, "\n") {
		a.text = append(a.text, '\n')
	}
	a.text = append(a.text, chunk...)
	a.apart = false
	return true
}

func (a *answer) String() string { return string(a.text) }
