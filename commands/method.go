package commands

import (
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime/method"
	"meltemi/runtime/spec"
)

func methodVerbs() []*Verb {
	completers["change"] = completeChanges
	completers["capability"] = completeCapabilities
	return slices.Concat(draftingVerbs(), []*Verb{reviewVerb()}, deliveryVerbs(), []*Verb{
		Define(Spec{
			Name: "validate", Summary: "Check the living specs, or one change against them",
			Help: "Each finding reads file:line [rule] message, and any finding makes the exit status 1. The " +
				"direction documents are checked either way.",
			Examples: []string{"validate", "validate add-dark-mode", "validate --all --json"},
			Access:   Anyone,
		}, inProject(func(_ *Call, project *method.Documents, p validateParams) (method.Validation, error) {
			return project.Validate(p.Change, p.All)
		}), showValidation),
		Define(Spec{
			Name: "changes", Summary: "List the open changes, and what each needs next",
			Examples: []string{"changes", "changes --archived"},
			Access:   Anyone,
		}, inProject(func(c *Call, project *method.Documents, p changesParams) ([]method.Summary, error) {
			if p.Archived {
				return project.Archived()
			}
			return project.Changes(c.Context)
		}), showChanges),
		Define(Spec{
			Name: "specs", Summary: "List the living specs, or print one",
			Examples: []string{"specs", "specs auth", "specs --json"},
			Access:   Anyone,
		}, inProject(func(_ *Call, project *method.Documents, p specsParams) ([]method.Capability, error) {
			return project.Capabilities(p.Capability)
		}), showSpecs),
		Define(Spec{
			Name: "project", Summary: "Write the project's context into AGENTS.md, CLAUDE.md and GEMINI.md",
			Help: "The constitution, the direction and the active change go into one marked block, and every other " +
				"byte of those files stays. This is how they reach an agent that Meltemi does not drive.",
			Examples: []string{
				"project", "project add-dark-mode --file .github/copilot-instructions.md", "project --dry-run",
			},
			Access: OwnProcess,
		}, inProject(func(_ *Call, project *method.Documents, p projectParams) (method.Projection, error) {
			return project.Project(p.Change, p.File, p.DryRun)
		}), showProjection),
	})
}

// ChangeArg is embedded first in the parameters of a verb that acts on one change.
type ChangeArg struct {
	Change string `json:"change" arg:"CHANGE" help:"an open change" complete:"change"`
}

func (a ChangeArg) changeName() string { return a.Change }

// inProject makes a verb's run function from one that is given the method's files.
func inProject[P, R any](run func(*Call, *method.Documents, P) (R, error)) func(*Call, P) (R, error) {
	return func(c *Call, p P) (none R, err error) {
		project, err := method.Open(c.Daemon, c.Dir)
		if err != nil {
			return none, err
		}
		return run(c, project, p)
	}
}

// onChange is inProject for a verb that is given its change.
func onChange[P interface{ changeName() string }, R any](
	run func(*Call, *method.Change, P) (R, error),
) func(*Call, P) (R, error) {
	return inProject(func(c *Call, project *method.Documents, p P) (none R, err error) {
		change, err := project.Change(p.changeName())
		if err != nil {
			return none, err
		}
		return run(c, change, p)
	})
}

func completeChanges(c *Call, _ func(string) string) (all []Completion) {
	if project, err := method.Open(c.Daemon, c.Dir); err == nil {
		names, _ := project.ChangeNames()
		for _, name := range names {
			all = append(all, Completion{Word: name})
		}
	}
	return all
}

func completeCapabilities(c *Call, _ func(string) string) (all []Completion) {
	if project, err := method.Open(c.Daemon, c.Dir); err == nil {
		capabilities, _ := project.Capabilities("")
		for _, capability := range capabilities {
			all = append(all, Completion{capability.Capability, capability.Purpose})
		}
	}
	return all
}

type validateParams struct {
	Change string `json:"change,omitzero" arg:"[CHANGE]" help:"a change to check, and merge without writing" complete:"change"`
	All    bool   `json:"all,omitzero" help:"check the living specs and every open change"`
}

type changesParams struct {
	Archived bool `json:"archived,omitzero" help:"list the archived changes instead"`
}

type specsParams struct {
	Capability string `json:"capability,omitzero" arg:"[CAPABILITY]" help:"the spec to print" complete:"capability"`
}

type projectParams struct {
	Change string   `json:"change,omitzero" arg:"[CHANGE]" help:"the active change, when several are open" complete:"change"`
	File   []string `json:"file,omitempty" help:"another instruction file, from the project's root; may be repeated" complete:"file"`
	DryRun bool     `json:"dry_run,omitzero" help:"write nothing, and exit 1 if a file is out of date"`
}

func showFindings(out *view.Stream, findings []spec.Finding) {
	for _, f := range findings {
		out.Line("%s:%d %s %s", f.File, f.Line, view.Red("["+f.Rule+"]"), f.Message)
	}
}

// verdictMark is the tick or the cross before a closing line.
func verdictMark(good bool) view.Styled {
	if good {
		return view.Green("✓")
	}
	return view.Red("✗")
}

// suggestNext says, beside the result, which commands could follow.
func suggestNext(console *Console, commands ...string) {
	prefix := "meltemi "
	if console.InShell {
		prefix = ""
	}
	for i, command := range commands {
		label := "next:"
		if i > 0 {
			label = "  or:"
		}
		console.Err.Line("%s", view.Dim("  "+label+" "+prefix+command))
	}
}

func showValidation(console *Console, v method.Validation) {
	showFindings(console.Out, v.Findings)
	switch {
	case !v.Valid:
		console.Err.Line("%s %s", verdictMark(false), prose.Count(len(v.Findings), "finding"))
	case v.Change != "":
		console.Out.Line("%s %s is valid", verdictMark(true), view.Bold(v.Change))
	default:
		console.Out.Line("%s no findings in %s", verdictMark(true), prose.Count(v.Specs, "spec"))
	}
}

func showChanges(console *Console, changes []method.Summary) {
	if len(changes) == 0 {
		console.Err.Line("%s", view.Dim("There are none. `propose IDEA` starts a change."))
	}
	var rows [][]any
	for _, s := range changes {
		if s.Next == "" {
			rows = append(rows, []any{view.Bold(s.Name), s.Archived})
			continue
		}
		review := view.Sprintf("%d/%d", s.Approved, s.Deltas)
		tasks := view.Sprintf("%d/%d", s.TasksDone, s.Tasks)
		next := view.Cyan(s.Next)
		if s.Rejected > 0 {
			review += view.Red(view.Sprintf(", %d rejected", s.Rejected))
		}
		if s.Findings > 0 {
			next += view.Red(" (" + prose.Count(s.Findings, "finding") + ")")
		}
		rows = append(rows, []any{view.Bold(s.Name), "", strings.Join(s.Capabilities, ", "), review, tasks, next})
	}
	console.Out.Table([]string{"CHANGE", "ARCHIVED", "SPECS", "APPROVED", "TASKS", "NEXT"}, rows)
}

func showSpecs(console *Console, capabilities []method.Capability) {
	if len(capabilities) == 0 {
		console.Err.Line("%s", view.Dim("There are no living specs yet. `archive` makes them from a change."))
	}
	var rows [][]any
	for _, capability := range capabilities {
		if capability.Text != "" {
			console.Out.Line("%s", view.Clean(capability.Text).Trimmed())
			return
		}
		scenarios := 0
		for _, r := range capability.Requirements {
			scenarios += len(r.Scenarios)
		}
		rows = append(rows, []any{
			view.Bold(capability.Capability), len(capability.Requirements), scenarios, capability.Purpose,
		})
	}
	console.Out.Table([]string{"CAPABILITY", "REQUIREMENTS", "SCENARIOS", "PURPOSE"}, rows)
}

func showProjection(console *Console, r method.Projection) {
	var rows [][]any
	for _, file := range r.Files {
		state := view.Green(file.State)
		switch {
		case file.State == "link":
			state = view.Dim("a link to " + file.Link)
		case file.State == "current":
			state = view.Dim("up to date")
		case r.DryRun:
			state = view.Yellow("would be " + file.State)
		}
		rows = append(rows, []any{file.File, state})
	}
	console.Out.Table(nil, rows)
}
