package spec

import (
	"slices"
	"strings"
	"unicode"
)

// Dialect is whose rules a folder of specs follows.
type Dialect int

const (
	// Meltemi applies a delta's operations in file order, each seeing the result of the last.
	Meltemi Dialect = iota
	// OpenSpec applies them by kind, allows nested capabilities and scenarios in free prose, skips what
	// is already applied, and refuses to touch one name twice or to drop a scenario.
	OpenSpec
)

// Check returns what is wrong with the document itself, whatever it would be merged into.
func (d *Document) Check(dialect Dialect) []Finding {
	findings := slices.Clone(d.syntax)
	parts := []string{d.Capability}
	if dialect == OpenSpec {
		parts = strings.Split(d.Capability, "/")
	}
	if slices.ContainsFunc(parts, func(part string) bool { return !kebab(part) }) {
		findings = append(findings, Found(d.File, 0, "non-kebab-capability",
			"the folder %q must be lowercase ASCII words joined by hyphens", d.Capability))
	}
	seen := make(map[string]int, len(d.Requirements))
	for i := range d.Requirements {
		r := &d.Requirements[i]
		switch r.Operation {
		case Renamed:
		case Removed:
			if !explains(r.Text, "Reason") || !explains(r.Text, "Migration") {
				findings = append(findings, Found(d.File, r.Line, "removed-without-reason-or-migration",
					"removing %q needs a **Reason**: and a **Migration**: line", r.Name))
			}
		case "":
			name := Loose(r.Name)
			if first, twice := seen[name]; twice {
				findings = append(findings, Found(d.File, r.Line, "duplicate-requirement-name",
					"%q has the same name as the requirement on line %d", r.Name, first))
			}
			seen[name] = r.Line
			fallthrough
		default:
			findings = append(findings, r.check(d.File, dialect)...)
		}
	}
	return findings
}

func (r *Requirement) check(file string, dialect Dialect) (findings []Finding) {
	if !normative(r.Description) {
		findings = append(findings, Found(file, r.Line, "requirement-without-normative-verb",
			"%q needs SHALL or MUST in its description", r.Name))
	}
	if len(r.Scenarios) == 0 {
		findings = append(findings,
			Found(file, r.Line, "requirement-without-scenario", "%q needs a `#### Scenario:`", r.Name))
	}
	for _, scenario := range r.Scenarios {
		if dialect == Meltemi && !slices.ContainsFunc(scenario.Steps, Step.counts) {
			findings = append(findings, Found(file, scenario.Line, "scenario-without-ears-marker",
				"%q needs a step marked **WHEN**, **WHILE**, **IF**, **WHERE** or **THEN**", scenario.Name))
		}
	}
	return findings
}

func (s Step) counts() bool {
	return slices.Contains([]string{"WHEN", "THEN", "WHILE", "IF", "WHERE"}, s.Marker)
}

// normative looks for SHALL or MUST as a whole word. Scripts without case often have no spaces
// either, so only a cased letter or a digit continues a word.
func normative(description string) bool {
	for word := range strings.FieldsFuncSeq(description, func(r rune) bool {
		return !unicode.IsUpper(r) && !unicode.IsLower(r) && !unicode.IsDigit(r)
	}) {
		if word == "SHALL" || word == "MUST" {
			return true
		}
	}
	return false
}

// explains reports whether a block has the label with some text after it, on that line or the next.
func explains(block, label string) bool {
	waiting := false
	for l := range lines(block) {
		rest, found := labelled(l.text, label)
		_, reason := labelled(l.text, "Reason")
		_, migration := labelled(l.text, "Migration")
		switch {
		case l.blank():
		case found && !l.fenced && rest != "", waiting && !reason && !migration:
			return true
		default:
			waiting = found && !l.fenced
		}
	}
	return false
}

// references lists what a description mentions as "Requirement: X", in Loose form.
func references(description string) (names []string) {
	for _, rest := range strings.Split(description, "Requirement:")[1:] {
		const longest = 400
		rest = Loose(strings.TrimLeft(rest[:min(len(rest), longest)], " *`\"«“"))
		if rest != "" {
			names = append(names, rest)
		}
	}
	return names
}

// nameSet holds requirement names in Loose form.
type nameSet map[string]bool

// resolves reports whether a reference, which runs on into its sentence, starts with a known name.
func (s nameSet) resolves(reference string) bool {
	for i, r := range reference {
		if !unicode.In(r, unicode.Ll, unicode.Nd) && s[reference[:i]] {
			return true
		}
	}
	return s[reference]
}

// cited cuts a reference where the name that it cites must have ended.
func cited(reference string) string {
	if end := strings.IndexAny(reference, ".,)\"»`"); end > 0 {
		return reference[:end]
	}
	return reference
}
