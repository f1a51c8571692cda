package method

import (
	"fmt"
	"strings"

	"meltemi/runtime/spec"
)

// The prompts put what a person wrote last, on lines of its own, and each stands alone: a session
// that is new to the change can act on it.

const deltaFormat = "A delta has any of these sections, and nothing outside them is merged:\n\n" + `~~~markdown
## ADDED Requirements

### Requirement: Session expiry
The server SHALL end a session after 30 idle minutes.

#### Scenario: Idle session
- **WHEN** no request arrives for 30 minutes
- **THEN** the next request is rejected

## MODIFIED Requirements

### Requirement: Exact name in the living spec
The whole new text, with SHALL or MUST, and every scenario that is to remain.

## REMOVED Requirements

### Requirement: Exact name in the living spec
**Reason**: why it goes
**Migration**: what its users do instead

## RENAMED Requirements

- FROM: ` + "`### Requirement: Old name`\n- TO: `### Requirement: New name`" + `
~~~

Every added or modified requirement needs SHALL or MUST and at least one scenario with a WHEN, WHILE,
IF, WHERE or THEN step. Keep those words and the headings in English; write the rest in the language
of the request. Give each scenario a name that no other in the project has. A capability is lowercase
ASCII words joined by hyphens. The delta of a new capability opens with a "## Purpose" paragraph.
`

const tasksFormat = `~~~markdown
## 1. Group

- [ ] 1.1 What to do, as a commit's subject _(Req: Exact requirement name; Another)_
  Files: the ones it touches. Any detail goes on indented lines like this.
~~~

Order the tasks so that each depends only on earlier ones, and note where two touch the same files.
Each task becomes one commit and must leave the project's tests passing, so it includes its own tests.
Give each a unique id, cover every requirement of the deltas, and keep the tasks that are ticked.
`

// briefing is what every prompt says about the project.
func (p *Documents) briefing() (string, error) {
	principles, err := p.principles()
	if principles != "" {
		principles = "The project's principles bind this work:\n\n" + principles
	}
	return fmt.Sprintf("The root of the project is %s. Its living specs, which say what the system does today, are "+
		"%s.\n\n%s",
		p.Root, p.specFile("CAPABILITY"), principles), err
}

func confinement(place string) string {
	return "Read whatever you need, but write only " + place +
		", with your file tools: any other edit, and any command that does more than read, is refused.\n\n"
}

func saidBy(label, text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return "\n" + label + ":\n\n" + text + "\n"
}

func explorePrompt(briefing, topic string) string {
	return "Explore a question about this project before anything is proposed. Read the code and the specs, then " +
		"answer with what " +
		"you found, the options and their trade-offs. Change nothing: every edit is refused.\n\n" + briefing +
		saidBy("The question", topic)
}

func constitutionPrompt(briefing, guidance string) string {
	return "Draft this project's constitution: the few principles that every change must respect, such as its " +
		"purpose, its standards " +
		"of quality and testing, and what it will not do. Draw them from the code and the documents, keep to one " +
		"page, and start from " +
		"the present constitution or draft if there is one. Write it in Markdown to " + constitutionDraft + ".\n" +
		confinement("that file") + briefing + saidBy("Guidance", guidance)
}

func proposePrompt(briefing, folder, idea string) string {
	return fmt.Sprintf(`Propose a change to this project. Do not implement it. Write:

1. %[1]s/proposal.md, with the sections "## Why", "## What Changes" and "## Impact".
2. %[1]s/specs/CAPABILITY/spec.md, a delta for each capability that the change touches.
   Read the living spec first, if there is one.

`, folder) + confinement("in "+folder) + deltaFormat + "\n" + briefing + saidBy("The idea", idea)
}

func (c *Change) planPrompt(briefing, guidance string) string {
	prompt := fmt.Sprintf("Plan the change in %[1]s. Do not implement it. Read its proposal.md, its deltas in specs/ "+
		"and the code. "+
		"Write %[1]s/design.md if there are technical decisions to record, and write %[1]s/tasks.md like this:\n\n",
		c.Folder) +
		tasksFormat + "\n" + confinement("in "+c.Folder)
	if len(c.findings) > 0 {
		prompt += "Also fix these findings:\n\n" + listed(c.findings) + "\n" + deltaFormat + "\n"
	}
	return prompt + briefing + saidBy("Guidance", guidance)
}

func (c *Change) redraftPrompt(briefing string, comments map[string]string) string {
	prompt := fmt.Sprintf("A reviewer has commented on the change in %s. Revise its deltas in specs/ to answer each "+
		"comment, and keep "+
		"proposal.md, design.md and tasks.md in step. Leave the other requirements as they are. Do not implement it.\n",
		c.Folder) +
		confinement("in "+c.Folder) + deltaFormat + "\n" + briefing +
		saidBy("On the whole change", comments[wholeChange])
	for _, item := range c.Items {
		label := fmt.Sprintf("On %q (%s, %s:%d)", item.Name, item.Operation, item.File, item.Line)
		if item.State == StateRejected {
			label += ", which is rejected"
		}
		if item.Stale {
			label += ", whose living text was altered after the delta was written; keep those alterations"
		}
		prompt += saidBy(label, comments[item.key()])
	}
	return prompt
}

func findingsPrompt(findings []spec.Finding) string {
	return "The draft does not validate. Fix these findings, each given as file:line [rule] message, and change " +
		"nothing else:\n\n" + listed(findings)
}

func listed(findings []spec.Finding) string {
	const most = 50
	var b strings.Builder
	for _, finding := range findings[:min(len(findings), most)] {
		b.WriteString("- " + finding.String() + "\n")
	}
	if len(findings) > most {
		fmt.Fprintf(&b, "- and %d more\n", len(findings)-most)
	}
	return b.String()
}

// taskPrompt quotes the requirements that a task names, and gives no other task's text.
func (c *Change) taskPrompt(task spec.Task, refs []spec.Ref, check string) (string, error) {
	principles, err := c.project.principles()
	var b strings.Builder
	fmt.Fprintf(&b,
		"Implement task %s of the change %s, and no other task. Its proposal, design, tasks and spec deltas "+
			"are in %s, "+
			"from the root of this checkout, which may already hold an unfinished attempt at this task.\n\n"+
			"Cover each scenario that the task implements with a test, and put the line `Scenario: NAME`, with the "+
			"scenario's exact name, "+
			"in a comment or the title of that test. Do not commit, and do not edit anything in %s: that is done for "+
			"you.\n\n",
		task.ID, c.Name, c.Folder, c.project.Folder)
	if check != "" {
		fmt.Fprintf(&b, "The task is done only if this command succeeds afterwards: %s\n\n", check)
	}
	if principles != "" {
		b.WriteString("The project's principles bind this work:\n\n" + principles)
	}
	for _, ref := range refs {
		for _, item := range c.Items {
			if item.Ref == ref {
				fmt.Fprintf(&b, "%s in %s:\n\n%s\n", item.Operation, item.Capability, item.Text)
			}
		}
	}
	return b.String() + saidBy("Task "+task.ID, task.Text), err
}
