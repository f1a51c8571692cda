// Package reference writes the documents that are made from the verb table: the reference page, the
// socket's JSON Schemas and the man page. Refresh the committed ones with
//
//	go test ./tools/reference -update
package reference

import (
	"fmt"
	"reflect"
	"strings"

	"meltemi/commands"
	"meltemi/internal/duration"
	"meltemi/scripting"
)

const preamble = `# Verb reference

<!-- Made from the verb table by: go test ./tools/reference -update -->

Every verb works on the command line and in the [shell](shell.md), as a function in [Lua](lua.md), and as a
method on the [socket](socket.md). In Lua and on the socket, write ` + "`--max-cost` as `max_cost`" + `.

| Global flag | Meaning |
|---|---|
| ` + "`--json`" + ` | Print one JSON value |
| ` + "`--events`" + ` | On verbs that run agents, and ` + "`log`" +
	`: stream events as JSON lines, with the result last |
| ` + "`-C DIR`" + ` | Run as if started in DIR |
| ` + "`--no-color`" + ` | Print no colours; so does ` + "`NO_COLOR`" + ` |

A duration reads ` + "`30s`, `5m` or `7d`" + `; a bare number is seconds. A verb with ` + "`--yes`" +
	` previews first: without that flag,
or a yes on a terminal, it does nothing and exits 1.

| Exit status | Meaning |
|---|---|
`

var exitStatuses = [][2]string{
	{"0", "Done"},
	{"1", "Failed, or there are findings"},
	{"2", "The command line is wrong"},
	{"3", "Refused before any prompt was sent"},
	{"4", "The turn ended short: refusal, token limit, time-out or budget"},
	{"5", "A request was denied because nobody could be asked"},
	{"130", "Cancelled"},
	{"141", "The output went to a pipe that was closed, as by `head`"},
}

// Markdown returns docs/reference.md.
func Markdown() []byte {
	page := []byte(preamble)
	for _, status := range exitStatuses {
		page = fmt.Appendf(page, "| %s | %s |\n", status[0], status[1])
	}
	group := ""
	for _, verb := range commands.Table() {
		if verb.Group != group {
			group = verb.Group
			page = fmt.Appendf(page, "\n## %s\n", group)
		}
		page = fmt.Appendf(page, "\n### %s\n\n%s.", verb.Name, verb.Summary)
		if verb.Help != "" {
			page = fmt.Appendf(page, " %s", strings.TrimSpace(verb.Help))
		}
		lua := "Lua: `m." + scripting.FunctionName(verb) + "`."
		if verb.Owns {
			lua = "Not in Lua or on the socket."
		}
		if scripting.HasOwnFunction(verb) {
			lua = "[Lua](lua.md) has an `m." + scripting.FunctionName(verb) + "` of its own."
		}
		page = fmt.Appendf(page, "\n\nUsage: `meltemi %s`. %s\n", verb.Usage(), lua)
		if params := visible(verb); len(params) > 0 {
			page = append(page, "\n| Parameter | Meaning |\n|---|---|\n"...)
			for _, p := range params {
				page = fmt.Appendf(page, "| `%s` | %s |\n", spelling(p), strings.ReplaceAll(meaning(p), "|", `\|`))
			}
		}
		page = fmt.Appendf(page, "\n```sh\nmeltemi %s\n```\n", strings.Join(verb.Examples, "\nmeltemi "))
	}
	return page
}

func visible(verb *commands.Verb) (params []commands.Param) {
	for _, p := range verb.Params() {
		if !p.Hidden {
			params = append(params, p)
		}
	}
	return params
}

func spelling(p commands.Param) string {
	if p.Arg != "" {
		return strings.TrimPrefix(strings.Trim(p.Arg, "[]"), "-- ")
	}
	flag := "--" + p.Flag()
	if p.Short != "" {
		flag = "-" + p.Short + ", " + flag
	}
	switch {
	case p.Type == reflect.TypeFor[duration.Duration]():
		return flag + " DURATION"
	case p.Type.Kind() == reflect.Bool:
		return flag
	case p.Type.Kind() == reflect.Int || p.Type.Kind() == reflect.Float64:
		return flag + " N"
	}
	return flag + " " + strings.ToUpper(p.Name)
}

func meaning(p commands.Param) string {
	text := p.Help
	if p.Enum != nil {
		text += ": " + strings.Join(p.Enum, ", ")
	}
	if p.Stdin {
		text += "; - reads standard input"
	}
	return text
}
