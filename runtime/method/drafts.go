package method

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"strings"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/spec"
)

// Explore has an agent answer a question about the project, and fails if any file changes meanwhile.
func (p *Documents) Explore(
	ctx context.Context, caller *runtime.Caller, agent AgentChoice, topic string,
) (Draft, error) {
	return p.author(ctx, caller, agent, commission{stem: "explore", begin: func(briefing string) (string, error) {
		return explorePrompt(briefing, topic), nil
	}})
}

// reserve keeps two runs from doing the same work on one change at once.
func (p *Documents) reserve(change, work string) (*claim.Claim, error) {
	held, err := claim.Take(p.dataPath("."+spec.Digest(change)+"."+work), change)
	if errors.Is(err, claim.ErrHeld) {
		return nil, fault.Refused.Errorf("%s is being %s right now", change, work).
			Try("wait for that to end; `sessions` shows it")
	}
	return held, err
}

// Propose has an agent write a new change's proposal and deltas. An empty name is made from the idea.
func (p *Documents) Propose(
	ctx context.Context, caller *runtime.Caller, agent AgentChoice, idea, name string,
) (d Draft, err error) {
	if strings.TrimSpace(idea) == "" {
		return d, fault.Usage.Errorf("the idea is empty").Try("say in a sentence what should change")
	}
	name = spec.Key(name)
	if name != "" && spec.ChangeName(name) != name {
		return d, fault.Usage.Errorf("%q cannot be a change's name", name).
			Try("use up to %d bytes of lowercase words joined by hyphens, such as %s",
				spec.MaxChangeName, spec.ChangeName(name))
	}
	name = cmp.Or(name, spec.ChangeName(idea))
	held, err := p.reserve(name, "drafted")
	if err != nil {
		return d, err
	}
	defer held.Release()
	folder := p.changeFolder(name)
	if files, folders, err := p.entries(folder); err != nil || len(files)+len(folders) > 0 {
		return d, fault.ChangeExists.Errorf("the change %s exists already", name).
			Try("give another --name, or revise that one with `review %s --comment TEXT`", name)
	}
	var made journal
	defer made.undo() // a draft that wrote nothing leaves nothing
	d, err = p.author(ctx, caller, agent, commission{
		stem: draftStem(name), place: folder,
		begin: func(briefing string) (string, error) {
			made.need(p.abs(folder))
			return proposePrompt(briefing, folder, idea), os.MkdirAll(p.abs(folder), folderMode)
		},
		check: func() ([]spec.Finding, error) { return p.checkDraft(name, false) },
	})
	if len(d.Files) > 0 {
		err = cmp.Or(err, p.describeToOpenSpec(folder))
	}
	return p.conclude(name, d, err)
}

// conclude records what the draft was written against, and describes the change as it now is.
func (p *Documents) conclude(name string, d Draft, failure error) (Draft, error) {
	d.Change = name
	if c, err := p.Change(name); err == nil && d.Attempts > 0 {
		failure = cmp.Or(failure, c.update(func() error { return c.pin(nil) }))
		d.Deltas = len(c.Items)
		d.Tasks = len(c.Tasks)
	}
	if failure != nil && d.Attempts > 0 {
		return d, fault.From(failure).After(d)
	}
	return d, failure
}

// checkDraft is `validate`, and what else is asked of an agent: a proposal, and perhaps a plan.
func (p *Documents) checkDraft(name string, planned bool) ([]spec.Finding, error) {
	c, err := p.Change(name)
	if err != nil {
		return nil, err
	}
	findings := c.findings
	if !planned {
		proposal, err := p.read(c.Folder + proposalFile)
		if strings.TrimSpace(spec.Plain(proposal)) == "" {
			findings = append(findings,
				spec.Found(c.Folder+proposalFile, 0, "missing-proposal", "the change has no proposal"))
		}
		return spec.Sorted(findings), err
	}
	file := c.Folder + tasksFile
	link := c.linker()
	if len(c.Tasks) == 0 {
		findings = append(findings,
			spec.Found(file, 0, "missing-tasks", "there is no task of the form `- [ ] 1.1 Description`"))
	}
	for _, task := range c.Tasks {
		if task.Repeat > 0 {
			findings = append(findings,
				spec.Found(file, task.Line, "duplicate-task-id", "an earlier task also has the id %q", task.ID))
		}
		_, unknown := link(task)
		for _, name := range unknown {
			findings = append(findings, spec.Found(file, task.Line, "unknown-task-requirement",
				"%q names no one requirement; write its exact name, or CAPABILITY/NAME", name))
		}
	}
	return spec.Sorted(findings), nil
}

// revise has an agent, by default the one that last wrote the change, work on it again.
func (c *Change) revise(
	ctx context.Context, caller *runtime.Caller, agent AgentChoice, planned bool, prompt func(briefing string) string,
) (Draft, error) {
	p := c.project
	held, err := p.reserve(c.Name, "drafted")
	if err != nil {
		return Draft{}, err
	}
	defer held.Release()
	d, err := p.author(ctx, caller, c.asBefore(agent), commission{
		stem: draftStem(c.Name), place: c.Folder,
		begin: func(briefing string) (string, error) { return prompt(briefing), nil },
		check: func() ([]spec.Finding, error) { return p.checkDraft(c.Name, planned) },
	})
	return p.conclude(c.Name, d, err)
}

// Plan has an agent write the change's design and tasks.
func (c *Change) Plan(ctx context.Context, caller *runtime.Caller, agent AgentChoice, guidance string) (Draft, error) {
	return c.revise(ctx, caller, agent, true, func(briefing string) string { return c.planPrompt(briefing, guidance) })
}

// SendComments has an agent answer the review's unsent comments. They stay unsent unless its turn finishes.
func (c *Change) SendComments(ctx context.Context, caller *runtime.Caller, agent AgentChoice) (Review, error) {
	comments := c.comments()
	if len(comments) == 0 {
		return c.Review(), nil
	}
	d, err := c.revise(ctx, caller, agent, false, func(briefing string) string {
		return c.redraftPrompt(briefing, comments)
	})
	if err == nil && d.Result.ExitStatus() == 0 {
		err = c.forget(comments)
	}
	err = cmp.Or(err, c.reload())
	r := c.Review()
	if d.Attempts > 0 {
		r.Redraft = &d
	}
	if err != nil {
		failure := fault.From(err).After(r)
		return r, failure.Try("%s; the comments are kept, and `review %s --send` sends them", failure.Remedy, c.Name)
	}
	return r, nil
}

const constitutionDraft = ownFolder + "/constitution.draft.md"

// Constitution is the result of `constitution`.
type Constitution struct {
	File string `json:"file"`
	// Current is the constitution in force, and Proposed the draft that waits to replace it.
	Current  string `json:"current"`
	Proposed string `json:"proposed,omitzero"`
	Adopted  bool   `json:"adopted"`
	Draft    *Draft `json:"draft,omitzero"`
}

// ExitStatus is that of the draft, if one was written.
func (r Constitution) ExitStatus() int { return Review{Redraft: r.Draft}.ExitStatus() }

// Constitution reads the constitution and any draft of the next.
func (p *Documents) Constitution() (r Constitution, err error) {
	current, err := p.readOwn(constitutionFile)
	proposed, unread := p.readOwn(constitutionDraft)
	if strings.TrimSpace(spec.Plain(proposed)) != "" {
		r.Proposed = spec.Plain(proposed)
	}
	r.File = constitutionFile
	r.Current = spec.Plain(current)
	return r, cmp.Or(err, unread)
}

// DraftConstitution has an agent write a draft, which binds nobody until it is adopted.
func (p *Documents) DraftConstitution(
	ctx context.Context, caller *runtime.Caller, agent AgentChoice, guidance string,
) (r Constitution, err error) {
	var made journal
	defer made.undo()
	d, err := p.author(ctx, caller, agent, commission{
		stem: "constitution", place: constitutionDraft,
		begin: func(briefing string) (string, error) {
			folder := p.abs(path.Dir(constitutionDraft))
			made.need(folder)
			return constitutionPrompt(briefing, guidance), os.MkdirAll(folder, folderMode)
		},
		check: func() (findings []spec.Finding, err error) {
			r, err = p.Constitution()
			if r.Proposed == "" {
				findings = append(findings,
					spec.Found(constitutionDraft, 0, "missing-draft", "the draft was not written"))
			}
			return findings, err
		},
	})
	r.Draft = &d
	return r, err
}

// Adopt makes the draft that r shows the constitution.
func (p *Documents) Adopt(r Constitution) (Constitution, error) {
	err := p.locked(func() error {
		if now, err := p.Constitution(); err != nil || now.Proposed != r.Proposed {
			return cmp.Or(err, error(fault.Refused.Errorf("the draft has changed since it was shown").
				Try("run `constitution` again")))
		}
		if err := p.write(constitutionFile, r.Proposed); err != nil {
			return err
		}
		r.Current = r.Proposed
		r.Proposed = ""
		r.Adopted = true
		return os.Remove(p.abs(constitutionDraft))
	})
	return r, err
}
