// Package fleet turns the name of an agent into the argv and environment that launch it.
package fleet

import (
	_ "embed"
	"sync"

	"meltemi/internal/userfile"
)

//go:embed catalog.toml
var catalogText string

// Entry is an agent of the catalog.
type Entry struct {
	ID      string            `toml:"id"`
	Name    string            `toml:"name"`
	Alias   string            `toml:"alias"`
	Level   int               `toml:"level"`
	Command []string          `toml:"command"`
	Builtin string            `toml:"builtin"` // the adapter in this binary that is launched instead of Command
	Install string            `toml:"install"`
	Login   string            `toml:"login"`
	Gate    map[string]string `toml:"gate"` // environment that makes the agent ask
	Quirks  Quirks            `toml:"quirks"`
}

// Quirks are the ways in which an agent departs from the protocol, or fills its gaps.
type Quirks struct {
	// TitleIsCommand says that a shell request carries its command only in the title.
	TitleIsCommand bool `toml:"title-is-command"`
	// Tokens says what the usage in a prompt's answer covers: "turn" (the default), "last-call" or
	// "cumulative"; or "chunks", when it comes for each model call on empty message chunks.
	Tokens string `toml:"tokens"`
	// Cost says how far back the running cost in usage updates reaches: "session", across resumes,
	// or "process". It is empty for an agent that is not known to report cost.
	Cost string `toml:"cost"`
}

// Catalog returns the embedded entries.
var Catalog = sync.OnceValue(func() []Entry {
	var file struct {
		Agents []Entry `toml:"agent"`
	}
	if err := userfile.DecodeTOML("catalog.toml", catalogText, &file); err != nil {
		panic(err)
	}
	return file.Agents
})
