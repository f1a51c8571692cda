package scripting

import (
	"context"
	"time"

	"github.com/tidwall/gjson"
	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime/govern"
)

// policyTestLimit bounds one test.
const policyTestLimit = time.Minute

type policyTest struct {
	name string
	fn   *lua.LFunction
}

// defineTest is m.test(name, fn). Only `policy test` runs fn.
func (s *state) defineTest(L *lua.LState) int {
	s.hooks.tests = append(s.hooks.tests, policyTest{L.CheckString(1), L.CheckFunction(2)})
	return 0
}

// expect is m.expect(verdict, request), where request is a command line or the options of `policy check`.
func (s *state) expect(L *lua.LState) int {
	want := L.CheckString(1)
	request, err := toJSON(L.CheckAny(2))
	must(L, err)
	if request.Kind() == '"' {
		request = jsonx.Raw(`{"command":` + string(request) + `}`)
	}
	// A test must give one answer on every machine, so it has a sandbox only if it asks for that level.
	params := request
	if request.Kind() == '{' && gjson.GetBytes(request, "autonomy").Str != string(autonomy.Sandboxed) {
		params = jsonx.Raw(jsonx.Merge(`{"here":true}`, string(request)))
	}
	var result any
	c := s.jobOf(L).call
	s.Await(L, func(ctx context.Context) {
		c.Context = ctx
		result, err = c.Invoke("policy check", params)
	})
	must(L, err)
	if checked, _ := result.(commands.PolicyVerdict); string(checked.Verdict) != want {
		raise(L,
			fault.Failed.Errorf("%s: expected %s, got %s from %s",
				checked.Summary, want, checked.Verdict, checked.Source).
				Try("`policy check` explains the verdict"))
	}
	return 0
}

// Test implements govern.Init.
func (files initFiles) Test(ctx context.Context) (cases []govern.Case) {
	for _, s := range files {
		for _, test := range s.hooks.tests { // fixed once the file has loaded
			outcome := govern.Case{Source: definedAt(test.fn), Name: test.name}
			if err := s.runPolicyTest(ctx, test.fn); err != nil {
				outcome.Problem = err.Error()
			}
			cases = append(cases, outcome)
		}
	}
	return cases
}

func (s *state) runPolicyTest(ctx context.Context, fn *lua.LFunction) error {
	c := s.home.call
	var cancel context.CancelFunc
	c.Context, cancel = context.WithTimeoutCause(ctx, policyTestLimit,
		fault.Lua.Errorf("it is still running after %s", policyTestLimit))
	defer cancel()
	c.Console = s.home.console
	j := newJob(&c)
	defer j.abort(nil)
	defer j.endSessions()
	return s.perform(j, func(ctx context.Context) error {
		_, err := s.Protect(ctx, fn)
		return err
	})
}
