package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Library is a project's living specs.
type Library struct {
	Dialect Dialect
	Specs   map[string]*Document // by capability
}

// Check returns what is wrong with the living specs.
func (l *Library) Check() (findings []Finding) {
	for _, d := range l.Specs {
		findings = append(findings, d.Check(l.Dialect)...)
	}
	return Sorted(findings)
}

// Index returns the document's requirements by the Key of their names. A nil document has none.
func (d *Document) Index() map[string]*Requirement {
	index := map[string]*Requirement{}
	if d != nil {
		for i := range slices.Backward(d.Requirements) {
			index[Key(d.Requirements[i].Name)] = &d.Requirements[i]
		}
	}
	return index
}

// Reflects returns a test for the operations on a capability that a merge skips, because the living
// spec already shows them.
func (l *Library) Reflects(capability string) func(op *Requirement) bool {
	living := l.Specs[capability].Index()
	return func(op *Requirement) bool {
		target := living[Key(op.Target())]
		if op.Operation == Removed || op.Operation == Renamed {
			return l.Dialect == OpenSpec && target == nil
		}
		return l.Dialect == OpenSpec && target != nil && Digest(target.Text) == Digest(op.Text)
	}
}

// Apply checks a change's deltas and merges them. It returns the new text of each capability that
// they touch, which is fit to keep only if there are no findings.
func (l *Library) Apply(deltas []*Document) (merged map[string]string, findings []Finding) {
	merged = map[string]string{}
	after := map[string]*Document{}
	maps.Copy(after, l.Specs)
	for _, delta := range deltas {
		own := delta.Check(l.Dialect)
		if len(own)+len(delta.Requirements) == 0 {
			own = append(own, Found(delta.File, 0, "empty-delta",
				"there is no operation under ADDED, MODIFIED, REMOVED or RENAMED Requirements"))
		}
		text, conflicts := Merge(l.Dialect, l.Specs[delta.Capability], delta)
		findings = append(append(findings, own...), conflicts...)
		merged[delta.Capability] = text
		after[delta.Capability] = ParseLiving(delta.Capability, delta.File, text)
	}
	return merged, Sorted(append(findings, dangling(deltas, after)...))
}

// dangling finds the references that the deltas write, or break, and that lead nowhere after them.
func dangling(deltas []*Document, after map[string]*Document) (findings []Finding) {
	known := sync.OnceValue(func() nameSet { return requirementNames(after) })
	written := map[string]bool{}
	gone := nameSet{}
	var firstGone Finding
	for _, delta := range deltas {
		for _, op := range delta.Requirements {
			if op.Operation == Removed || op.Operation == Renamed {
				gone[Loose(op.Target())] = true
				firstGone = cmp.Or(firstGone, Finding{File: delta.File, Line: op.Line})
				continue
			}
			written[op.Description] = true
			for _, reference := range unresolved(op.Description, known) {
				findings = append(findings, Found(delta.File, op.Line, "dangling-reference",
					"%q refers to Requirement: %s, and there is none after this change", op.Name, cited(reference)))
			}
		}
	}
	if len(gone) == 0 {
		return findings
	}
	return append(findings, brokenReferences(after, written, gone, known, firstGone)...)
}

// brokenReferences finds the requirements that a change leaves as they are, and that refer to one which
// it removes or renames. Each is reported at the place of blame.
func brokenReferences(
	after map[string]*Document, written map[string]bool, gone nameSet, known func() nameSet, blame Finding,
) (findings []Finding) {
	for _, capability := range slices.Sorted(maps.Keys(after)) {
		for _, r := range after[capability].Requirements {
			if written[r.Description] || !strings.Contains(r.Description, "Requirement:") {
				continue
			}
			for _, reference := range unresolved(r.Description, known) {
				if gone.resolves(reference) {
					findings = append(findings, Found(blame.File, blame.Line, "dangling-reference",
						"%q of %s refers to Requirement: %s, which this change removes or renames",
						r.Name, capability, cited(reference)))
				}
			}
		}
	}
	return findings
}

// unresolved returns the references in text that name no requirement. known is called only if there are any.
func unresolved(text string, known func() nameSet) []string {
	return slices.DeleteFunc(references(text), func(reference string) bool { return known().resolves(reference) })
}

func requirementNames(documents map[string]*Document) nameSet {
	names := nameSet{}
	for _, d := range documents {
		for i := range d.Requirements {
			names[Loose(d.Requirements[i].Name)] = true
		}
	}
	return names
}

// Refs names every living requirement.
func (l *Library) Refs() (refs []Ref) {
	for capability, d := range l.Specs {
		for i := range d.Requirements {
			refs = append(refs, Ref{capability, d.Requirements[i].Name})
		}
	}
	return refs
}
