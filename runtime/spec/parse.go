package spec

import (
	"slices"
	"strings"
	"unicode"
)

// Operation is what a delta does to one requirement.
type Operation string

// The operations, as their section headings spell them.
const (
	Added    Operation = "ADDED"
	Modified Operation = "MODIFIED"
	Removed  Operation = "REMOVED"
	Renamed  Operation = "RENAMED"
)

// openSpecOrder is every operation, in the order in which OpenSpec applies them.
var openSpecOrder = []Operation{Renamed, Removed, Modified, Added}

// Step is one `- **MARKER** text` of a scenario, with its continuation lines joined by spaces.
type Step struct {
	Marker string `json:"marker"`
	Text   string `json:"text"`
}

// Scenario is one example of a requirement.
type Scenario struct {
	Name  string `json:"name"`
	Line  int    `json:"line"`
	Steps []Step `json:"steps"`
}

// Requirement is one block of a living spec, or one operation of a delta.
type Requirement struct {
	Name        string     `json:"name"` // of a rename, the new one
	Line        int        `json:"line"`
	Description string     `json:"description"`
	Scenarios   []Scenario `json:"scenarios"`
	// Operation is set in a delta; From is the name that a rename replaces.
	Operation Operation `json:"operation,omitzero"`
	From      string    `json:"from,omitzero"`
	// Text is the block as written, from its heading to its last line that is not blank.
	Text  string `json:"-"`
	start int
}

// Target is the name that the operation looks for in the living spec.
func (r *Requirement) Target() string {
	if r.Operation == Renamed {
		return r.From
	}
	return r.Name
}

// Document is a living spec, or a change's delta for one capability.
type Document struct {
	Capability   string
	File         string // how findings name it
	Text         string
	Requirements []Requirement
	// Purpose is the prose under "## Purpose".
	Purpose string

	syntax    []Finding
	openFence int
	// listEnd is where the "## Requirements" section ends, or 0.
	listEnd int
}

// ParseLiving reads a living spec. Any text is one.
func ParseLiving(capability, file, text string) *Document {
	return parse(&Document{Capability: capability, File: file, Text: text}, false)
}

// ParseDelta reads a delta. What it cannot place in a section is a finding, never dropped silently.
func ParseDelta(capability, file, text string) *Document {
	return parse(&Document{Capability: capability, File: file, Text: text}, true)
}

type parser struct {
	*Document
	delta   bool
	section string    // the title of the current ## heading
	op      Operation // of that section, in a delta
	block   *Requirement
	// aside says that some other ### heading has ended the block, unless a scenario follows.
	aside bool
	// prose gathers the lines of the text that into points at.
	prose   []string
	into    *string
	renamed *Requirement // a FROM that waits for its TO
}

func parse(d *Document, delta bool) *Document {
	p := parser{Document: d, delta: delta}
	for l := range lines(d.Text) {
		p.take(l)
		if p.block != nil && !p.aside && !l.blank() {
			p.block.Text = d.Text[p.block.start:l.end]
		}
		if p.section == "Requirements" && !l.blank() {
			d.listEnd = l.end
		}
		d.openFence = l.openFence
	}
	p.endBlock()
	p.endRename()
	if d.openFence > 0 {
		p.report(d.openFence, "unclosed-code-fence", "this code fence is never closed, so it hides all that follows")
	}
	return d
}

func (p *parser) report(line int, rule, format string, args ...any) {
	p.syntax = append(p.syntax, Found(p.File, line, rule, format, args...))
}

// gather sends the prose that follows to into, or nowhere.
func (p *parser) gather(into *string) {
	if p.into != nil {
		*p.into = strings.Join(p.prose, " ")
	}
	p.into = into
	p.prose = p.prose[:0]
}

func (p *parser) endBlock() {
	p.gather(nil)
	if p.block != nil && (!p.delta || p.block.Operation != "") {
		p.Requirements = append(p.Requirements, *p.block)
	}
	p.block = nil
	p.aside = false
}

func (p *parser) take(l line) {
	level, title := l.heading()
	requirement, isRequirement := strings.CutPrefix(title, "Requirement:")
	scenario, isScenario := strings.CutPrefix(title, "Scenario:")
	if strings.Contains(l.text, "\r#") {
		p.report(l.number, "mixed-line-endings",
			"a carriage return alone ends lines here, which hides headings; save the file with one kind of line ending")
	}
	switch {
	case l.fenced:
	case level == 3 && isRequirement:
		p.beginRequirement(l, strings.TrimSpace(requirement))
	case level == 4 && isScenario && p.block != nil:
		p.gather(nil)
		p.block.Scenarios = append(p.block.Scenarios, Scenario{Name: strings.TrimSpace(scenario), Line: l.number})
		p.aside = false
		if strings.TrimSpace(scenario) == "" {
			p.report(l.number, "malformed-heading", "this scenario has no name")
		}
	case p.delta && resemblesHeading(l.text):
		p.report(l.number, "malformed-heading",
			"write `### Requirement: Name` in column one, and `#### Scenario: Name` under it")
	case level == 1 || level == 2:
		p.beginSection(l, level, title)
	case level == 3:
		p.gather(nil)
		p.aside = true
	case p.op == Renamed:
		p.takeRename(l)
	case p.op == Removed && p.takeListedRemoval(l):
	case p.block != nil && len(p.block.Scenarios) > 0 && !p.aside:
		p.takeStep(l)
	case p.into != nil && !l.blank():
		p.prose = append(p.prose, strings.TrimSpace(l.text))
	}
}

// resemblesHeading spots a requirement or scenario heading with the wrong level, case or indent.
func resemblesHeading(text string) bool {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "#") {
		return false
	}
	label, _, found := strings.Cut(strings.TrimLeft(text, "# \t"), ":")
	return found && (strings.EqualFold(label, "requirement") || strings.EqualFold(label, "scenario"))
}

func (p *parser) beginSection(l line, level int, title string) {
	p.endBlock()
	p.endRename()
	p.section = ""
	p.op = ""
	if level == 1 {
		return
	}
	p.section = title
	word, rest, _ := strings.Cut(title, " ")
	known := slices.Contains(openSpecOrder, Operation(word))
	switch {
	case title == "Purpose":
		p.gather(&p.Purpose)
	case known && rest == "Requirements":
		if p.delta { // other tools have left these headings in living specs
			p.op = Operation(word)
		}
	case p.delta && (known || strings.EqualFold(rest, "requirements") || strings.EqualFold(rest, "requirement")),
		rest == "Requirements" && !strings.ContainsFunc(word, unicode.IsLower) && strings.HasSuffix(word, "ED"):
		p.report(l.number, "unknown-delta-header", "%q is none of ADDED, MODIFIED, REMOVED or RENAMED Requirements",
			title)
	}
}

func (p *parser) beginRequirement(l line, name string) {
	p.endBlock()
	p.block = &Requirement{Name: name, Line: l.number, Operation: p.op, start: l.start}
	p.gather(&p.block.Description)
	switch {
	case name == "":
		p.report(l.number, "malformed-heading", "this requirement has no name")
	case p.op == Renamed:
		p.block.Operation = ""
		p.report(l.number, "malformed-rename", "a rename is `- FROM: Old name`, then `- TO: New name`, with no heading")
	case p.delta && p.op == "":
		p.report(l.number, "requirement-outside-section",
			"%q is not under ADDED, MODIFIED or REMOVED Requirements, so it would not be merged", name)
	}
}

func (p *parser) takeStep(l line) {
	item, listed := listItem(l.text)
	bold, opens := strings.CutPrefix(item, "**")
	marker, text, closes := strings.Cut(bold, "**")
	switch {
	case listed && opens && closes:
		p.gather(nil)
		scenario := &p.block.Scenarios[len(p.block.Scenarios)-1]
		scenario.Steps = append(scenario.Steps, Step{Marker: strings.TrimSuffix(marker, ":")})
		p.gather(&scenario.Steps[len(scenario.Steps)-1].Text)
		text = strings.TrimSpace(strings.TrimPrefix(text, ":"))
		if text != "" {
			p.prose = append(p.prose, text)
		}
	case l.blank():
		p.gather(nil)
	case p.into != nil:
		p.prose = append(p.prose, strings.TrimSpace(l.text))
	}
}

// labelled returns what follows "X:", "**X**:" or "**X:**" at the start of a line or list item.
func labelled(text, label string) (string, bool) {
	text, _ = listItem(text)
	for _, form := range [...]string{label + ":", "**" + label + "**:", "**" + label + ":**"} {
		if rest, found := strings.CutPrefix(text, form); found {
			return strings.TrimSpace(rest), true
		}
	}
	return "", false
}

// operand reads a requirement's name, bare or as a heading, with or without backticks around it.
func operand(text string) (name string, asHeading bool) {
	text = strings.TrimSpace(text)
	if len(text) > 1 && text[0] == '`' && text[len(text)-1] == '`' {
		text = text[1 : len(text)-1]
	}
	name, asHeading = strings.CutPrefix(strings.TrimSpace(text), "### Requirement:")
	return strings.TrimSpace(name), asHeading
}

func (p *parser) takeRename(l line) {
	if from, found := labelled(l.text, "FROM"); found {
		p.endRename()
		p.renamed = &Requirement{Operation: Renamed, Line: l.number, start: l.start}
		p.renamed.From, _ = operand(from)
	} else if to, found := labelled(l.text, "TO"); found {
		name, _ := operand(to)
		if p.renamed == nil || p.renamed.From == "" || name == "" {
			p.report(l.number, "malformed-rename", "a rename needs a FROM name and then a TO name")
		} else {
			p.renamed.Name = name
			p.renamed.Text = p.Text[p.renamed.start:l.end]
			p.Requirements = append(p.Requirements, *p.renamed)
		}
		p.renamed = nil
	}
}

func (p *parser) endRename() {
	if p.renamed != nil {
		p.report(p.renamed.Line, "malformed-rename", "this FROM has no TO")
	}
	p.renamed = nil
}

// takeListedRemoval reads OpenSpec's short form: a heading written as a list item.
func (p *parser) takeListedRemoval(l line) bool {
	item, listed := listItem(l.text)
	name, asHeading := operand(item)
	if listed && asHeading {
		p.beginRequirement(l, name)
	}
	return listed && asHeading
}
