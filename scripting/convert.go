package scripting

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/jsonx"
)

// toLua gives a Go value the shape that --json prints; null becomes nil.
func toLua(L *lua.LState, value any) (lua.LValue, error) {
	encoded, err := jsonx.Marshal(value)
	return fromJSON(L, gjson.ParseBytes(encoded)), err
}

func fromJSON(L *lua.LState, value gjson.Result) lua.LValue {
	switch value.Type {
	case gjson.String:
		return lua.LString(value.Str)
	case gjson.Number:
		return lua.LNumber(value.Num)
	case gjson.True, gjson.False:
		return lua.LBool(value.Bool())
	case gjson.JSON:
		table, list := L.CreateTable(0, 0), value.IsArray()
		for key, item := range value.ForEach {
			if list {
				table.RawSetInt(int(key.Num)+1, fromJSON(L, item))
			} else {
				table.RawSetString(key.Str, fromJSON(L, item))
			}
		}
		return table
	}
	return lua.LNil
}

// fromLua decodes a Lua value into a Go one.
func fromLua(value lua.LValue, into any) error {
	encoded, err := toJSON(value, 0)
	if err != nil {
		return err
	}
	return jsonx.Unmarshal(encoded, into)
}

func toJSON(value lua.LValue, depth int) (jsonx.Raw, error) {
	const deepest = 100
	switch v := value.(type) {
	case *lua.LNilType:
		return jsonx.Raw("null"), nil
	case lua.LString, lua.LNumber, lua.LBool:
		return jsonx.Marshal(v)
	case *lua.LTable:
		if depth > deepest {
			return nil, errors.New("a table contains itself")
		}
		list, named, err := splitTable(v, depth+1)
		switch {
		case err != nil:
			return nil, err
		case len(list) == 0:
			return jsonx.Marshal(named)
		case len(named) == 0:
			return jsonx.Marshal(list)
		}
		return nil, errors.New("a table mixes a list with named fields")
	}
	return nil, fmt.Errorf("a %s cannot be passed here", value.Type())
}

// splitTable encodes a table's list part and its named fields.
func splitTable(table *lua.LTable, depth int) (list []jsonx.Raw, named map[string]jsonx.Raw, err error) {
	list, named = make([]jsonx.Raw, table.Len()), map[string]jsonx.Raw{}
	table.ForEach(func(key, value lua.LValue) {
		encoded, failed := toJSON(value, depth)
		if n, numbered := key.(lua.LNumber); numbered && n >= 1 && int(n) <= len(list) {
			list[int(n)-1] = encoded
		} else {
			named[key.String()] = encoded
		}
		if err == nil {
			err = failed
		}
	})
	return list, named, err
}
