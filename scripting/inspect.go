package scripting

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"meltemi/scripting/vm"
)

const (
	inspectWidth  = 76
	inspectDepth  = 8
	inspectValues = 5000 // after which the rest is left out
)

// describe is a value for a person to read: text as it is, anything else as inspect writes it.
func (s *state) describe(ctx context.Context, value lua.LValue) string {
	if text, ok := value.(lua.LString); ok {
		return string(text)
	}
	return s.inspect(ctx, vm.Origin{}, value)
}

// inspect writes a value as Lua source, with a table on one line if it fits.
func (s *state) inspect(ctx context.Context, from vm.Origin, value lua.LValue) string {
	return (&inspector{state: s, ctx: ctx, from: from}).write(value)
}

type inspector struct {
	state   *state
	ctx     context.Context
	from    vm.Origin
	within  []*lua.LTable
	written int
}

func (in *inspector) write(value lua.LValue) string {
	in.written++
	if text, ok := value.(lua.LString); ok {
		return strconv.Quote(string(text))
	}
	if custom := in.state.Root.GetMetaField(value, "__tostring"); custom != lua.LNil {
		if values, err := in.state.Spawn(in.ctx, in.from, custom, nil, value); err == nil {
			return vm.First(values).String()
		}
	}
	if data, ok := value.(*lua.LUserData); ok && data.Value == (null{}) {
		return "null"
	}
	table, ok := value.(*lua.LTable)
	switch {
	case !ok:
		return value.String()
	case slices.Contains(in.within, table):
		return "<cycle>"
	case len(in.within) == inspectDepth:
		return "{ … }"
	}
	in.within = append(in.within, table)
	fields := in.fields(table)
	in.within = in.within[:len(in.within)-1]
	line := strings.Join(fields, ", ")
	switch {
	case len(fields) == 0:
		return "{}"
	case !strings.Contains(line, "\n") && utf8.RuneCountInString(line)+8*len(in.within) <= inspectWidth:
		return "{ " + line + " }"
	}
	return "{\n  " + strings.ReplaceAll(strings.Join(fields, ",\n"), "\n", "\n  ") + ",\n}"
}

// fields writes a table's list, and then its other fields by name.
func (in *inspector) fields(table *lua.LTable) (fields []string) {
	var keys []lua.LValue
	table.ForEach(func(key, _ lua.LValue) { keys = append(keys, key) })
	slices.SortFunc(keys, func(a, b lua.LValue) int {
		x, _ := a.(lua.LNumber)
		y, _ := b.(lua.LNumber)
		if order := cmp.Or(cmp.Compare(a.Type(), b.Type()), cmp.Compare(x, y)); order != 0 {
			return order
		}
		return cmp.Compare(a.String(), b.String())
	})
	next := lua.LNumber(1)
	for i, key := range keys {
		if in.written > inspectValues {
			return append(fields, "… "+strconv.Itoa(len(keys)-i)+" more")
		}
		field := in.write(table.RawGet(key))
		switch name, _ := key.(lua.LString); {
		case key == next:
			next++
		case isName(string(name)):
			field = string(name) + " = " + field
		default:
			field = "[" + in.write(key) + "] = " + field
		}
		fields = append(fields, field)
	}
	return fields
}

func isName(text string) bool {
	return text != "" && text[0] > '9' &&
		strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}
