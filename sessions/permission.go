package sessions

import (
	"context"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/sessions/dialect"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// Outcome is how a request was settled.
type Outcome string

// The outcomes.
const (
	Allowed   Outcome = "allowed"
	Denied    Outcome = "denied"
	Withdrawn Outcome = "cancelled" // its turn ended first
)

// Who settled a request, where it was not a rule, a hook or the autonomy level.
const (
	ByPerson = "person"
	ByNobody = "nobody" // nobody could be asked
)

// Decision records how a request was settled, and by whom.
type Decision struct {
	Request int               `json:"request,omitzero"` // its id in the tray, if it got that far
	Outcome Outcome           `json:"outcome"`
	By      string            `json:"by"`
	Title   string            `json:"title"`
	Reason  string            `json:"reason,omitzero"`
	Call    *dialect.ToolCall `json:"call,omitzero"`
	Actions []policy.Action   `json:"actions,omitempty"`
	Granted grant.Set         `json:"granted,omitempty"` // to the sandbox, with this answer
}

type permissionParams struct {
	Call    dialect.ToolCall `json:"toolCall"`
	Options []struct {
		ID   acp.PermissionOptionId   `json:"optionId"`
		Kind acp.PermissionOptionKind `json:"kind"`
	} `json:"options"`
}

// option returns the first option of the given kinds, in their order. Position means nothing.
func (p *permissionParams) option(kinds ...acp.PermissionOptionKind) (acp.PermissionOptionId, bool) {
	for _, kind := range kinds {
		for _, option := range p.Options {
			if option.Kind == kind {
				return option.ID, true
			}
		}
	}
	return "", false
}

func (s *Session) takePermission(ctx context.Context, params jsonx.Raw) rpc.Reply {
	var request permissionParams
	if err := jsonx.Unmarshal(params, &request); err != nil {
		s.Notice("a permission request could not be read, and was refused: " + err.Error())
		return rpc.Fail(&rpc.Error{Code: rpc.CodeInvalidParams, Message: err.Error()})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	merged := s.mergeCall(request.Call)
	merged.asked = true
	request.Call = merged.ToolCall
	described := merged.whenDescribed()
	return s.withinTurn(ctx, func(ctx context.Context) any {
		if described != nil {
			request.Call = s.awaitArguments(ctx, merged, described)
		}
		var chosen acp.PermissionOptionId
		var found bool
		switch s.settle(s.decide(ctx, &request)) {
		case Allowed:
			chosen, found = request.option(acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowAlways)
		case Denied:
			chosen, found = request.option(acp.PermissionOptionKindRejectOnce, acp.PermissionOptionKindRejectAlways)
		}
		if !found {
			return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}
		}
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(chosen)}
	})
}

// decide is the one way a permission is decided: the policy first, then a person.
func (s *Session) decide(ctx context.Context, request *permissionParams) Decision {
	ruling := s.config.Policy().Decide(ctx, request.Call)
	if _, once := request.option(acp.PermissionOptionKindAllowOnce); !once && ruling.Verdict == policy.Allow {
		ruling.Opinion = policy.Opinion{
			Verdict: policy.Ask,
			Source:  "agent",
			Reason:  "the agent offers no way to allow this only once",
		}
	}
	return s.carryOut(ctx, &request.Call, &ruling)
}

// carryOut turns the policy's ruling into a decision, by asking a person if it says so.
func (s *Session) carryOut(ctx context.Context, call *dialect.ToolCall, ruling *policy.Ruling) Decision {
	d := Decision{
		Outcome: Denied,
		By:      ruling.Source,
		Title:   ruling.Summary,
		Reason:  ruling.Reason,
		Call:    call,
		Actions: ruling.Actions,
	}
	switch {
	case ctx.Err() != nil:
		d.Outcome = Withdrawn
	case ruling.Verdict == policy.Allow:
		d.Outcome = Allowed
	case ruling.Verdict == policy.Ask:
		request := Request{Title: d.Title, Reason: d.Reason, Source: d.By, Call: d.Call, Actions: d.Actions}
		request.Needs = s.needsOf(ruling.Needs())
		s.askPerson(ctx, &request, &d)
	}
	if d.Outcome == Allowed {
		s.equip(&d, ruling)
	}
	return d
}

// settle logs a decision and returns what the agent is to be told. What cannot be logged is denied.
func (s *Session) settle(d Decision) Outcome {
	err := s.record(Record{Type: RecordDecision, Decision: &d})
	if err == nil && d.By == ByPerson { // sync a person's answer: unlike the policy's, it cannot be recomputed
		err = s.save()
	}
	if err != nil {
		d.Outcome = Denied
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && d.Outcome == Denied {
		s.current.denied++
		if d.By == ByNobody {
			s.current.unanswered++
		}
	}
	if d.Request != 0 {
		s.tray.remove(d)
		s.announceLocked()
	}
	return d.Outcome
}
