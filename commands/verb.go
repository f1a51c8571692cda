// Package commands is the verb table. Each verb is defined once here, and the command line, the
// shell, Lua, the socket, completion and the reference page are all made from that definition.
package commands

import (
	"reflect"
	"sync"

	"meltemi/internal/crash"
	"meltemi/internal/fault"
)

// Watch says how a console shows a verb's events while it runs.
type Watch int

// The ways to watch.
const (
	WatchNotices Watch = iota // one line each, on standard error
	WatchTurn                 // the answer on standard output, the rest on standard error
	WatchLog                  // everything, with prompts, on standard output
)

// Spec is what a verb says about itself.
type Spec struct {
	Name     string // "policy check" is a subcommand of "policy"
	Summary  string
	Help     string
	Examples []string // without the leading "meltemi"
	// Access says who may call it. There is no default: a verb that leaves it out is refused to everyone.
	Access Access
	Watch  Watch
	// Owns marks a verb that takes over a terminal or a process, so Lua and the socket refuse it.
	Owns bool
	// Prints marks a verb that a user defined, which unlike ours may use the console.
	Prints bool
	// Long marks a verb that waits on agents, so the shell runs it in the background.
	Long bool
	// Passthrough stops reading flags at the first argument.
	Passthrough bool
	// Yields marks a built-in verb whose name users were once free to take. On the command line and in the shell,
	// a verb of that name from init.lua runs in its place, with a notice. Lua and the socket keep the built-in one.
	Yields bool
	// NeverBlank names the options that are refused if they are given with no text. Otherwise an unset variable, as
	// in `--check "$CHECK"`, would count as leaving the option out.
	NeverBlank []string
}

// Verb is one entry of the table.
type Verb struct {
	Spec
	Group      string
	ParamsType reflect.Type
	ResultType reflect.Type
	// Params describes the fields of ParamsType.
	Params func() []Param

	run      func(c *Call, params any) (any, error)
	render   func(console *Console, result any) error
	converse func(c *Call, params any) (handled bool, err error)
	attach   func(c *Call, params any) error
}

// Define makes a verb. run never prints or prompts; render, which may be nil, shows its result to a person.
func Define[P, R any](spec Spec, run func(*Call, P) (R, error), render func(*Console, R)) *Verb {
	return &Verb{
		Spec: spec, ParamsType: reflect.TypeFor[P](), ResultType: reflect.TypeFor[R](),
		Params: sync.OnceValue(func() []Param { return describe(reflect.TypeFor[P]()) }),
		run: func(c *Call, params any) (any, error) {
			return run(c, *params.(*P))
		}, //nolint:forcetypeassert // made from ParamsType
		render: func(console *Console, result any) error {
			if typed, ok := result.(R); ok && render != nil {
				render(console, typed)
			}
			return nil
		},
	}
}

// Streaming gives v a renderer that reads the result as it shows it, and so can fail.
func Streaming[R any](v *Verb, render func(*Console, R) error) *Verb {
	v.render = func(console *Console, result any) error {
		if typed, ok := result.(R); ok {
			return render(console, typed)
		}
		return nil
	}
	return v
}

// Conversing gives v a dialogue, which runs in its place when a person is at a terminal and did not
// ask for JSON. A dialogue that returns false leaves the call to the verb itself.
func Conversing[P any](v *Verb, dialogue func(*Call, P) (handled bool, err error)) *Verb {
	v.converse = func(c *Call, params any) (bool, error) {
		return dialogue(c, *params.(*P))
	} //nolint:forcetypeassert // made from ParamsType
	return v
}

// Attaching gives v a form that hands the console's own streams to a program. It runs in v's place when a person
// did not ask for JSON, whether or not they are at a terminal.
func Attaching[P any](v *Verb, attached func(*Call, P) error) *Verb {
	v.attach = func(c *Call, params any) error {
		return attached(c, *params.(*P))
	} //nolint:forcetypeassert // made from ParamsType
	return v
}

// call is the one way a verb runs, whichever surface it was asked for on.
func (v *Verb) call(c *Call, params any) (result any, err error) {
	defer crash.Recover(&err)
	if err := v.validate(params); err != nil {
		return nil, err
	}
	if v.isForOwner(params) {
		return v.callOwner(c, params)
	}
	if err := v.authorize(c, params); err != nil {
		return nil, err
	}
	inner := *c
	inner.Verb = v
	if !v.Owns && !v.Prints { // an ordinary verb must behave the same wherever it is called from
		inner.Console = nil
		inner.Shell = nil
	}
	result, err = v.run(&inner, params)
	if err != nil {
		return nil, fault.From(err)
	}
	return result, nil
}

// Done is the result of a verb that has nothing to report.
type Done struct{}
