package scripting

import (
	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/sessions"
)

// on is m.on(event, handler).
func (s *state) on(L *lua.LState) int {
	if event := L.CheckString(1); event != "permission" {
		raise(L, fault.Usage.Errorf("there is no event %q", event).Try("%s", fault.Suggest(event, []string{"permission"})))
	}
	s.hooks.add(L.CheckFunction(2))
	return 0
}

// Watch implements runtime.Init.
func (s *state) Watch(*sessions.Session) {}
