package commands

import (
	"meltemi/commands/view"
	"meltemi/internal/consent"
	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// Present is Invoke for the console: it shows the verb's work and outcome as the command line would.
func (c *Call) Present(name string, params any) error {
	verb, err := Lookup(name)
	if err != nil {
		return err
	}
	decoded, err := verb.decode(params)
	if err != nil {
		return err
	}
	return c.present(verb, decoded)
}

// present runs a verb for the console: it shows events as they come, asks for any confirmation, and
// renders the result or the failure. The error, if any, is a Status.
func (c *Call) present(verb *Verb, params any) error {
	if err := verb.validate(params); err != nil {
		return err
	}
	if id := verb.requestIn(params); id != 0 && c.Shell != nil {
		if err := c.Shell.Shown(id); err != nil {
			return c.Console.Fail(err)
		}
	}
	work := func(c *Call) error {
		return c.Console.Fail(crash.Guard(func() error { return c.runAndShow(verb, params) }))
	}
	open, mayGoOn := params.(interface{ goesOn() bool })
	if long := verb.Long || (mayGoOn && open.goesOn()); long && c.shellShowsSessions() {
		return c.Shell.Background(verb.Name, c, work)
	}
	return work(c)
}

// requestIn returns the number of the request that the verb answers, or 0.
func (v *Verb) requestIn(params any) int {
	for _, p := range v.Params() {
		if p.Complete == "request" {
			return int(p.in(params).Int())
		}
	}
	return 0
}

// shellShowsSessions reports whether the interactive shell is watching every session already.
func (c *Call) shellShowsSessions() bool { return c.Shell != nil && c.Shell.Interactive() }

// referring returns c with a console whose hints lead to the right session from c's folder.
func (c *Call) referring() *Call {
	console := *c.Console
	console.refer = c.Refer()
	inner := *c
	inner.Console = &console
	return &inner
}

func (c *Call) runAndShow(verb *Verb, params any) error {
	c = c.referring()
	watched, finish := c.Watching(verb.Watch)
	defer finish()
	if verb.attach != nil && c.personReads() {
		watched.Verb = verb
		return verb.attach(watched, params)
	}
	if verb.converse != nil && c.canConverse() {
		watched.Verb = verb
		if handled, err := verb.converse(watched, params); handled || err != nil {
			return err
		}
	}
	result, err := verb.call(watched, params)
	finish()
	if err != nil {
		return c.showFailed(verb, err)
	}
	if err := c.showResult(verb, result); err != nil {
		return err
	}
	shown, previews := result.(interface{ Previewed() consent.Preview })
	if previews && shown.Previewed().Question != "" {
		return c.confirm(verb, params, shown.Previewed())
	}
	if r, has := result.(interface{ ExitStatus() int }); has && r.ExitStatus() != 0 {
		return Status(r.ExitStatus())
	}
	return nil
}

// canConverse reports whether a person is at a terminal, and did not ask for JSON.
func (c *Call) canConverse() bool { return c.Console.Terminal != nil && c.personReads() }

// personReads reports whether the caller is a person, who did not ask for JSON.
func (c *Call) personReads() bool { return !c.Console.ForProgram() && c.Principal.IsPerson() }

// showFailed shows what was done before a failure, and returns the failure.
func (c *Call) showFailed(verb *Verb, err error) error {
	if verb.Watch == WatchLog && c.Context.Err() != nil { // Ctrl-C is how following ends, and needs no remedy
		return Status(fault.ExitCancelled)
	}
	if !c.Console.ForProgram() {
		_ = verb.render(c.Console, fault.From(err).Done) // the first failure is the one to report
	}
	return err
}

func (c *Call) showResult(verb *Verb, result any) error {
	console := c.Console
	if requests, lists := result.([]sessions.Request); lists && c.Shell != nil {
		defer c.Shell.Listed(requests)
	}
	if !console.ForProgram() || verb.Owns {
		return verb.render(console, result)
	}
	if events, holdsEvents := result.(interface{ each(sessions.Sink) error }); holdsEvents && console.Events {
		if err := events.each(console.printEvents); err != nil {
			return err
		}
		result = []sessions.Event{}
	}
	return console.printJSON(result)
}

// confirm puts a preview's question, and runs the verb again on a yes.
func (c *Call) confirm(verb *Verb, params any, preview consent.Preview) error {
	answer, takesYes := params.(interface{ Agree(consent.Preview) })
	if takesYes && c.canConverse() && c.Console.Confirm(c.Context, preview.Question) {
		answer.Agree(preview)
		return c.runAndShow(verb, params)
	}
	if !c.Console.ForProgram() {
		c.Console.Err.Line("%s", view.Dim("Nothing was done. Add --yes to go ahead."))
	}
	return Status(fault.ExitFailed)
}
