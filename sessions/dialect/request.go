// Package dialect knows how each agent words a tool call. It turns one into a Request, which means
// the same whichever agent sent it, so that nothing else has to know their argument names.
package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/fleet"
	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
)

// Kind is what sort of thing a call does.
type Kind string

// The kinds.
const (
	Execute Kind = "execute"
	Read    Kind = "read"
	Edit    Kind = "edit"
	Fetch   Kind = "fetch"
	Other   Kind = "other"
)

// Request is what a tool call asks for. Its paths are as the agent wrote them.
type Request struct {
	Kind Kind
	Tool string // empty if nothing names it

	// Commands are shell lines. MoreCommands says that the call has others, which could not be read.
	Commands     []string
	MoreCommands bool

	Folders []string // in which the commands run, or the search starts
	Paths   []string // that the call names
	Located []string // those of Paths that the agent says it touches
	Patched []string // that its diffs change

	// Globs narrow a search, and ByContent says that it opens the files that it finds.
	Globs     []string
	ByContent bool

	URLs      []string
	WebSearch bool // a fetch whose hosts are the agent's choice
}

// Dialect is what must be known about an agent to read its calls. Argument names need no entry here:
// all the known ones are tried for every agent, since one that was missed would hide a path from the rules.
type Dialect struct {
	// TitleIsCommand says that the agent sends no arguments, only a title.
	TitleIsCommand bool
	// OwnDenial is how the output of a failed call starts when the agent's own rules stopped it.
	OwnDenial string
}

// Of returns the dialect of an agent with the given quirks.
func Of(quirks fleet.Quirks) Dialect {
	return Dialect{TitleIsCommand: quirks.TitleIsCommand, OwnDenial: quirks.OwnDenial}
}

// Parse says what call asks for.
func (d Dialect) Parse(call *ToolCall) Request {
	var in arguments
	_ = jsonx.Unmarshal(call.RawInput, &in) // anything but an object names nothing
	r := Request{Tool: d.toolName(call), Folders: folders(in), URLs: in.texts("url", "urls", "uri")}
	r.Commands, r.MoreCommands = commandLines(in)
	r.Paths, r.Patched = namedPaths(call, in)
	for _, location := range call.Locations {
		r.Located = append(r.Located, location.Path)
	}
	r.Kind = kindOf(call, in, &r)
	if r.Tool == "" && titleNamesTool(call, in, r.Kind) {
		r.Tool = call.Title
	}
	switch r.Kind {
	case Execute:
		d.parseCommand(call, &r)
	case Read:
		parseSearch(call, in, &r)
	case Fetch:
		d.parseFetch(call, in, &r)
	}
	return r
}

// titleNamesTool reports whether the title can stand in for a missing name. One that the model wrote cannot.
func titleNamesTool(call *ToolCall, in arguments, kind Kind) bool {
	fetchesNoAddress := kind == Fetch && len(in) > 0 && in["url"] == nil
	modelWroteIt := slices.Contains(in.texts("description", "intent"), call.Title)
	return (kind == Other || fetchesNoAddress) && !modelWroteIt
}

func (d Dialect) parseCommand(call *ToolCall, r *Request) {
	if d.TitleIsCommand && len(r.Commands) == 0 && call.Title != "" && !says(call.RawInput) {
		r.Commands = []string{call.Title}
		r.Folders = describedFolder(call)
	}
}

// parseSearch starts a search that names no folder in the working directory.
func parseSearch(call *ToolCall, in arguments, r *Request) {
	name := PlainName(cmp.Or(r.Tool, call.Title))
	r.ByContent = strings.Contains(name, "grep") || strings.HasPrefix(name, "search")
	r.Globs = in.texts("glob", "include", "glob_pattern", "patterns")
	byName := strings.Contains(name, "glob") || strings.HasPrefix(name, "find")
	if byName && !r.ByContent {
		r.Globs = append(r.Globs, in.texts("pattern")...)
	}
	hasQuery := len(r.Globs) > 0 || in["pattern"] != nil || in["queries"] != nil
	searches := hasQuery || call.Kind == labelSearch || strings.HasPrefix(name, "list")
	described := len(in) > 0 || call.Finished()
	if searches && described && len(r.Paths)+len(r.Folders) == 0 {
		r.Folders = []string{"."}
	}
}

func (d Dialect) parseFetch(call *ToolCall, in arguments, r *Request) {
	for _, request := range in.objects("requests") {
		r.URLs = append(r.URLs, request.texts("url")...)
	}
	if len(r.URLs) > 0 {
		return
	}
	if in["query"] != nil {
		r.WebSearch = true
		return
	}
	r.URLs = addressesIn(strings.Join(in.texts("prompt"), " "))
	cutShort := strings.Contains(call.Title, "...")
	if len(r.URLs) == 0 && d.TitleIsCommand && !cutShort { // the title quotes the prompt
		for _, quoted := range addressesIn(call.Title) {
			r.URLs = append(r.URLs, strings.Trim(quoted, `"`))
		}
	}
}

func addressesIn(text string) []string {
	return slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !strings.Contains(word, "://") })
}

// NeverRan reports whether the update of a failed call says that the agent's own rules stopped it.
func (d Dialect) NeverRan(update jsonx.Raw) bool {
	if gjson.GetBytes(update, "_meta."+agentside.NeverRanKey).Bool() {
		return true
	}
	output := gjson.GetBytes(update, "content.0.content.text").Str
	return d.OwnDenial != "" && strings.HasPrefix(output, d.OwnDenial)
}

// Bookkeeping lists the tools that touch nothing but an agent's own notes, as PlainName spells them.
var Bookkeeping = []string{
	"todowrite", "todoread", "writetodos", "updatetodo", "updatetodolist", "updateplan", "toolsearch",
	"taskcreate", "taskupdate", "tasklist", "taskget", "reportintent", "updatetopic", "enterplanmode", "think",
}

// IsBookkeeping reports whether tool is one of those.
func IsBookkeeping(tool string) bool { return slices.Contains(Bookkeeping, PlainName(tool)) }

// PlainName drops case and punctuation from a tool's name, which each agent spells in its own way.
func PlainName(tool string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(tool))
}
