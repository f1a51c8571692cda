package commands

import (
	"slices"
	"sync"

	"meltemi/internal/fault"
)

// Table returns every built-in verb, in the order of the help page.
func Table() []*Verb {
	table.once.Do(func() {
		for _, group := range []struct {
			name  string
			verbs []*Verb
		}{
			{"Run", runVerbs()},
			{"Sessions", slices.Concat(sessionVerbs(), recordVerbs(), leverVerbs(), usageVerbs())},
			{"Permissions", slices.Concat(trayVerbs(), policyVerbs())},
			{"Fleet", slices.Concat(fleetVerbs(), machineVerbs(), skillVerbs())},
			{"Work", slices.Concat(workVerbs(), folderVerbs())},
			{"Method", methodVerbs()},
		} {
			for _, verb := range group.verbs {
				verb.Group = group.name
				table.verbs = append(table.verbs, verb)
			}
		}
	})
	return table.verbs
}

// Lookup finds a built-in verb by its full name.
func Lookup(name string) (*Verb, error) {
	var names []string
	for _, verb := range Table() {
		if verb.Name == name {
			return verb, nil
		}
		names = append(names, verb.Name)
	}
	return nil, unknownVerb(name, names)
}

func unknownVerb(name string, known []string) error {
	remedy, found := fault.Nearest(name, known)
	if !found {
		remedy = "`help` lists the verbs"
	}
	return fault.Usage.Errorf("unknown verb %q", name).Try("%s", remedy)
}

var table struct {
	once  sync.Once
	verbs []*Verb
}
