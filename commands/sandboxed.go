package commands

import (
	"os"
	"reflect"
	"slices"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/wire"
)

// A meltemi that runs in a sandbox finds no session there. It sends the verbs on sessions to its own session's
// endpoint, and runs the others itself, on what the sandbox shows.

// openToSandbox lists the verbs that an owner runs for a sandboxed process, each for the caller's own session and
// those that it has opened. None writes to the user's files.
var openToSandbox = []string{
	"session", "dispatch", "direct", "wait", "queue", "cancel", "close", "log", "export", "options", "set-option",
	"diff", "checkpoints", "policy check", "policy list",
}

func namesSession(params any) bool {
	_, names := params.(interface{ sessionRef() string })
	return names
}

func (c *Call) requireInSandbox(v *Verb, params any) error {
	doing := "run `" + v.Name + "` from a sandbox"
	switch {
	case !slices.Contains(openToSandbox, v.Name):
		return c.Principal.Refuse("%s", doing)
	case namesSession(params):
		return c.requireSession(OwnSession, doing, params)
	}
	return nil
}

// endpoint returns the socket that this process must use if it is in a sandbox, or nothing.
func endpoint() string { return os.Getenv(sandbox.EndpointVariable) }

// isForOwner reports whether a call must leave the sandbox that this process is in.
func (v *Verb) isForOwner(params any) bool {
	return endpoint() != "" && !v.Owns && !v.Prints && (namesSession(params) || slices.Contains(openToSandbox, v.Name))
}

func (v *Verb) callOwner(c *Call, params any) (any, error) {
	if !fspath.Exists(endpoint()) {
		return nil, fault.InsideScope.Errorf("a check, a hook or `exec` in a sandbox cannot run `%s`", v.Name).
			Try("run this in a terminal of your own")
	}
	result := reflect.New(v.ResultType)
	err := wire.Call{From: c.Origin, Method: v.Name, Params: params, Result: result.Interface()}.
		Forward(c.Context, endpoint())
	if err != nil {
		return nil, fault.From(err)
	}
	return result.Elem().Interface(), nil
}
