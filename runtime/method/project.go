// Package method runs the spec-driven method on a project's files: it reads them for the spec
// engine, has agents write and implement changes, and folds finished changes into the living specs.
package method

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/runtime/spec"
	"meltemi/runtime/store"
)

const (
	ownFolder      = ".meltemi"
	openSpecFolder = "openspec"
	archiveName    = "archive"
	// The constitution and the direction are Meltemi's own, whichever folder holds the specs.
	constitutionFile = ownFolder + "/constitution.md"
	rumboFolder      = ownFolder + "/rumbo"
)

// Documents is the method's files in one project. Paths are relative to Root and use slashes.
type Documents struct {
	Root    string
	Folder  string // holds specs and changes
	dialect spec.Dialect
	daemon  *runtime.Daemon
}

// Open returns the project that dir is in, after settling any archive that was cut short. It uses
// openspec/ if that exists and .meltemi/ holds neither specs nor changes.
func Open(daemon *runtime.Daemon, dir string) (*Documents, error) {
	p := &Documents{Root: daemon.Projects.Root(dir), Folder: ownFolder, daemon: daemon}
	if p.has(openSpecFolder) && !p.has(ownFolder+"/specs") && !p.has(ownFolder+"/changes") {
		p.Folder = openSpecFolder
		p.dialect = spec.OpenSpec
	}
	if _, err := os.Lstat(p.journalPath()); err == nil {
		return p, p.locked(func() error { return nil })
	}
	return p, nil
}

func (p *Documents) dataPath(suffix string) string {
	return p.daemon.Store.InData("method", store.ProjectKey(p.Root)+suffix)
}

// locked runs a short update of the project's files while no other process does.
func (p *Documents) locked(update func() error) error {
	lock, err := claim.Wait(p.dataPath(".lock"))
	if err != nil {
		return err
	}
	defer claim.Close(lock) //nolint:errcheck // nothing was written to it
	if err := p.settle(); err != nil {
		return err
	}
	return update()
}

func (p *Documents) specFile(capability string) string {
	return path.Join(p.Folder, "specs", capability, "spec.md")
}

func (p *Documents) changeFolder(name string) string { return path.Join(p.Folder, "changes", name) }

// entries lists a folder without its hidden names; a missing one is empty.
func (p *Documents) entries(folder string) (files, folders []string, err error) {
	all, err := os.ReadDir(p.abs(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range all {
		isDir := entry.IsDir()
		if entry.Type() == fs.ModeSymlink {
			info, err := os.Stat(p.abs(path.Join(folder, entry.Name())))
			isDir = err == nil && info.IsDir()
		}
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case isDir:
			folders = append(folders, entry.Name())
		default:
			files = append(files, entry.Name())
		}
	}
	return files, folders, err
}

// Library reads the living specs.
func (p *Documents) Library() (*spec.Library, error) {
	docs, _, err := p.documents(p.Folder+"/specs", spec.ParseLiving)
	library := &spec.Library{Dialect: p.dialect, Specs: make(map[string]*spec.Document, len(docs))}
	for _, d := range docs {
		library.Specs[d.Capability] = d
	}
	return library, err
}

// rumbo reads the direction documents, in name order.
func (p *Documents) rumbo() (docs []spec.Rumbo, findings []spec.Finding, err error) {
	files, _, err := p.entries(rumboFolder)
	for _, name := range files {
		if path.Ext(name) != ".md" {
			continue
		}
		text, err := p.readOwn(rumboFolder + "/" + name)
		if err != nil {
			return nil, nil, err
		}
		doc, found := spec.ParseRumbo(rumboFolder+"/"+name, text)
		docs = append(docs, doc)
		findings = append(findings, found...)
	}
	return docs, findings, err
}

// Validation is the result of `validate`.
type Validation struct {
	Change   string         `json:"change,omitzero"`
	Valid    bool           `json:"valid"`
	Specs    int            `json:"specs"` // how many living specs, or deltas, were checked
	Findings []spec.Finding `json:"findings"`
}

// ExitStatus is 1 if there are findings.
func (v Validation) ExitStatus() int { return failedUnless(v.Valid) }

func failedUnless(good bool) int {
	if good {
		return 0
	}
	return fault.ExitFailed
}

// Validate checks the direction documents, and the named change or else the living specs. With all,
// it checks the living specs and every change.
func (p *Documents) Validate(name string, all bool) (v Validation, err error) {
	library, err := p.Library()
	if err != nil {
		return v, err
	}
	_, v.Findings, err = p.rumbo()
	if err != nil {
		return v, err
	}
	var changes []*Change
	if name == "" || all {
		v.Specs = len(library.Specs)
		v.Findings = append(v.Findings, library.Check()...)
	}
	if all {
		changes, err = p.openChanges(library)
	} else if name != "" {
		var change *Change
		change, err = p.change(name, library)
		if err == nil {
			changes = append(changes, change)
			v.Change = change.Name
		}
	}
	for _, change := range changes {
		v.Specs += len(change.deltas)
		v.Findings = slices.Concat(v.Findings, change.findings, change.staleness())
	}
	v.Valid = len(v.Findings) == 0
	v.Findings = spec.Sorted(v.Findings)
	return v, err
}

// Capability describes one living spec.
type Capability struct {
	Capability   string             `json:"capability"`
	File         string             `json:"file"`
	Purpose      string             `json:"purpose"`
	Requirements []spec.Requirement `json:"requirements"`
	Text         string             `json:"text,omitzero"` // only of a spec that was asked for by name
}

// Capabilities lists the living specs, or the one that is named.
func (p *Documents) Capabilities(name string) (all []Capability, err error) {
	library, err := p.Library()
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(library.Specs))
	name = filepath.ToSlash(name)
	if name != "" && library.Specs[name] == nil {
		return nil, notFound("capability", name, names, "`archive` makes living specs from a change")
	}
	for _, capability := range names {
		d := library.Specs[capability]
		described := Capability{Capability: capability, File: d.File, Purpose: d.Purpose, Requirements: d.Requirements}
		if capability == name {
			described.Text = spec.Plain(d.Text)
			return []Capability{described}, nil
		}
		all = append(all, described)
	}
	return all, nil
}

// notFound suggests one of known, or gives the remedy for there being none.
func notFound(kind, name string, known []string, ifNone string) error {
	if len(known) > 0 {
		ifNone = fault.Suggest(name, known)
	}
	return fault.NotFound.Errorf("there is no %s %q", kind, name).Try("%s", ifNone)
}
