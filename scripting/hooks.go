package scripting

import (
	"context"
	"fmt"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/sessions/policy"
)

const hookLimit = 2 * time.Second

// hooks are a state's permission hooks.
type hooks struct {
	functions []*lua.LFunction
}

// add registers a hook; the caller holds the state's lock.
func (h *hooks) add(fn *lua.LFunction) { h.functions = append(h.functions, fn) }

// openHookHelpers adds what hooks need to the module.
func (s *state) openHookHelpers() {}

// judge is the state's hooks as one policy.Hook. A hook that fails counts as ask.
func (s *state) judge(ctx context.Context, subject policy.Subject, action policy.Action) (said policy.Opinion) {
	ctx, cancel := context.WithTimeout(ctx, hookLimit)
	defer cancel()
	if err := s.acquire(ctx); err != nil {
		return policy.Opinion{Verdict: policy.Ask, Source: "lua", Reason: "the script is busy"}
	}
	defer s.release()
	for _, fn := range s.hooks.functions {
		table, _ := toLua(s.root, action)
		s.root.SetField(table, "session", lua.LString(subject.Session))
		opinion := policy.Opinion{Source: fmt.Sprintf("%s:%d", fn.Proto.SourceName, fn.Proto.LineDefined)}
		results, err := s.protect(ctx, fn, nil, table)
		results = append(results, lua.LNil, lua.LNil)
		switch verdict := policy.Verdict(lua.LVAsString(results[0])); {
		case err == nil && results[0] == lua.LNil:
			continue
		case verdict == policy.Deny:
			return policy.Opinion{Verdict: verdict, Source: opinion.Source, Reason: lua.LVAsString(results[1])}
		case verdict == policy.Allow || verdict == policy.Ask:
			opinion.Verdict, opinion.Reason = verdict, lua.LVAsString(results[1])
		default:
			opinion.Verdict, opinion.Reason = policy.Ask, "the hook failed"
		}
		if said.Verdict != policy.Ask {
			said = opinion
		}
	}
	return said
}
