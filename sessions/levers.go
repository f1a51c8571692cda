package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
)

// Lever is a choice that a session keeps across resumes. Its option is found by category, never by id.
type Lever struct{ Name, category string }

// The levers, in the order they are set: the efforts on offer depend on the model.
var (
	ModelLever  = Lever{"model", categoryModel}
	EffortLever = Lever{"effort", categoryEffort}
	levers      = [...]Lever{ModelLever, EffortLever}
)

func (l Lever) in(settings *Settings) *string {
	if l == ModelLever {
		return &settings.Model
	}
	return &settings.Effort
}

// methodSetModel has left ACP's schema, but agents with a legacy model list take nothing else.
const methodSetModel = "session/set_model"

// request is a value asked of an agent, under the name that the person used for it.
type request struct{ agent, what, value string }

func (r request) refuse(format string, args ...any) *fault.Error {
	reason := fmt.Sprintf(format, args...)
	return fault.LeverRefused.Errorf("%s did not take %s %q: %s", r.agent, r.what, r.value, reason)
}

// check refuses a value that option does not offer.
func (r request) check(option Option) error {
	switch words := option.Words(); {
	case option.offers(r.value):
		return nil
	case option.Type == typeToggle:
		return r.refuse("that is a toggle").Try("use true or false")
	case len(words) == 0:
		return r.refuse("it announced no values for that").Try("choose it in the agent's own settings")
	default:
		remedy, found := fault.Nearest(r.value, words)
		if !found {
			remedy = "use one of those"
			if option.Category == categoryModel {
				remedy += "; `meltemi models " + r.agent + "` lists them all"
			}
		}
		return r.refuse("it offers %s", prose.List(words)).Try("%s", remedy)
	}
}

// applyLevers runs before the first prompt of every launch.
func (s *Session) applyLevers() error {
	defer s.rememberOptions()
	opened := s.optionsNow()
	wanted := s.launched()
	for _, lever := range levers {
		if value := *lever.in(&wanted); value != "" {
			if err := s.setLever(lever, value, &opened); err != nil {
				return s.withWayOut(lever, err)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lever := range levers { // setting one may have undone the other
		value := *lever.in(&wanted)
		if left := s.options.all.Current(lever); value != "" && left != value {
			return request{s.config.Header.Agent, lever.Name, value}.refuse("once both levers were set, it had left %q",
				left).
				Try("choose a model and an effort that go together")
		}
	}
	s.options.governs = true
	for _, lever := range levers {
		if s.settledAtLaunch(lever) {
			*lever.in(&s.options.settled) = *lever.in(&s.config.Header.Settings)
		}
	}
	return nil
}

// launched returns the levers in the agent's own words, which the launch may have changed or dropped.
func (s *Session) launched() Settings {
	return Settings{Model: s.config.Launch.Model, Effort: s.config.Launch.Effort}
}

// settledAtLaunch reports whether the launch was built around a lever's value, as a provider's is
// around its model. Such a lever cannot move.
func (s *Session) settledAtLaunch(lever Lever) bool {
	launched := s.launched()
	return *lever.in(&launched) != *lever.in(&s.config.Header.Settings)
}

// withWayOut adds to the refusal of a resume, where no flag can change the lever.
func (s *Session) withWayOut(lever Lever, err error) error {
	if s.past.Prompts == 0 || !fault.LeverRefused.Is(err) {
		return err
	}
	return fault.From(err).
		Try("choose another with `meltemi set-option %s %s VALUE`, then prompt it again",
			s.config.Header.Name, lever.Name)
}

func (s *Session) setLever(lever Lever, value string, opened *optionSet) error {
	asked := request{s.config.Header.Agent, lever.Name, value}
	all := s.Options()
	found := all.Of(lever)
	byID := "leave out --" + lever.Name +
		", and set the option you mean in a live session with `meltemi set-option SESSION ID VALUE`"
	switch {
	case len(all) == 0:
		return asked.refuse("it announced no options").
			Try("leave out --%s, and choose it in the agent's own settings", lever.Name)
	case len(found) == 0:
		where := ""
		if model := all.Current(ModelLever); model != "" {
			where = " for " + model
		}
		return asked.refuse("it announced no option of category %s%s, only %s",
			lever.category, where, prose.List(all.ids())).
			Try("%s", byID)
	case len(found) > 1:
		return asked.refuse("it announced %d options of category %s: %s",
			len(found), lever.category, prose.List(found.ids())).
			Try("%s", byID)
	case found[0].Current == value && !found[0].offers(value):
		return nil // the launch passed it on, and the agent reports that it holds
	}
	// A value that is already current is still sent, which turns a default into a choice.
	if err := asked.check(found[0]); err != nil {
		return err
	}
	return s.setVerified(asked, found[0], opened)
}

var errNoAnswer = errors.New("no answer")

// setVerified sets an option, and succeeds only if the agent then holds that value and its gate is as before.
func (s *Session) setVerified(asked request, option Option, before *optionSet) error {
	ctx, cancel := context.WithTimeoutCause(s.ctx, s.config.LeverWait, errNoAnswer)
	defer cancel()
	err := s.sendOption(ctx, option, asked.value)
	switch {
	case errors.Is(err, errNoAnswer):
		return fault.LeverRefused.Errorf("%s did not take %s %q: %w within %s",
			asked.agent, asked.what, asked.value, errNoAnswer, s.config.LeverWait).
			Try("for a slow agent, raise lever-wait under [sessions]")
	case fault.Agent.Is(err):
		return asked.refuse("it answered: %s", strings.TrimPrefix(err.Error(), asked.agent+": ")).
			Try("choose another value; it offers %s", prose.List(option.Words()))
	case err != nil:
		return err
	}
	after := s.optionsNow()
	if moved := after.gateMove(before); moved != "" {
		return asked.refuse("it moved its %s, which may stop it from asking", moved).Try("choose another value")
	}
	if left, still := after.all.byID(option.ID); !still {
		return asked.refuse("its answer no longer has that option, only %s", prose.List(after.all.ids())).
			Try("choose another value")
	} else if left.Current != asked.value {
		return asked.refuse("its answer left %q", left.Current).
			Try("choose another value; it offers %s", prose.List(left.Words()))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.guarded = cmp.Or(s.options.guarded, before)
	return nil
}

// sendOption returns once the agent's answer is among the session's options.
func (s *Session) sendOption(ctx context.Context, option Option, value string) error {
	if option.legacy {
		return s.sendLegacyModel(ctx, value)
	}
	params := struct {
		SessionID acp.SessionId `json:"sessionId"`
		ConfigID  string        `json:"configId"`
		Type      string        `json:"type,omitzero"`
		Value     any           `json:"value"`
	}{SessionID: s.remoteID, ConfigID: option.ID, Value: value}
	if option.Type == typeToggle {
		params.Type = typeToggle
		params.Value = value == "true"
	}
	revision := s.optionsNow().revision
	var answer jsonx.Raw
	if err := s.agent.Call(ctx, acp.AgentMethodSessionSetConfigOption, params, &answer); err != nil {
		return err
	}
	if gjson.GetBytes(answer, "configOptions.#").Int() > 0 {
		s.update(func() { s.options.announce(answer) })
		return nil
	}
	// After an empty answer, the state follows in an update.
	err := s.awaitLocked(ctx, func() bool { return s.options.revision != revision })
	if errors.Is(err, errNoAnswer) && option.Current == value {
		return nil // nothing changed, so it had nothing to report
	}
	return err
}

// sendLegacyModel takes an error-free answer as consent. It keeps none of that answer, which may hold part of a key.
func (s *Session) sendLegacyModel(ctx context.Context, model string) error {
	err := s.agent.Call(ctx, methodSetModel, struct {
		SessionID acp.SessionId `json:"sessionId"`
		ModelID   string        `json:"modelId"`
	}{s.remoteID, model}, nil)
	if err == nil {
		s.update(func() {
			s.options.legacy.Current = model
			s.options.merge()
		})
	}
	return err
}

// awaitLocked waits until done, which runs under the session's lock, says so.
func (s *Session) awaitLocked(ctx context.Context, done func() bool) error {
	for agentGone := false; ; {
		s.mu.Lock()
		over := done()
		changed := s.changed
		s.mu.Unlock()
		if over {
			return nil
		}
		if agentGone {
			return s.agent.crash()
		}
		select {
		case <-changed:
		case <-s.agent.peer.Ended():
			agentGone = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
