package scripting

import (
	"errors"
	"fmt"
	"math"

	"github.com/tidwall/gjson"
	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/jsonx"
	"meltemi/scripting/vm"
)

const (
	listType = "meltemi.List"
	nullKey  = "meltemi.null"
	// maxValueDepth also stops at a table that contains itself.
	maxValueDepth = 100
)

// null is the value of m.json.null.
type null struct{}

// newJSON makes m.json.
func newJSON(L *lua.LState) *lua.LTable {
	L.NewTypeMetatable(listType).RawSetString("__list", lua.LTrue)
	nothing := &lua.LUserData{Value: null{}, Metatable: lua.LNil}
	L.G.Registry.RawSetString(nullKey, nothing)
	module := L.SetFuncs(L.NewTable(), map[string]lua.LGFunction{
		"encode": encodeJSON,
		"decode": func(L *lua.LState) int {
			text := []byte(L.CheckString(1))
			var checked jsonx.Raw
			if err := jsonx.Unmarshal(text, &checked); err != nil {
				L.RaiseError("this is not JSON: %s", err)
			}
			return vm.Results(L, fromJSON(L, gjson.ParseBytes(text), 0))
		},
		"array": func(L *lua.LState) int {
			list := L.OptTable(1, L.NewTable())
			list.Metatable = L.GetTypeMetatable(listType)
			return vm.Results(L, list)
		},
	})
	module.RawSetString("null", nothing)
	return module
}

func encodeJSON(L *lua.LState) int {
	options := L.OptTable(2, L.NewTable())
	marshal := jsonx.Marshal
	must(L, checkOptions("json.encode", options, "indent"))
	if lua.LVAsBool(options.RawGetString("indent")) {
		marshal = jsonx.Indent
	}
	value, err := toGo(L.Get(1), 0)
	var encoded []byte
	if err == nil {
		encoded, err = marshal(value)
	}
	if err != nil {
		L.RaiseError("%s", err)
	}
	return vm.Results(L, lua.LString(encoded))
}

// newList makes a table that is a JSON array even when it is empty.
func newList(L *lua.LState) *lua.LTable {
	list := L.CreateTable(0, 0)
	list.Metatable = L.GetTypeMetatable(listType)
	return list
}

// toLua gives a Go value the shape that --json prints.
func toLua(L *lua.LState, value any) (lua.LValue, error) {
	encoded, err := jsonx.Marshal(value)
	if err != nil {
		return lua.LNil, err
	}
	return fromJSON(L, gjson.ParseBytes(encoded), 0), nil
}

// fromJSON makes null nil, except in an array, where that would end the list. What is nested deeper
// than maxValueDepth stays JSON text.
func fromJSON(L *lua.LState, value gjson.Result, depth int) lua.LValue {
	switch {
	case value.Type == gjson.String:
		return lua.LString(value.Str)
	case value.Type == gjson.Number:
		return lua.LNumber(value.Num)
	case value.IsBool():
		return lua.LBool(value.Bool())
	case value.Type == gjson.Null:
		return lua.LNil
	case depth >= maxValueDepth:
		return lua.LString(value.Raw)
	case value.IsArray():
		list := newList(L)
		for _, item := range value.ForEach {
			if item.Type == gjson.Null {
				list.Append(L.G.Registry.RawGetString(nullKey))
			} else {
				list.Append(fromJSON(L, item, depth+1))
			}
		}
		return list
	}
	table := L.CreateTable(0, 8)
	for key, item := range value.ForEach {
		table.RawSetString(key.Str, fromJSON(L, item, depth+1))
	}
	return table
}

func toJSON(value lua.LValue) (jsonx.Raw, error) {
	plain, err := toGo(value, 0)
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(plain)
}

// toGo returns a value made of what JSON has.
func toGo(value lua.LValue, depth int) (any, error) {
	switch v := value.(type) {
	case *lua.LNilType:
		return nil, nil
	case lua.LString:
		return string(v), nil
	case lua.LBool:
		return bool(v), nil
	case lua.LNumber:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return nil, fmt.Errorf("JSON has no %s", v)
		}
		return float64(v), nil
	case *lua.LUserData:
		if v.Value == (null{}) {
			return nil, nil
		}
	case *lua.LTable:
		if depth >= maxValueDepth {
			return nil, errors.New("a table contains itself, or is nested too deeply")
		}
		return tableToGo(v, depth+1)
	}
	return nil, fmt.Errorf("JSON has no %s", value.Type())
}

func tableToGo(table *lua.LTable, depth int) (any, error) {
	list := make([]any, table.Len())
	named := map[string]any{}
	for key, value := table.Next(lua.LNil); key != lua.LNil; key, value = table.Next(key) {
		plain, err := toGo(value, depth)
		if err != nil {
			return nil, err
		}
		switch n, numbered := key.(lua.LNumber); {
		case numbered && n >= 1 && n <= lua.LNumber(len(list)) && n == lua.LNumber(int(n)):
			list[int(n)-1] = plain
		case numbered && n == 0 && isList(table): // the script's name in `arg`
		case lua.LVCanConvToString(key):
			named[key.String()] = plain
		default:
			return nil, fmt.Errorf("a %s cannot be a key in JSON", key.Type())
		}
	}
	switch {
	case len(named) == 0 && (len(list) > 0 || isList(table)):
		return list, nil
	case len(list) == 0:
		return named, nil
	}
	return nil, errors.New("a table mixes a list with named fields")
}

func isList(table *lua.LTable) bool {
	meta, ok := table.Metatable.(*lua.LTable)
	return ok && meta.RawGetString("__list") == lua.LTrue
}
