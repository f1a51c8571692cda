package private

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/runtime/git"
)

// Mirrored is what the agent has been shown of the user's references.
type Mirrored struct {
	// Refs has the object that each was last given.
	Refs map[string]string `json:"refs"`
	// Seen lists, sorted, every object that any has been given or that the agent has fetched into one.
	// All that they lead to is the user's.
	Seen []string `json:"seen"`
}

const mirroredFile = "mirrored.json"

// Mirrored reads what the agent has been shown so far.
func (r Repository) Mirrored() (m Mirrored, err error) {
	m.Refs = map[string]string{}
	text, err := os.ReadFile(filepath.Join(r.Own, mirroredFile))
	if err != nil {
		return m, unlessMissing(err)
	}
	return m, jsonx.Unmarshal(text, &m)
}

// Owns reports whether the agent made a reference, or has moved it.
func (m Mirrored) Owns(name, object string) bool { return m.Refs[name] != object }

// Mirror shows the agent the user's references, objects and ignore rules as they are now, and remembers
// that it has. It leaves alone a branch that the agent is on, and a branch or a tag that it has moved.
func (a Agent) Mirror(user State) error {
	m, err := a.repository.Mirrored()
	if err != nil {
		return err
	}
	if err := a.show(user, &m); err != nil {
		return err
	}
	return a.repository.saveMirrored(m, user.Tips())
}

// NoteSeen remembers that commits are not the session's own, although they did not come from the user's references.
func (r Repository) NoteSeen(commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	m, err := r.Mirrored()
	if err != nil {
		return err
	}
	return r.saveMirrored(m, commits)
}

// saveMirrored saves m, with more objects among those seen.
func (r Repository) saveMirrored(m Mirrored, seen []string) error {
	m.Seen = append(m.Seen, seen...)
	slices.Sort(m.Seen)
	m.Seen = slices.Compact(m.Seen)
	text, err := jsonx.Marshal(m)
	if err != nil {
		return err
	}
	return fspath.Put(filepath.Join(r.Own, mirroredFile), string(text))
}

// Show is Mirror for a folder that only stands in for the agent's, so nothing is remembered.
func (a Agent) Show(user State) error { return a.show(user, &Mirrored{Refs: map[string]string{}}) }

func (a Agent) show(user State, m *Mirrored) error {
	if err := a.ShowObjects(); err != nil {
		return err
	}
	at := a.Position()
	for _, name := range at.toMirror(user, *m) {
		if at.Refs[name] != at.packed[name] {
			_ = a.Remove(name) // the loose file, which would hide the packed value
		}
		delete(at.packed, name)
		delete(m.Refs, name)
		if object, has := user.Refs[name]; has {
			at.packed[name] = object
			m.Refs[name] = object
		}
	}
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(at.packed)) {
		packed.WriteString(at.packed[name] + " " + name + "\n")
	}
	err := a.write("packed-refs", packed.String())
	for name, target := range user.Symbolic {
		if _, isTaken := at.Refs[name]; !isTaken {
			err = errors.Join(err, a.write(name, "ref: "+target+"\n"))
		}
	}
	return err
}

// toMirror lists the references that are to follow the user's.
func (p Position) toMirror(user State, m Mirrored) (names []string) {
	owned := []string{p.Branch}
	for name, object := range p.Refs {
		fetchedByBoth := strings.HasPrefix(name, "refs/remotes/") && user.Refs[name] != m.Refs[name]
		if m.Owns(name, object) && !fetchedByBoth {
			owned = append(owned, name)
		}
	}
	names = slices.Concat(slices.Collect(maps.Keys(m.Refs)), slices.Collect(maps.Keys(user.Refs)))
	clashing := git.Overlap(names, owned) // git cannot have both a and a/b
	return slices.DeleteFunc(names, func(name string) bool {
		_, clashes := slices.BinarySearch(clashing, name)
		return clashes
	})
}

// ShowObjects points the agent's folder at Meltemi's and at the pools, and gives it the user's rules.
func (a Agent) ShowObjects() error {
	own := a.repository.Own
	objects := filepath.Join(own, "objects")
	err := errors.Join(
		a.write("objects/info/alternates", alternatesText(append([]string{objects}, alternatesOf(objects)...))),
		a.write("shallow", union(a.read("shallow"), readText(a.repository.Source.Common, "shallow"))),
	)
	for _, name := range []string{"info/exclude", "info/attributes", "info/sparse-checkout"} {
		err = errors.Join(err, a.addLines(name, readText(own, name)))
	}
	return err
}

// addLines adds to a file the lines that it lacks, so that the agent's own stay.
func (a Agent) addLines(name, lines string) error {
	text := a.read(name)
	if text == "" {
		return a.write(name, lines)
	}
	present := map[string]bool{}
	for line := range strings.SplitSeq(text, "\n") {
		present[line] = true
	}
	for line := range strings.SplitSeq(lines, "\n") {
		if line != "" && !present[line] {
			text = strings.TrimSuffix(text, "\n") + "\n" + line + "\n"
		}
	}
	return a.write(name, text)
}
