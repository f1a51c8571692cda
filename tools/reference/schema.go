package reference

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"meltemi/commands"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// named are the types that several verbs share. Each is defined once, and referred to.
var named = map[string]reflect.Type{
	"event": reflect.TypeFor[sessions.Event](), "fault": reflect.TypeFor[fault.Error](),
	"turn": reflect.TypeFor[sessions.Result](), "summary": reflect.TypeFor[sessions.Summary](),
	"request": reflect.TypeFor[sessions.Request](),
}

// Schema returns the socket's contract as one JSON Schema, whose $defs hold VERB.params and
// VERB.result for each method, with any space in the verb as an underscore.
func Schema() (*jsonschema.Schema, error) {
	root := &jsonschema.Schema{
		Schema: "https://json-schema.org/draft/2020-12/schema",
		Title:  fmt.Sprintf("Meltemi socket contract, version %d", wire.Version),
		Defs:   map[string]*jsonschema.Schema{},
	}
	types := map[string]reflect.Type{
		"initialize.params": reflect.TypeFor[wire.Hello](),
		"initialize.result": reflect.TypeFor[wire.Welcome](),
	}
	for _, verb := range commands.Table() {
		if key := strings.ReplaceAll(verb.Name, " ", "_"); !verb.Owns {
			root.Defs[key+".params"] = paramsSchema(verb)
			types[key+".result"] = verb.ResultType
		}
	}
	for name, t := range named {
		types[name] = t
	}
	for name, t := range types {
		schema, err := infer(t, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		root.Defs[name] = schema
	}
	return root, nil
}

// infer describes t, which is being defined under name.
func infer(t reflect.Type, name string) (*jsonschema.Schema, error) {
	special := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[jsonx.Raw]():         {},
		reflect.TypeFor[duration.Duration](): {Type: "string"},
		reflect.TypeFor[commands.Document](): {Type: "string"},
		reflect.TypeFor[commands.Records]():  {Type: "array", Items: &jsonschema.Schema{Ref: "#/$defs/event"}},
	}
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special, IgnoreInvalidTypes: true})
	if err != nil {
		return nil, err
	}
	for other, shared := range named {
		if other != name && t == shared {
			return &jsonschema.Schema{Ref: "#/$defs/" + other}, nil
		}
		if other != name && t == reflect.SliceOf(shared) {
			return &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{Ref: "#/$defs/" + other}}, nil
		}
	}
	leaveOpen(schema)
	return schema, nil
}

// leaveOpen lets later releases add fields.
func leaveOpen(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if schema.Properties != nil {
		schema.AdditionalProperties = nil
	}
	leaveOpen(schema.Items)
	for _, property := range schema.Properties {
		leaveOpen(property)
	}
}

func paramsSchema(verb *commands.Verb) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type: "object", Description: verb.Summary, Properties: map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, p := range verb.Params() {
		property := &jsonschema.Schema{Description: p.Help}
		switch {
		case p.Type == reflect.TypeFor[duration.Duration]():
			property.Types = []string{"string", "number"}
		case p.List():
			property.Types = []string{"array", "string"}
			property.Items = &jsonschema.Schema{Type: "string"}
		default:
			property.Type = map[reflect.Kind]string{
				reflect.String:  "string",
				reflect.Bool:    "boolean",
				reflect.Int:     "integer",
				reflect.Float64: "number",
			}[p.Type.Kind()]
		}
		for _, value := range p.Enum {
			property.Enum = append(property.Enum, value)
		}
		schema.Properties[p.Name] = property
		if p.Required() {
			schema.Required = append(schema.Required, p.Name)
		}
	}
	return schema
}
