package spec

import (
	"cmp"
	"slices"
	"strings"
)

// piece is a stretch of a living spec: a requirement, or the text between two.
type piece struct {
	lead, body  string       // lead is the blank lines before it
	requirement *Requirement // nil for other text
	removed     bool
}

// merger edits one living spec. New requirements go between head and tail.
type merger struct {
	dialect    Dialect
	delta      *Document
	mark       string // the byte-order mark, if there is one
	ending     string
	head, tail []*piece
	byName     map[string]*piece
	loose      map[string]int
	findings   []Finding
}

// Merge applies a delta to a living spec, which is nil for a new capability. An operation that
// conflicts is a finding and changes nothing. Text that no operation touches keeps its bytes, and
// new text takes the spec's line endings.
func Merge(dialect Dialect, living, delta *Document) (string, []Finding) {
	if living == nil || strings.TrimSpace(Plain(living.Text)) == "" {
		purpose := cmp.Or(delta.Purpose,
			"What "+delta.Capability+" must do, as the requirements and scenarios below state it.")
		living = ParseLiving(delta.Capability, "",
			"# "+delta.Capability+" Specification\n\n## Purpose\n\n"+purpose+"\n\n## Requirements\n")
	}
	if living.openFence > 0 {
		return living.Text, []Finding{
			Found(cmp.Or(living.File, delta.File), living.openFence, "unclosed-code-fence",
				"nothing can be merged into a spec whose code fence is never closed"),
		}
	}
	m := &merger{
		dialect: dialect,
		delta:   delta,
		ending:  lineEnding(living.Text),
		byName:  map[string]*piece{},
		loose:   map[string]int{},
	}
	m.cut(living)
	for _, op := range m.ordered() {
		switch op.Operation {
		case Added:
			m.add(op)
		case Modified:
			m.modify(op)
		case Removed:
			m.remove(op)
		case Renamed:
			m.rename(op)
		}
	}
	return m.text(), m.findings
}

func (m *merger) cut(living *Document) {
	text := living.Text
	at := len(text) - len(strings.TrimPrefix(text, byteOrderMark))
	m.mark = text[:at]
	// upTo makes a piece of the text before end, and returns the blank lines that close it.
	upTo := func(end int) (blanks string) {
		between := text[at:end]
		body := len(strings.TrimRight(between, " \t\r\n"))
		if body > 0 {
			rest, _, ended := strings.Cut(between[body:], "\n")
			body += len(rest)
			if ended {
				body++
			}
			m.head = append(m.head, &piece{body: between[:body]})
		}
		at = end
		return between[body:]
	}
	for i := range living.Requirements {
		r := &living.Requirements[i]
		p := &piece{lead: upTo(r.start), body: r.Text, requirement: r}
		m.head = append(m.head, p)
		at = r.start + len(r.Text)
		m.index(p)
	}
	if len(living.Requirements) == 0 {
		m.tail = []*piece{{body: upTo(cmp.Or(living.listEnd, len(text)))}}
	}
	m.tail = append(m.tail, &piece{body: text[at:]})
}

func (m *merger) index(p *piece) {
	if key := Key(p.requirement.Name); m.byName[key] == nil {
		m.byName[key] = p
	}
	m.loose[Loose(p.requirement.Name)]++
}

func (m *merger) forget(p *piece) {
	delete(m.byName, Key(p.requirement.Name))
	m.loose[Loose(p.requirement.Name)]--
}

func (m *merger) report(op *Requirement, rule, format string, args ...any) {
	m.findings = append(m.findings, Found(m.delta.File, op.Line, rule, format, args...))
}

func (m *merger) ordered() (ops []*Requirement) {
	first := map[string]*Requirement{}
	for i := range m.delta.Requirements {
		op := &m.delta.Requirements[i]
		if earlier := first[Key(op.Target())]; earlier != nil && m.dialect == OpenSpec {
			m.report(op, "requirement-in-several-sections", "%q is also %s on line %d",
				op.Target(), earlier.Operation, earlier.Line)
			continue
		}
		first[Key(op.Target())] = op
		ops = append(ops, op)
	}
	if m.dialect == OpenSpec {
		slices.SortStableFunc(ops, func(a, b *Requirement) int {
			return slices.Index(openSpecOrder, a.Operation) - slices.Index(openSpecOrder, b.Operation)
		})
	}
	return ops
}

func (m *merger) add(op *Requirement) {
	switch existing := m.byName[Key(op.Name)]; {
	case existing != nil && m.dialect == OpenSpec && Digest(existing.body) == Digest(op.Text):
	case existing != nil:
		m.report(op, "added-requirement-exists", "%s already has %q; put it under MODIFIED, or give it another name",
			m.delta.Capability, op.Name)
	case m.loose[Loose(op.Name)] > 0:
		m.reportNearDuplicate(op)
	default:
		p := &piece{lead: m.ending, body: withEnding(op.Text, m.ending), requirement: op}
		m.head = append(m.head, p)
		m.index(p)
	}
}

func (m *merger) reportNearDuplicate(op *Requirement) {
	m.report(op, "duplicate-requirement-name", "%q differs only in case or spacing from another requirement of %s",
		op.Name, m.delta.Capability)
}

func (m *merger) modify(op *Requirement) {
	p := m.byName[Key(op.Name)]
	if p == nil {
		m.report(op, "modified-requirement-missing",
			"%s has no %q to modify; use its exact name, or put it under ADDED", m.delta.Capability, op.Name)
		return
	}
	switch dropped := Dropped(p.requirement, op); {
	case Digest(p.body) == Digest(op.Text):
		if m.dialect == Meltemi {
			m.report(op, "modified-no-op", "%q is the same as in the living spec", op.Name)
		}
	case m.dialect == OpenSpec && len(dropped) > 0:
		m.report(op, "modified-drops-scenario", "%q must repeat its scenario %q", op.Name, dropped[0])
	default:
		p.body = withEnding(op.Text, m.ending)
		p.requirement = op
	}
}

// Dropped lists the scenarios of before that after lacks.
func Dropped(before, after *Requirement) (names []string) {
	kept := map[string]bool{}
	for _, scenario := range after.Scenarios {
		kept[Key(scenario.Name)] = true
	}
	for _, scenario := range before.Scenarios {
		if !kept[Key(scenario.Name)] {
			names = append(names, scenario.Name)
		}
	}
	return names
}

func (m *merger) remove(op *Requirement) {
	if p := m.byName[Key(op.Name)]; p != nil {
		m.forget(p)
		p.removed = true
	} else if m.dialect == Meltemi || m.loose[Loose(op.Name)] > 0 {
		// A name that matches loosely is a slip of case or spacing, not a removal already made.
		m.report(op, "removed-requirement-missing", "%s has no %q to remove", m.delta.Capability, op.Name)
	}
}

func (m *merger) rename(op *Requirement) {
	p := m.byName[Key(op.From)]
	taken := m.byName[Key(op.Name)] != nil
	switch {
	case taken && p == nil && m.dialect == OpenSpec:
	case taken:
		m.report(op, "renamed-to-exists", "%s already has %q", m.delta.Capability, op.Name)
	case p == nil:
		m.report(op, "renamed-from-missing", "%s has no %q to rename", m.delta.Capability, op.From)
	case m.loose[Loose(op.Name)] > 0 && Loose(op.Name) != Loose(op.From):
		m.reportNearDuplicate(op)
	default:
		m.forget(p)
		renamed := *p.requirement
		afterLabel := strings.IndexByte(p.body, ':') + 1
		p.body = p.body[:afterLabel] + strings.Replace(p.body[afterLabel:], renamed.Name, op.Name, 1)
		p.requirement = &renamed
		renamed.Name = op.Name
		m.index(p)
	}
}

func (m *merger) text() string {
	var b strings.Builder
	b.WriteString(m.mark)
	unended := false
	opening := false // set when the file's first piece was removed
	for _, p := range slices.Concat(m.head, m.tail) {
		if p.removed || p.body == "" {
			opening = opening || (b.Len() == len(m.mark) && p.removed)
			continue
		}
		if unended {
			b.WriteString(m.ending)
		}
		if !opening {
			b.WriteString(p.lead)
		}
		b.WriteString(p.body)
		unended = !strings.HasSuffix(p.body, "\n")
		opening = false
	}
	return b.String()
}
