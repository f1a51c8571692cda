package commands

import (
	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime/method"
)

func draftingVerbs() []*Verb {
	return []*Verb{
		Conversing(Define(Spec{
			Name:    "constitution",
			Summary: "Have an agent draft the project's principles, then adopt them",
			Long:    true,
			Watch:   WatchTurn,
			Help: "The agent may write only .meltemi/constitution.draft.md, which becomes the constitution on a yes. " +
				"While a draft is waiting, this verb without guidance shows it and runs no agent.",
			Examples: []string{
				`constitution -a claude "no new dependencies; every fix has a test"`, "constitution --yes",
			},
			Access: OwnProcess,
		}, inProject(constitution), showConstitution), inProject(constitutionDialogue)),
		Define(Spec{
			Name:    "explore",
			Summary: "Think a question through with an agent that can change nothing",
			Long:    true,
			Watch:   WatchTurn,
			Help: "The session is read-only whatever --autonomy says, and the verb fails if any file of the " +
				"project changes meanwhile.",
			Examples: []string{`explore -a codex "what would offline support take?"`},
			Access:   OwnProcess,
		}, inProject(func(c *Call, project *method.Documents, p exploreParams) (method.Draft, error) {
			return project.Explore(c.Context, &c.Caller, p.AgentChoice, p.Topic)
		}), showStrayed),
		Define(Spec{
			Name:    "propose",
			Summary: "Have an agent turn an idea into a proposal and spec deltas",
			Long:    true,
			Watch:   WatchTurn,
			Help: "The agent works in place and may write only the new change's folder. A draft that does not " +
				"validate goes back to it, twice at most.",
			Examples: []string{
				`propose -a claude "add dark mode"`,
				`propose -a gemini -n idle-timeout "las sesiones inactivas deben caducar"`,
			},
			Access: OwnProcess,
		}, inProject(func(c *Call, project *method.Documents, p proposeParams) (method.Draft, error) {
			return project.Propose(c.Context, &c.Caller, p.AgentChoice, p.Idea, p.Name)
		}), showDraft),
		Define(Spec{
			Name:    "plan",
			Summary: "Have an agent write a change's design and ordered tasks",
			Long:    true,
			Watch:   WatchTurn,
			Help: "It also fixes what `validate` finds. With no --agent, the agent, model and effort are those " +
				"that last wrote the change.",
			Examples: []string{"plan add-dark-mode", `plan add-dark-mode -a codex "at most five tasks"`},
			Access:   OwnProcess,
		}, onChange(func(c *Call, change *method.Change, p planParams) (method.Draft, error) {
			return change.Plan(c.Context, &c.Caller, p.AgentChoice, p.Guidance)
		}), showDraft),
	}
}

type exploreParams struct {
	Topic string `json:"topic" arg:"TOPIC" help:"what to find out" stdin:"true"`
	method.AgentChoice
}

type proposeParams struct {
	Idea string `json:"idea" arg:"IDEA" help:"what should change, in any language" stdin:"true"`
	Name string `json:"name,omitzero" short:"n" help:"what to call the change; by default it is made from the idea's first line"`
	method.AgentChoice
}

type planParams struct {
	ChangeArg
	Guidance string `json:"guidance,omitzero" arg:"[GUIDANCE]" help:"what the plan should take into account" stdin:"true"`
	method.AgentChoice
}

type constitutionParams struct {
	Guidance string `json:"guidance,omitzero" arg:"[GUIDANCE]" help:"what the principles should say" stdin:"true"`
	Yes      bool   `json:"yes,omitzero" short:"y" help:"adopt the draft without asking" access:"person"`
	method.AgentChoice
}

func constitution(c *Call, project *method.Documents, p constitutionParams) (method.Constitution, error) {
	r, err := project.Constitution()
	if err == nil && (p.Guidance != "" || r.Proposed == "") {
		r, err = project.DraftConstitution(c.Context, &c.Caller, p.AgentChoice, p.Guidance)
	}
	if err != nil || !p.Yes || r.ExitStatus() != 0 {
		return r, err
	}
	return project.Adopt(r)
}

func constitutionDialogue(c *Call, project *method.Documents, p constitutionParams) (bool, error) {
	if p.Yes {
		return false, nil
	}
	r, err := turnsShown(c, func(c *Call) (method.Constitution, error) { return constitution(c, project, p) })
	if err != nil {
		return true, err
	}
	showProposedConstitution(c.Console, r)
	if r.ExitStatus() != 0 {
		return true, Status(r.ExitStatus())
	}
	if !c.Console.Confirm(c.Context, "Adopt this as "+r.File+"?") {
		suggestNext(c.Console, "constitution --yes")
		return true, nil
	}
	r, err = project.Adopt(r)
	if err == nil {
		showConstitution(c.Console, r)
	}
	return true, err
}

// turnsShown runs a dialogue's agent work, and has it all on the screen before the dialogue goes on.
func turnsShown[R any](c *Call, work func(*Call) (R, error)) (R, error) {
	watched, finish := c.Watching(WatchTurn)
	defer finish()
	return work(watched)
}

func showProposedConstitution(console *Console, r method.Constitution) {
	if r.Draft != nil {
		showFindings(console.Out, r.Draft.Findings)
		showStrayed(console, *r.Draft)
	}
	switch {
	case r.Proposed == "":
	case r.Current == "":
		console.Out.Line("%s", view.Visible(r.Proposed).Trimmed().Wrap(console.Out.Width))
	default:
		console.Out.Print(view.Patch(view.Hunks(&r.Current, r.Proposed)))
	}
}

func showConstitution(console *Console, r method.Constitution) {
	if r.Adopted {
		console.Out.Line("%s adopted %s", verdictMark(true), r.File)
		suggestNext(console, "project")
		return
	}
	showProposedConstitution(console, r)
	if r.Proposed != "" {
		console.Err.Print(view.Notice("this is a draft, and binds nobody until it is adopted"))
		suggestNext(console, "constitution --yes")
	}
}

func showStrayed(console *Console, d method.Draft) {
	if len(d.Strayed) > 0 {
		text := "files that the agent may not write changed while it worked: " + prose.List(d.Strayed) +
			". Unless that was you, check them."
		console.Err.Print(view.Notice(text).Wrap(console.Err.Width))
	}
}

func showDraftOutcome(console *Console, d method.Draft) {
	showFindings(console.Out, d.Findings)
	showStrayed(console, d)
	switch {
	case d.Valid && d.Tasks > 0:
		console.Out.Line("%s %s has %s and %s",
			verdictMark(true), view.Bold(d.Change), prose.Count(d.Deltas, "delta"), prose.Count(d.Tasks, "task"))
	case d.Valid:
		console.Out.Line("%s %s has %s", verdictMark(true), view.Bold(d.Change), prose.Count(d.Deltas, "delta"))
	case len(d.Files) == 0:
		console.Out.Line("%s the agent wrote nothing for %s", verdictMark(false), view.Bold(d.Change))
	case len(d.Findings) > 0:
		console.Out.Line("%s %s still has %s after %s",
			verdictMark(false), view.Bold(d.Change), prose.Count(len(d.Findings), "finding"),
			prose.Count(d.Attempts, "turn"))
	}
	for _, file := range d.Files {
		console.Out.Line("  %s", file)
	}
}

func showDraft(console *Console, d method.Draft) {
	showDraftOutcome(console, d)
	switch {
	case d.Valid && d.Tasks > 0:
		suggestNext(console, "review "+d.Change, "implement "+d.Change+" -a "+d.Agent)
	case d.Valid || len(d.Files) > 0:
		suggestNext(console, "plan "+d.Change)
	}
}
