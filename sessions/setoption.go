package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"meltemi/internal/fault"
	"meltemi/internal/prose"
)

// findSettable returns the option that id names, unless it is missing or locked.
func (r request) findSettable(all Options) (Option, error) {
	option, found := all.Find(r.what)
	switch {
	case len(all) == 0:
		return option, r.refuse("it announced no options").Try("choose it in the agent's own settings")
	case !found:
		return option, r.refuse("it announced no such option, only %s", prose.List(all.ids())).
			Try("%s", fault.Suggest(r.what, all.ids()))
	case option.Locked:
		return option, fault.LeverRefused.Errorf(
			"%s's option %s is locked: it bears on whether the agent asks, and what it does not ask, no rule can stop",
			r.agent, option.ID).
			Try("allow more with rules or --autonomy; for planning, open a session with --autonomy read-only")
	}
	return option, nil
}

func fixedLever(h *Header, lever Lever) error {
	return fault.Refused.Errorf("the %s of %s is part of how %s is launched, and cannot change",
		lever.Name, h.Name, h.Agent).
		Try("open a new session with --%s", lever.Name)
}

// SetOption changes an option between turns: after the running one, of which it tells waiting, and
// before any that is queued. It returns ErrEnding, having changed nothing, if the session ends first.
// If the agent is left in a state that nobody chose, the session ends as refused.
func (s *Session) SetOption(ctx context.Context, id, value string, waiting func()) error {
	s.update(func() { s.options.changes++ })
	defer s.update(func() { s.options.changes-- })
	if err := s.Ready(ctx); err != nil {
		return cmp.Or(ctx.Err(), ErrEnding)
	}
	asked := request{s.config.Header.Agent, id, value}
	if option, err := asked.findSettable(s.Options()); option.Locked {
		return err
	}
	release, err := s.betweenTurns(ctx, waiting)
	defer release()
	if err != nil {
		return err
	}
	before := s.optionsNow()
	option, err := asked.findSettable(before.all)
	if err != nil {
		return err
	}
	for _, lever := range levers {
		if option.Category == lever.category && s.settledAtLaunch(lever) {
			return fixedLever(&s.config.Header, lever)
		}
	}
	if err := asked.check(option); err != nil {
		return err
	}
	err = s.change(asked, option, &before)
	if err == nil {
		err = s.keepLevers(option, &before)
	}
	if errors.Is(err, errClosed) {
		return ErrEnding
	}
	s.rememberOptions()
	return err
}

// change is setVerified for a session that goes on if the agent stays as it was.
func (s *Session) change(asked request, option Option, before *optionSet) error {
	was := s.optionsNow().all
	err := s.setVerified(asked, option, before)
	if err == nil {
		s.Notice(fmt.Sprintf("%s is now %s", option.ID, asked.value))
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	astray := errors.Is(err, errNoAnswer) || s.options.gateMove(before) != ""
	for _, lever := range levers {
		astray = astray || s.options.all.Current(lever) != was.Current(lever)
	}
	if !astray {
		return err
	}
	s.options.all = before.all // what the session ran with
	err = fault.From(err).
		Try("the session has ended, so that no prompt goes astray; `meltemi direct %s` resumes it as it was",
			s.config.Header.Name)
	s.stop(err)
	return err
}

// keepLevers logs what a resume must set again, now that changed has a new value.
func (s *Session) keepLevers(changed Option, before *optionSet) error {
	past, err := s.config.Log.History()
	if err != nil {
		return err
	}
	settings := past.Settings
	for _, lever := range levers {
		if s.settledAtLaunch(lever) {
			continue
		}
		kept := lever.in(&settings)
		all := s.Options()
		found := all.Of(lever)
		switch {
		case changed.Category == lever.category:
			*kept = all.Current(lever)
		case *kept == "":
		case len(found) == 1 && found[0].offers(*kept) && lever == EffortLever && changed.Category == categoryModel:
			// A new model starts at its own default effort.
			err := s.change(request{s.config.Header.Agent, lever.Name, *kept}, found[0], before)
			if s.ctx.Err() != nil {
				return err
			}
		}
		if now := s.Options().Current(lever); *kept != "" && now != *kept {
			s.Notice(fmt.Sprintf("%s %s no longer holds, and is left to the agent", lever.Name, *kept))
			*kept = ""
		}
	}
	if settings == past.Settings {
		return nil
	}
	return s.record(Record{Type: RecordSettings, Settings: &settings})
}

// betweenTurns waits for the running turn and for other changes, which in turn wait for release.
func (s *Session) betweenTurns(ctx context.Context, waiting func()) (release func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	inTurn := func() bool { return s.current != nil && s.current == s.options.admitted }
	s.mu.Lock()
	mine := false
	busy := inTurn()
	s.mu.Unlock()
	if busy {
		waiting()
	}
	err = s.awaitLocked(ctx, func() bool {
		mine = !s.options.changing && !inTurn()
		if mine {
			s.options.changing = true
		}
		return mine
	})
	if s.ctx.Err() != nil {
		err = ErrEnding
	}
	return func() { s.update(func() { s.options.changing = s.options.changing && !mine }) }, err
}

// awaitOptions holds a turn back while an option is being changed. It refuses the turn if the agent,
// after answering for such a change, has moved its gate.
func (s *Session) awaitOptions(turn *Turn) error {
	var moved string
	err := s.awaitLocked(turn.ctx, func() bool {
		o := &s.options
		if o.changes > 0 {
			return false
		}
		if o.guarded != nil {
			moved = o.gateMove(o.guarded)
		}
		o.admitted = turn
		if moved == "" {
			o.guarded = nil
		}
		return true
	})
	if moved == "" {
		return err
	}
	s.Drain()
	return fault.LeverRefused.Errorf("after an option was set, %s moved its %s, which may stop it from asking",
		s.config.Header.Agent, moved).
		Try("no prompt was sent, and the session is closing; `meltemi direct %s` resumes it", s.config.Header.Name)
}

// Options describes an ended session's options, given those that its agent last announced.
func (l Log) Options(announced Options) (Options, error) {
	past, err := l.History()
	if err != nil {
		return nil, err
	}
	ran := Settings{Model: past.Opened.Model, Effort: past.Opened.Effort}
	all := append(Options{}, announced...)
	for i := range all {
		all[i].Current = ""
		for _, lever := range levers {
			if all[i].Category != lever.category {
				continue
			}
			all[i].Current = *lever.in(&past.Settings)
			if !all[i].offers(all[i].Current) {
				all[i].Current = *lever.in(&ran)
			}
		}
	}
	return all, nil
}

// SetLever changes the model or effort of an ended session. The next resume sets and verifies it.
// An option that the agent no longer announces can still be cleared, with "default".
func (l Log) SetLever(announced Options, id, value string) error {
	header, err := l.Header()
	if err != nil {
		return err
	}
	past, err := l.History()
	if err != nil {
		return err
	}
	asked := request{header.Agent, id, value}
	option, unsettable := asked.findSettable(announced)
	if option.Locked {
		return unsettable
	}
	for _, lever := range levers {
		if option.Category != lever.category && (id != lever.Name || unsettable == nil) {
			continue
		}
		switch {
		case lever == ModelLever && past.Settings.Provider != "":
			return fixedLever(header, lever)
		case value == "default" && !option.offers(value):
			value = ""
		case unsettable == nil:
			if err := asked.check(option); err != nil {
				return err
			}
		}
		*lever.in(&past.Settings) = value
		return l.Amend(Record{Type: RecordSettings, Settings: &past.Settings})
	}
	if unsettable != nil {
		return unsettable
	}
	return fault.Refused.Errorf("%s has ended, and only its model and effort last across a resume", header.Name).
		Try("resume it with `meltemi direct %s --no-wait PROMPT` or in the shell, and set %s then", header.Name, id)
}
