package scripting

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/scripting/vm"
)

// compileSchema is core.schema(table or JSON text). It returns the schema as text, and a function
// from an agent's answer to either true and the value in it, or false and what is wrong.
func compileSchema(L *lua.LState) int {
	text, schema, err := resolveSchema(L.Get(1))
	if err != nil {
		raise(L, fault.Usage.Errorf("the schema cannot be used: %w", err).
			Try("give a JSON Schema, as a table or as text; an empty list is m.json.array()"))
	}
	return vm.Results(L, lua.LString(text), L.NewFunction(func(L *lua.LState) int {
		value, err := conforming(L.CheckString(1), schema)
		if err != nil {
			return vm.Results(L, lua.LFalse, lua.LString(err.Error()))
		}
		return vm.Results(L, lua.LTrue, fromJSON(L, gjson.Parse(value), 0))
	}))
}

func resolveSchema(given lua.LValue) (text []byte, resolved *jsonschema.Resolved, err error) {
	text = []byte(lua.LVAsString(given))
	if len(text) == 0 {
		text, err = toJSON(given)
		if err != nil {
			return nil, nil, err
		}
	}
	var schema jsonschema.Schema
	if err := schema.UnmarshalJSON(text); err != nil {
		return nil, nil, err
	}
	if err := checkSpelling(&schema); err != nil {
		return nil, nil, err
	}
	resolved, err = schema.Resolve(nil)
	return text, resolved, err
}

// checkSpelling refuses what the validator lets by: an unknown keyword, which would accept any answer,
// and an unknown type, which would accept none.
func checkSpelling(schemas ...*jsonschema.Schema) error {
	for _, s := range schemas {
		if s == nil {
			continue
		}
		for keyword := range s.Extra {
			if !strings.HasPrefix(keyword, "x-") {
				return errors.New("JSON Schema has no keyword " + keyword)
			}
		}
		for _, name := range append([]string{s.Type}, s.Types...) {
			if !slices.Contains([]string{
				"", "null", "boolean", "object", "array", "number", "integer", "string",
			}, name) {
				return errors.New("JSON Schema has no type " + name)
			}
		}
		parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems,
			[]*jsonschema.Schema{s.Items, s.AdditionalProperties, s.Not, s.If, s.Then, s.Else})
		for _, named := range []map[string]*jsonschema.Schema{
			s.Properties, s.PatternProperties, s.Defs, s.Definitions,
		} {
			parts = slices.AppendSeq(parts, maps.Values(named))
		}
		if err := checkSpelling(parts...); err != nil {
			return err
		}
	}
	return nil
}

// conforming returns the last JSON value in an answer that fits the schema. The error is about the longest.
func conforming(answer string, schema *jsonschema.Resolved) (string, error) {
	problem := errors.New("it holds no complete JSON value")
	longest := 0
	for _, candidate := range slices.Backward(jsonIn(answer)) {
		var value any
		err := jsonx.Unmarshal([]byte(candidate), &value)
		if err == nil {
			err = schema.Validate(value)
		}
		if err == nil {
			return candidate, nil
		}
		if len(candidate) > longest {
			problem = err
			longest = len(candidate)
		}
	}
	return "", problem
}

// jsonIn finds the JSON in an answer: all of it, or else its last fenced block that is JSON, or else
// the outermost objects and arrays in its prose.
func jsonIn(answer string) (values []string) {
	if jsonx.Valid([]byte(answer)) {
		return []string{answer}
	}
	parts := strings.Split("\n"+answer, "\n```")
	for i, part := range slices.Backward(parts) {
		if _, block, _ := strings.Cut(part, "\n"); i%2 == 1 && jsonx.Valid([]byte(block)) {
			return []string{block}
		}
	}
	for {
		start := strings.IndexAny(answer, "{[")
		if start < 0 {
			return values
		}
		answer = answer[start:]
		value, err := jsontext.NewDecoder(strings.NewReader(answer), jsontext.AllowDuplicateNames(true),
			jsontext.AllowInvalidUTF8(true)).ReadValue()
		length := len(value)
		var broken *jsontext.SyntacticError
		if errors.As(err, &broken) { // the parts of a broken value are not answers
			length = int(broken.ByteOffset)
		} else if err == nil {
			values = append(values, answer[:length])
		}
		answer = answer[min(max(length, 1), len(answer)):]
	}
}
