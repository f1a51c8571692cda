package commands

import (
	"slices"
	"strings"

	"meltemi/commands/view"
)

// Reserved reports whether word starts a built-in verb that a user's own verb cannot replace.
func Reserved(word string) bool {
	return slices.ContainsFunc(Table(), func(v *Verb) bool {
		return !v.Yields && strings.HasPrefix(v.Name+" ", word+" ")
	})
}

// tableWithout returns the built-in verbs, less those that yield to one of the names.
func tableWithout(names ...string) []*Verb {
	return slices.DeleteFunc(slices.Clone(Table()), func(v *Verb) bool {
		return v.Yields && slices.Contains(names, v.Name)
	})
}

// tableWith returns the built-in verbs and then the user's own, which replace those that yield to them.
func tableWith(own []*Verb) []*Verb {
	var names []string
	for _, verb := range own {
		verb.Group = "Yours"
		names = append(names, verb.Name)
	}
	return append(tableWithout(names...), own...)
}

// noteReplaced tells the person if the verb that is about to run is theirs, and hides a built-in one.
func (c *Console) noteReplaced(verb *Verb) {
	isHidden := func(builtIn *Verb) bool { return builtIn.Name == verb.Name && builtIn != verb }
	if slices.ContainsFunc(Table(), isHidden) {
		c.Err.Print(view.Notice("`" + verb.Name + "` is your verb from init.lua; rename it to use the built-in one"))
	}
}
