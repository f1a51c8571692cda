package method

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/runtime/spec"
)

// instructionFiles are the files that agents read on their own.
var instructionFiles = []string{"AGENTS.md", "CLAUDE.md", "GEMINI.md"}

// principles is the constitution and the direction, as Markdown; empty if there is neither.
func (p *Documents) principles() (string, error) {
	var b strings.Builder
	constitution, err := p.readOwn(constitutionFile)
	if err != nil {
		return "", err
	}
	constitution = strings.TrimSpace(spec.Plain(constitution))
	if constitution != "" {
		fmt.Fprintf(&b, "## Constitution\n\n%s\n\n", constitution)
	}
	docs, _, err := p.rumbo()
	var named []string
	for _, doc := range docs {
		switch doc.Inclusion {
		case spec.Always:
			fmt.Fprintf(&b, "## Direction: %s\n\n%s\n\n", doc.File, strings.TrimSpace(doc.Body))
		case spec.ByPattern:
			named = append(named,
				fmt.Sprintf("- `%s`, before you touch `%s`\n", doc.File, strings.Join(doc.FileMatch, "`, `")))
		default:
			named = append(named, fmt.Sprintf("- `%s`, when you are asked to\n", doc.File))
		}
	}
	for _, file := range []string{openSpecFolder + "/config.yaml", openSpecFolder + "/project.md"} {
		if p.dialect == spec.OpenSpec && p.has(file) {
			named = append(named, fmt.Sprintf("- `%s`, for the project's context and rules\n", file))
		}
	}
	if named != nil {
		fmt.Fprintf(&b, "## Also read\n\n%s\n", strings.Join(named, ""))
	}
	return b.String(), err
}

// contextText is the content of the managed block. With several open changes and no active one,
// they are only named: none is taken for the active one by chance.
func (p *Documents) contextText(open []*Change, active *Change) (string, error) {
	principles, err := p.principles()
	if err != nil {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "# Project context\n\n`meltemi project` writes this block, and replaces any edit made inside it. "+
		"What the system must do is specified in `%s/specs/`.\n\n%s", p.Folder, principles)
	if len(open) == 1 {
		active = open[0]
	}
	if active != nil {
		proposal, err := p.readOwn(active.Folder + proposalFile)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&b, "%s%s\n\nIt is in `%s/`.\n\n", activeHeading, active.Name, active.Folder)
		for _, delta := range active.deltas {
			fmt.Fprintf(&b, "- requirements touched in `%s`: %d\n", delta.Capability, len(delta.Requirements))
		}
		fmt.Fprintf(&b, "\n%s\n\n", strings.TrimSpace(spec.Plain(proposal)))
	}
	if len(open) > 1 {
		b.WriteString("## Open changes\n\n")
		for _, change := range open {
			fmt.Fprintf(&b, "- `%s/`\n", change.Folder)
		}
	}
	return b.String(), nil
}

const activeHeading = "## Active change: "

// Projected is what happened to one instruction file.
type Projected struct {
	File string `json:"file"`
	// State is created, updated, current, or link when the file leads to another of the list.
	State string `json:"state"`
	Link  string `json:"link,omitzero"`
}

// Projection is the result of `project`.
type Projection struct {
	Files  []Projected `json:"files"`
	DryRun bool        `json:"dry_run,omitzero"`
}

// ExitStatus is 1 for a dry run that found a file out of date.
func (r Projection) ExitStatus() int {
	return failedUnless(!r.DryRun || !slices.ContainsFunc(r.Files, func(f Projected) bool {
		return f.State == "created" || f.State == "updated"
	}))
}

// blockEdits puts the managed block into files, each real file once.
func (p *Documents) blockEdits(
	files []string, content func(old string) (string, error),
) (edits []edit, report []Projected, err error) {
	for _, file := range files {
		old, err := p.readOwn(file)
		if err != nil {
			return nil, nil, err
		}
		block, err := content(old)
		if err != nil {
			return nil, nil, err
		}
		e, err := p.prepare(file, spec.WithBlock(old, block))
		if err != nil {
			return nil, nil, err
		}
		state := Projected{File: file, State: "current"}
		target, _ := filepath.Rel(p.Root, e.path)
		target = filepath.ToSlash(target)
		if target != file {
			state.Link = target
		}
		switch {
		case slices.Contains(files, state.Link) || slices.ContainsFunc(edits, func(other edit) bool {
			return other.path == e.path
		}):
			report = append(report, Projected{file, "link", state.Link})
			continue
		case e.old == nil:
			state.State = "created"
		case e.changes():
			state.State = "updated"
		}
		edits = append(edits, e)
		report = append(report, state)
	}
	return edits, report, nil
}

// Project writes the managed block into the instruction files, and into extra ones.
func (p *Documents) Project(change string, extra []string, dryRun bool) (r Projection, err error) {
	files := slices.Clone(instructionFiles)
	for _, file := range extra {
		if !filepath.IsLocal(file) {
			return r, fault.Usage.Errorf("%s is outside the project", file).
				Try("name a file relative to the project's root")
		}
		file = filepath.ToSlash(filepath.Clean(file))
		if !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	r.DryRun = dryRun
	err = p.locked(func() error {
		library, err := p.Library()
		if err != nil {
			return err
		}
		open, err := p.openChanges(library)
		var active *Change
		if err == nil && change != "" {
			active, err = p.change(change, library)
		}
		if err != nil {
			return err
		}
		var edits []edit
		edits, r.Files, err = p.blockEdits(files, func(old string) (string, error) {
			return p.contextText(open, cmp.Or(active, stillActive(old, open)))
		})
		for i := 0; i < len(edits) && err == nil && !dryRun; i++ {
			err = edits[i].write()
		}
		return err
	})
	return r, err
}

// stillActive returns the change that a file's block already names as the active one, if it is open.
func stillActive(text string, open []*Change) *Change {
	text = spec.Plain(text)
	for _, change := range open {
		if strings.Contains(text, "\n"+activeHeading+change.Name+"\n") {
			return change
		}
	}
	return nil
}

// refreshEdits brings up to date the instruction files that already have a block. It creates none.
func (p *Documents) refreshEdits(open []*Change) ([]edit, error) {
	files := slices.DeleteFunc(slices.Clone(instructionFiles), func(file string) bool {
		text, _ := p.readOwn(file)
		return !spec.HasBlock(text)
	})
	edits, _, err := p.blockEdits(files, func(old string) (string, error) {
		return p.contextText(open, stillActive(old, open))
	})
	return slices.DeleteFunc(edits, func(e edit) bool { return !e.changes() }), err
}
