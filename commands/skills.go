package commands

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/fleet/skills"
	"meltemi/internal/fault"
)

func skillVerbs() []*Verb {
	return append([]*Verb{
		Define(Spec{
			Name: "skills", Summary: "List the skills that agents load, and where each copy is",
			Help:     "It reads each agent's folders, whether or not that agent is installed.",
			Examples: []string{"skills", "skills release-notes", "skills --agent claude", "skills --json"},
		}, listSkills, showSkills),
		Define(Spec{
			Name: "skills show", Summary: "Show a skill's copies, files and instructions",
			Examples: []string{"skills show release-notes", "skills show ~/.claude/skills/release-notes"},
		}, describeSkill, showSkill),
		Define(Spec{
			Name: "skills delete", Summary: "Delete exactly one copy of a skill",
			Help: "A skill with several copies must be named by path. Of a link, only the link is deleted. " +
				"Built-in copies and those of plugins are protected.",
			Examples: []string{"skills delete release-notes", "skills delete .claude/skills/release-notes --yes"},
		}, deleteSkill, showSkillDeletion),
	}, pluginVerbs()...)
}

func init() {
	completers["skill"] = func(c *Call, given func(string) string) (all []Completion) {
		found, _ := scanSkills(c, given("agent"))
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

// scanSkills reads the folders of every agent, so that what one copy means to the others is known, and then narrows to
// only.
func scanSkills(c *Call, only string) (skills.Inventory, error) {
	project, err := c.Daemon.Project(c.Dir)
	if err != nil {
		return skills.Inventory{}, err
	}
	var agents []fleet.Agent
	for _, name := range project.Fleet.Names() {
		if agent, err := project.Fleet.Lookup(name); err == nil { // `fleet` reports a broken profile
			agents = append(agents, agent)
		}
	}
	found := skills.Scan(skills.Sources(agents, c.Dir, treeOf(c.Dir)), treeOf(c.Dir))
	if only == "" {
		return found, nil
	}
	agent, err := project.Fleet.Lookup(only)
	if err != nil {
		return skills.Inventory{}, err
	}
	return found.Of(skills.Holder(agents, agent)), nil
}

// treeOf is the root of the git tree that dir is in, a linked worktree included, or else dir.
func treeOf(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

func (a SkillArg) find(c *Call) (skills.Inventory, skills.Skill, error) {
	found, err := scanSkills(c, a.Agent)
	if err != nil {
		return found, skills.Skill{}, err
	}
	path := c.Path(a.Skill)
	// As listings print it; Lua and the shell expand nothing.
	if rest, under := strings.CutPrefix(filepath.ToSlash(a.Skill), "~/"); under {
		home, _ := os.UserHomeDir()
		path = filepath.Join(home, rest)
	}
	skill, err := found.Find(a.Skill, path)
	return found, skill, err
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
		_, skill, err := SkillArg(p).find(c)
		return []skills.Skill{skill}, err
	}
	found, err := scanSkills(c, p.Agent)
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
	_, skill, err := p.find(c)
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
	out.Line("%s", hanging(out, "           ", view.Visible(view.Count(len(files), "file")+": "+fault.List(files))))
}

type deleteSkillParams struct {
	SkillArg
	Confirm
}

// SkillDeletion is the result of `skills delete`.
type SkillDeletion struct {
	Preview
	Copy    skills.Copy `json:"copy"`
	Files   []string    `json:"files"`        // none for a link
	Breaks  []string    `json:"breaks_links"` // other copies that lead to this one
	Deleted bool        `json:"deleted"`
}

func deleteSkill(c *Call, p deleteSkillParams) (result SkillDeletion, err error) {
	found, skill, err := p.find(c)
	if err != nil {
		return result, err
	}
	result.Copy, err = found.Deletable(skill)
	if err != nil {
		return result, err
	}
	contents, err := result.Copy.Contents()
	if err != nil {
		return result, err
	}
	question := "Delete this link?"
	if result.Copy.LinksTo == "" {
		result.Files = contents.Files
		question = "Delete this copy, with its " + view.Count(len(contents.Files), "file") + "?"
	}
	result.Breaks = found.LinksInto(result.Copy)
	switch {
	case !p.Yes:
		result.Preview = Preview{Question: question, Token: contents.Token}
		return result, nil
	case p.Expect != "" && p.Expect != contents.Token:
		return result, fault.Refused.Errorf("%s has changed since it was shown", result.Copy.Path).
			Try("run the command again, and look at what it holds now")
	}
	if err := c.CheckPerson("delete a skill"); err != nil {
		return result, err
	}
	result.Deleted = true
	return result, result.Copy.Delete()
}

func showSkillDeletion(console *Console, d SkillDeletion) {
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
