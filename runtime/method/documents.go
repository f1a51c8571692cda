package method

import (
	"path"
	"slices"
	"strings"

	"meltemi/internal/parallel"
	"meltemi/runtime/spec"
)

// deepestCapability bounds nesting, and so a link that leads back to its own folder.
const deepestCapability = 6

// documents parses every CAPABILITY/spec.md under folder, in name order. strays are the other
// Markdown files there.
func (p *Documents) documents(
	folder string, parse func(capability, file, text string) *spec.Document,
) (docs []*spec.Document, strays []string, err error) {
	top := specWalk{project: p, folder: folder, parse: parse}
	capabilities, err := top.readFolder("")
	if err != nil {
		return nil, nil, err
	}
	walks := slices.Repeat([]specWalk{{project: p, folder: folder, parse: parse}}, len(capabilities))
	err = parallel.Quick(len(walks), func(i int) error { return walks[i].descend(capabilities[i]) })
	for _, walk := range append(walks, top) {
		docs = append(docs, walk.docs...)
		strays = append(strays, walk.strays...)
	}
	return docs, strays, err
}

// specWalk gathers the documents in one part of a folder of specs.
type specWalk struct {
	project *Documents
	folder  string
	parse   func(capability, file, text string) *spec.Document

	docs   []*spec.Document
	strays []string
}

// descend reads a capability and those nested in it.
func (w *specWalk) descend(capability string) error {
	nested, err := w.readFolder(capability)
	if err != nil || strings.Count(capability, "/") == deepestCapability {
		return err
	}
	for _, name := range nested {
		if err := w.descend(capability + "/" + name); err != nil {
			return err
		}
	}
	return nil
}

// readFolder reads the files of one capability, or of the top if that is empty, and returns its folders.
func (w *specWalk) readFolder(capability string) (folders []string, err error) {
	files, folders, err := w.project.entries(path.Join(w.folder, capability))
	for _, name := range files {
		file := path.Join(w.folder, capability, name)
		switch {
		case name == "spec.md" && capability != "":
			text, err := w.project.read(file)
			if err != nil {
				return nil, err
			}
			w.docs = append(w.docs, w.parse(capability, file, text))
		case strings.EqualFold(path.Ext(name), ".md"):
			w.strays = append(w.strays, file)
		}
	}
	return folders, err
}
