package commands

import (
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/fleet/skills"
	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/runtime/machine"
)

func skillVerbs() []*Verb {
	return append([]*Verb{
		Define(Spec{
			Name: "skills", Summary: "List the skills that agents load, and where each copy is",
			Help:     "It reads each agent's folders, whether or not that agent is installed.",
			Examples: []string{"skills", "skills release-notes", "skills --agent claude", "skills --json"},
			Access:   Anyone,
		}, listSkills, showSkills),
		Define(Spec{
			Name: "skills show", Summary: "Show a skill's copies, files and instructions",
			Examples: []string{"skills show release-notes", "skills show ~/.claude/skills/release-notes"},
			Access:   Anyone,
		}, describeSkill, showSkill),
		Define(Spec{
			Name: "skills delete", Summary: "Delete exactly one copy of a skill",
			Help: "A skill with several copies must be named by path. Of a link, only the link is deleted. " +
				"Built-in copies and those of plugins are protected.",
			Examples: []string{"skills delete release-notes", "skills delete .claude/skills/release-notes --yes"},
			Access:   Anyone,
		}, func(c *Call, p deleteSkillParams) (machine.SkillDeletion, error) {
			return c.machine().DeleteSkill(p.Skill, p.Agent, p.Confirm)
		}, showSkillDeletion),
	}, pluginVerbs()...)
}

func init() {
	completers["skill"] = func(c *Call, given func(string) string) (all []Completion) {
		found, _ := c.machine().Skills(given("agent"))
		for _, skill := range found.Skills {
			all = append(all, Completion{skill.Name, skill.Description})
		}
		return all
	}
}

// SkillsOf narrows a verb about skills or plugins to one agent.
type SkillsOf struct {
	Agent string `json:"agent,omitzero" short:"a" help:"only what this agent or profile loads" complete:"agent"`
}

// SkillArg names a skill, or one copy of it.
type SkillArg struct {
	Skill string `json:"skill" arg:"SKILL" help:"a name, or the path of one copy" complete:"skill"`
	SkillsOf
}

// listedDespite returns what could be read. If a file could not, that is the error, and the rest is what was done.
func listedDespite[T any](all []T, problems []error) ([]T, error) {
	if len(problems) == 0 {
		return all, nil
	}
	failure := fault.From(problems[0])
	for _, other := range problems[1:] {
		failure.Message += "\n" + other.Error()
	}
	if len(all) == 0 {
		return nil, failure
	}
	return nil, failure.After(all)
}

type listSkillsParams struct {
	Skill string `json:"skill,omitzero" arg:"[SKILL]" help:"list only this one's copies" complete:"skill"`
	SkillsOf
}

func listSkills(c *Call, p listSkillsParams) ([]skills.Skill, error) {
	if p.Skill != "" {
		_, skill, err := c.machine().FindSkill(p.Skill, p.Agent)
		return []skills.Skill{skill}, err
	}
	found, err := c.machine().Skills(p.Agent)
	if err != nil {
		return nil, err
	}
	return listedDespite(found.Skills, found.Problems)
}

func showSkills(console *Console, all []skills.Skill) {
	if len(all) == 0 {
		console.Err.Line("%s",
			view.Dim("No skills were found. A skill is a folder with a SKILL.md, as in .agents/skills/NAME."))
	}
	for _, skill := range all {
		heading := view.Join("  ", view.Bold(skill.Name), view.Text(skill.Description))
		if console.Out.Width > 0 {
			heading = heading.Fit(console.Out.Width)
		}
		console.Out.Line("%s", heading)
		for _, c := range skill.Copies {
			showSkillCopy(console.Out, c)
		}
	}
}

// showSkillCopy never cuts a path short: it is what `skills delete` takes.
func showSkillCopy(out *view.Stream, c skills.Copy) {
	const indent = "           "
	out.Line("  %-7s  %s", string(c.Scope), view.Visible(view.ShortPath(c.Path)))
	if c.LinksTo != "" {
		out.Line("%s", view.Dim(view.Visible(indent+"a link to "+view.ShortPath(c.LinksTo))))
	}
	if c.Problem != "" {
		out.Line("%s", view.Red(c.Problem).Indent(indent))
	}
	loaders := "for " + strings.Join(c.Agents, ", ")
	if len(c.Agents) == 0 {
		loaders = "disabled"
	}
	if c.Plugin != "" {
		loaders = "from " + c.Plugin + ", " + loaders
	}
	out.Line("%s", hanging(out, indent, view.Dim(loaders)))
}

// hanging indents text, and on a terminal wraps it inside that indent.
func hanging(out *view.Stream, indent, text view.Styled) view.Styled {
	if out.Width > 2*len(indent) {
		text = text.Wrap(out.Width - len(indent))
	}
	return text.Indent(indent)
}

// SkillDetail is the result of `skills show`.
type SkillDetail struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Agents      []string          `json:"agents"`
	Copies      []SkillCopyDetail `json:"copies"`
}

// SkillCopyDetail is a copy with what it holds.
type SkillCopyDetail struct {
	skills.Copy
	Files        []string `json:"files"`
	Instructions string   `json:"instructions"`
}

func describeSkill(c *Call, p SkillArg) (SkillDetail, error) {
	_, skill, err := c.machine().FindSkill(p.Skill, p.Agent)
	detail := SkillDetail{Name: skill.Name, Description: skill.Description, Agents: skill.Agents}
	for _, one := range skill.Copies {
		contents, err := one.Contents()
		if err != nil {
			one.Problem = err.Error()
		}
		detail.Copies = append(detail.Copies, SkillCopyDetail{one, contents.Files, one.Instructions()})
	}
	return detail, err
}

func showSkill(console *Console, skill SkillDetail) {
	out := console.Out
	out.Line("%s", view.Join("\n", view.Bold(skill.Name), hanging(out, "", view.Text(skill.Description))))
	for i, c := range skill.Copies {
		out.Line("")
		showSkillCopy(out, c.Copy)
		showSkillFiles(out, c.Files)
		same := slices.IndexFunc(skill.Copies[:i], func(o SkillCopyDetail) bool {
			return o.Instructions == c.Instructions
		})
		if same >= 0 {
			out.Line("\n    %s", view.Dim("(the same instructions as "+view.ShortPath(skill.Copies[same].Path)+")"))
		} else if c.Instructions != "" {
			out.Line("\n%s", hanging(out, "    ", view.Text(c.Instructions)))
		}
	}
}

func showSkillFiles(out *view.Stream, files []string) {
	out.Line("%s", hanging(out, "           ", view.Visible(prose.Count(len(files), "file")+": "+prose.List(files))))
}

type deleteSkillParams struct {
	SkillArg
	consent.Confirm
}

func showSkillDeletion(console *Console, d machine.SkillDeletion) {
	out := console.Out
	if d.Deleted {
		out.Line("deleted %s", view.Visible(view.ShortPath(d.Copy.Path)))
	} else {
		out.Line("%s", view.Bold(d.Copy.Name))
		showSkillCopy(out, d.Copy)
		if len(d.Files) > 0 {
			showSkillFiles(out, d.Files)
		}
	}
	for _, link := range d.Breaks {
		out.Line("%s", view.Yellow(view.Visible("this leaves a broken link: "+view.ShortPath(link))))
	}
}
