package machine

import (
	"cmp"
	"os"
	"path/filepath"

	"meltemi/fleet"
	"meltemi/fleet/skills"
	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
)

// SkillDeletion is the result of `skills delete`.
type SkillDeletion struct {
	consent.Preview
	Copy    skills.Copy `json:"copy"`
	Files   []string    `json:"files"`        // none for a link
	Breaks  []string    `json:"breaks_links"` // other copies that lead to this one
	Deleted bool        `json:"deleted"`
}

// Skills lists the skills on this machine. It reads every agent's folders, because agents share some. If the
// argument only names an agent, the result is narrowed to the skills which that agent loads.
func (m Machine) Skills(only string) (skills.Inventory, error) {
	p, err := m.project()
	if err != nil {
		return skills.Inventory{}, err
	}
	var agents []fleet.Agent
	for _, name := range p.Fleet.Names() {
		if agent, err := p.Fleet.Lookup(name); err == nil { // `fleet` reports a broken profile
			agents = append(agents, agent)
		}
	}
	found := skills.Scan(skills.Sources(agents, m.Caller.Dir, m.tree()), m.tree())
	if only == "" {
		return found, nil
	}
	agent, err := p.Fleet.Lookup(only)
	if err != nil {
		return skills.Inventory{}, err
	}
	return found.Of(skills.Holder(agents, agent)), nil
}

// tree is the root of the git tree that the caller is in, a linked worktree included, or else their folder.
func (m Machine) tree() string {
	isCheckout := func(dir string) bool { return fspath.Exists(dir, ".git") }
	return cmp.Or(fspath.Nearest(m.Caller.Dir, isCheckout), m.Caller.Dir)
}

// FindSkill finds a skill by its name, or by the path of one copy.
func (m Machine) FindSkill(ref, agent string) (skills.Inventory, skills.Skill, error) {
	found, err := m.Skills(agent)
	if err != nil {
		return found, skills.Skill{}, err
	}
	// Listings print a path with ~, and neither Lua nor the shell expands that.
	home, _ := os.UserHomeDir()
	skill, err := found.Find(ref, m.Caller.Path(fspath.UnderHome(home, filepath.ToSlash(ref))))
	return found, skill, err
}

// DeleteSkill deletes exactly one copy of a skill.
func (m Machine) DeleteSkill(ref, agent string, confirm consent.Confirm) (result SkillDeletion, err error) {
	found, skill, err := m.FindSkill(ref, agent)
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
		question = "Delete this copy, with its " + prose.Count(len(contents.Files), "file") + "?"
	}
	result.Breaks = found.LinksInto(result.Copy)
	switch {
	case !confirm.Yes:
		result.Preview = consent.Preview{Question: question, Token: contents.Token}
		return result, nil
	case confirm.Holds(contents.Token) != nil:
		return result, fault.Refused.Errorf("%s has changed since it was shown", result.Copy.Path).
			Try("run the command again, and look at what it holds now")
	}
	result.Deleted = true
	return result, result.Copy.Delete()
}
