// Package autonomy names how much an agent may do, where no rule speaks, without asking.
package autonomy

import (
	"cmp"
	"slices"

	"meltemi/internal/fault"
)

// Level is a degree of autonomy. An empty one is Safe.
type Level string

// The levels.
const (
	ReadOnly   Level = "read-only"
	Safe       Level = "safe"
	Edits      Level = "edits"
	Sandboxed  Level = "sandboxed" // whatever a sandbox contains; without one it is Edits
	Autonomous Level = "autonomous"
)

// Levels lists them all, from the strictest.
var Levels = []Level{ReadOnly, Safe, Edits, Sandboxed, Autonomous}

// OrSafe returns the level that l stands for.
func (l Level) OrSafe() Level { return cmp.Or(l, Safe) }

// Exceeds reports whether l is more permissive than limit.
func (l Level) Exceeds(limit Level) bool {
	return slices.Index(Levels, l.OrSafe()) > slices.Index(Levels, limit.OrSafe())
}

// Check refuses a word that names no level.
func (l Level) Check() *fault.Error {
	if slices.Contains(Levels, l.OrSafe()) {
		return nil
	}
	var names []string
	for _, level := range Levels {
		names = append(names, string(level))
	}
	return fault.Config.Errorf("autonomy cannot be %q", l).Try("%s", fault.Suggest(string(l), names))
}
