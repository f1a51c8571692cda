package commands

import (
	"slices"

	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime"
	"meltemi/sessions"
)

func leverVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "options", Summary: "List the options that a session's agent announces, with their values",
			Help:     "With an ID, it lists every value of that option.",
			Examples: []string{"options api", "options api model"},
			Access:   Anyone,
		}, onSession(listOptions), showOptions),
		Define(Spec{
			Name: "set-option", Summary: "Change a session's model, effort or another option", Long: true,
			Help: "The change waits for a running turn, and comes before any queued prompt. A model or effort is " +
				"kept, and set and verified again on every resume; those two can also be changed once the session " +
				"has ended. Options that bear on whether the agent asks are locked.",
			Examples: []string{"set-option api model opus", "set-option api effort high"},
			Access:   WithinReach,
		}, onSession(func(c *Call, s runtime.Handle, p setOptionParams) (runtime.OptionSet, error) {
			return s.SetOption(c.Context, p.OptionRequest)
		}), showOptionSet),
	}
}

type optionsParams struct {
	SessionArg
	ID string `json:"id,omitzero" arg:"[ID]" help:"one option, to list all its values" complete:"option"`
}

func listOptions(c *Call, session runtime.Handle, p optionsParams) (runtime.SessionOptions, error) {
	all, err := session.Options(c.Context)
	if err != nil || p.ID == "" {
		return all, err
	}
	return all.Only(p.ID)
}

// fitsBesideID is how much of a list of values a narrow terminal is sure to show.
const fitsBesideID = 40

func showOptions(console *Console, r runtime.SessionOptions) {
	switch {
	case len(r.Options) == 0:
		console.Err.Line("%s", view.Dim(r.Agent+" announced no options."))
		return
	case r.ID != "":
		showChoices(console, r.Options[0].Values, r.Options[0].Current)
	default:
		var rows [][]any
		for _, option := range r.Options {
			values := view.Text(prose.List(option.Words()))
			if option.Locked {
				values = view.Dim("locked: it bears on what is asked")
			}
			rows = append(rows, []any{view.Bold(option.ID), option.Current, values})
		}
		console.Out.Table([]string{"ID", "CURRENT", "VALUES"}, rows)
		if slices.ContainsFunc(r.Options, func(o sessions.Option) bool {
			return !o.Locked && len(prose.List(o.Words())) > fitsBesideID
		}) {
			console.Err.Line("%s", view.Dim(view.Sprintf("`options %s ID` lists every value of one.", r.Name)))
		}
	}
	if !r.Live {
		console.Err.Line("%s", view.Dim(view.Sprintf("%s has ended; this is what %s last announced.", r.Name, r.Agent)))
	}
}

// showChoices lists values one to a line, each first on its line and never cut, so that it can be copied.
func showChoices(console *Console, choices []sessions.Choice, current string) {
	width := 0
	for _, choice := range choices {
		width = max(width, view.Text(choice.Value).Width())
	}
	for _, choice := range choices {
		var name, mark view.Styled
		if choice.Name != choice.Value {
			name = view.Dim(view.Text(choice.Name).Fit(60))
		}
		if choice.Value == current {
			mark = view.Green("(current)")
		}
		value := view.Text(choice.Value).Fit(1 << 10)
		if about := view.Join(" ", name, mark); about != "" {
			value += view.Sprintf("%*s%s", min(width, 40)-min(value.Width(), 40)+2, "", about)
		}
		console.Out.Line("%s", value)
	}
}

type setOptionParams struct {
	SessionArg
	runtime.OptionRequest
}

func showOptionSet(console *Console, r runtime.OptionSet) {
	switch {
	case !r.Live:
		console.Out.Line("%s: %s will be %s when it resumes", view.Bold(r.Name), r.ID, r.Value)
	case !console.InShell: // the shell shows the session's own notice
		console.Out.Line("%s: %s is now %s", view.Bold(r.Name), r.ID, r.Value)
	}
}

func init() {
	completers["model"] = completeLever(sessions.ModelLever)
	completers["effort"] = completeLever(sessions.EffortLever)
	completers["option"] = func(c *Call, given func(string) string) (all []Completion) {
		for _, option := range rememberedOptions(c, given("session")) {
			if !option.Locked {
				all = append(all, Completion{option.ID, option.Name})
			}
		}
		return all
	}
	completers["option-value"] = func(c *Call, given func(string) string) []Completion {
		if option, _ := rememberedOptions(c, given("session")).Find(given("id")); !option.Locked {
			return completeChoices(nil, option)
		}
		return nil
	}
}

// rememberedOptions starts no agent and contacts no other process.
func rememberedOptions(c *Call, ref string) sessions.Options {
	session, err := c.Daemon.Find(&c.Caller, ref)
	if err != nil {
		return nil
	}
	if own, isOwn := runtime.Own(session); isOwn {
		return own.Options()
	}
	return c.Daemon.Store.Announced(session.Found().Header.Agent).Read()
}

func completeLever(lever sessions.Lever) completer {
	return func(c *Call, given func(string) string) (all []Completion) {
		project, err := c.Daemon.Projects.Load(c.Dir)
		if err != nil {
			return nil
		}
		agent, _ := project.Fleet.Resolve(given("agent"))
		options := c.Daemon.Store.Announced(agent.Name).Read()
		if options == nil { // a profile that has not run yet
			options = c.Daemon.Store.Announced(agent.Entry.ID).Read()
		}
		for _, option := range options.Of(lever) {
			all = completeChoices(all, option)
		}
		return all
	}
}

func completeChoices(all []Completion, option sessions.Option) []Completion {
	all = slices.Grow(all, len(option.Values))
	for _, choice := range option.Values {
		if choice.Name == choice.Value {
			choice.Name = ""
		}
		all = append(all, Completion{choice.Value, choice.Name})
	}
	return all
}
