// Package annotations writes the Lua language server's annotations of the verbs. Refresh the committed ones with
//
//	go test ./tools/annotations -update
package annotations

import (
	"encoding"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"meltemi/commands"
	"meltemi/internal/duration"
	"meltemi/scripting"
	"meltemi/sessions"
)

const preamble = `---@meta
-- Made from the verb table by: go test ./tools/annotations -update

---@class meltemi.Verbs
local m = {}

---@class meltemi.SessionVerbs
local session = {}
`

// Verbs returns scripting/types/verbs.lua.
func Verbs() string {
	w := &writer{classes: map[string]string{}}
	w.WriteString(preamble)
	for _, verb := range commands.Table() {
		if !verb.Owns && !scripting.HasOwnFunction(verb) {
			w.verb(verb)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.classes)) {
		w.WriteString("\n" + w.classes[name])
	}
	return w.String()
}

type writer struct {
	strings.Builder
	classes map[string]string // of results, by name
}

func (w *writer) verb(verb *commands.Verb) {
	name := scripting.FunctionName(verb)
	options := "meltemi.options." + name
	fmt.Fprintf(w, "\n---@class %s", options)
	if scripting.Streams(verb) {
		w.WriteString(": meltemi.Callbacks")
	}
	w.WriteString("\n")
	for _, p := range verb.Params() {
		if !p.Hidden {
			fmt.Fprintf(w, "---@field %s? %s # %s\n", p.Name, paramType(p), p.Help)
		}
	}
	function := func(owner, self string, args []commands.Param) {
		fmt.Fprintf(w, "\n---%s.\n", verb.Summary)
		var names []string
		for _, arg := range args {
			optional := "?"
			if arg.Required() {
				optional = ""
			}
			fmt.Fprintf(w, "---@param %s%s %s # %s\n", arg.Name, optional, paramType(arg), arg.Help)
			names = append(names, arg.Name)
		}
		result := w.typeOf(verb.ResultType)
		fmt.Fprintf(w, "---@param options? %s\n---@return %s\n", options, result)
		if len(args) > 0 {
			fmt.Fprintf(w, "---@overload fun(%soptions: %s): %s\n", self, options, result)
		}
		fmt.Fprintf(w, "function %s%s(%s) end\n", owner, name, strings.Join(append(names, "options"), ", "))
	}
	function("m.", "", verb.Args())
	if scripting.TakesSession(verb) {
		function("session:", "self: meltemi.Session, ", verb.Args()[1:])
	}
}

func paramType(p commands.Param) string {
	switch {
	case p.Name == "session":
		return "meltemi.Ref"
	case p.Type == reflect.TypeFor[duration.Duration]():
		return "meltemi.Duration"
	case p.List():
		return "string|string[]"
	case p.Enum != nil:
		var values []string
		for _, value := range p.Enum {
			values = append(values, strconv.Quote(value))
		}
		return strings.Join(values, "|")
	}
	return scalarType(p.Type)
}

func scalarType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return "string"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt() || zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	}
	return "any"
}

// typeOf names the Lua type that a Go type's JSON becomes, and declares the classes in it.
func (w *writer) typeOf(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return w.typeOf(t.Elem())
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string"
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return "any"
	case t.Kind() == reflect.Slice:
		return w.typeOf(t.Elem()) + "[]"
	case t.Kind() == reflect.Map:
		return "table<string, " + w.typeOf(t.Elem()) + ">"
	case t.Kind() != reflect.Struct:
		return scalarType(t)
	case t.Name() == "":
		return "table"
	}
	name := "meltemi." + path.Base(t.PkgPath()) + "." + t.Name()
	if _, declared := w.classes[name]; !declared {
		w.classes[name] = "" // a type may contain itself
		w.classes[name] = w.class(name, t)
	}
	if t == reflect.TypeFor[sessions.Result]() {
		return "meltemi.Result"
	}
	return name
}

func (w *writer) class(name string, t reflect.Type) string {
	fields := ""
	identifying := 0
	for _, field := range reflect.VisibleFields(t) {
		key, flags, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		if key == "session" || key == "agent" {
			identifying++
		}
		if slices.Contains([]string{"public", "private", "protected", "package"}, key) {
			key = "public " + key // or the name would be read as the field's scope
		}
		if strings.Contains(flags, "omit") || field.Type.Kind() == reflect.Pointer {
			key += "?"
		}
		fields += "---@field " + key + " " + w.typeOf(field.Type) + "\n"
	}
	if identifying == 2 {
		name += ": meltemi.Session"
	}
	return "---@class " + name + "\n" + fields
}
