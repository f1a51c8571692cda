package commands

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
)

// Param is one field of a verb's parameter struct. These tags describe it:
//
//	json:"max_cost"     its name in Lua and on the socket; the flag is --max-cost
//	arg:"SESSION"       an argument, not a flag; "[PROMPT]" is optional, and a slice takes the rest
//	help:"..."          one line, in lower case
//	short:"a"           a one-letter flag
//	enum:"a,b"          the only values
//	complete:"session"  a key of completers
//	comma:"true"        a slice that may be written a,b
//	stdin:"true"        on a console, - reads standard input
//	hidden:"true"       left out of help
//	access:"person"     the Access needed to give it, beside the verb's own
type Param struct {
	Name, Arg, Help, Short, Complete string
	Access                           Access
	Enum                             []string
	Comma, Stdin, Hidden             bool
	Type                             reflect.Type
	index                            []int
}

func describe(t reflect.Type) (params []Param) {
	for _, field := range reflect.VisibleFields(t) {
		tag := field.Tag.Get
		name, _, _ := strings.Cut(tag("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		p := Param{
			Name:     name,
			Arg:      tag("arg"),
			Help:     tag("help"),
			Short:    tag("short"),
			Complete: tag("complete"),
			Access:   Access(tag("access")),
			Comma:    tag("comma") != "",
			Stdin:    tag("stdin") != "",
			Hidden:   tag("hidden") != "",
			Type:     field.Type,
			index:    field.Index,
		}
		if enum := tag("enum"); enum != "" {
			p.Enum = strings.Split(enum, ",")
		}
		params = append(params, p)
	}
	return params
}

// Flag is the parameter's name on the command line.
func (p Param) Flag() string { return strings.ReplaceAll(p.Name, "_", "-") }

// Required reports whether p is an argument that must be given.
func (p Param) Required() bool { return p.Arg != "" && p.Arg[0] != '[' }

// List reports whether p takes several values.
func (p Param) List() bool { return p.Type == reflect.TypeFor[[]string]() }

func (p Param) in(params any) reflect.Value {
	return reflect.ValueOf(params).Elem().FieldByIndex(p.index)
}

// target returns a pointer to the field. For a named string type, it is a plain *string.
func (p Param) target(params any) any {
	pointer := p.in(params).Addr()
	if p.Type.Kind() == reflect.String {
		pointer = pointer.Convert(reflect.TypeFor[*string]())
	}
	return pointer.Interface()
}

// Args returns the positional parameters, in order.
func (v *Verb) Args() []Param {
	return slices.DeleteFunc(slices.Clone(v.Params()), func(p Param) bool { return p.Arg == "" })
}

// Usage is the verb's name with its arguments.
func (v *Verb) Usage() string {
	words := []string{v.Name}
	for _, arg := range v.Args() {
		words = append(words, arg.Arg)
	}
	return strings.Join(words, " ")
}

func (v *Verb) misuse(format string, args ...any) error {
	return fault.Usage.Errorf(format, args...).Try("usage: %s; `help %s` has examples", v.Usage(), v.Name)
}

// Named turns positional values into the parameters that they stand for, beside those in named.
func (v *Verb) Named(positional []jsonx.Raw, named map[string]jsonx.Raw) (map[string]jsonx.Raw, error) {
	if named == nil {
		named = map[string]jsonx.Raw{}
	}
	for _, arg := range v.Args() {
		if _, given := named[arg.Name]; given || len(positional) == 0 {
			continue
		}
		if arg.List() && positional[0].Kind() != '[' {
			rest, err := jsonx.Marshal(positional)
			named[arg.Name] = rest
			return named, err
		}
		named[arg.Name] = positional[0]
		positional = positional[1:]
	}
	if len(positional) > 0 {
		return nil, v.misuse("%s got an argument too many: %s", v.Name, positional[0])
	}
	return named, nil
}

// decode reads parameters through their JSON. A name that the verb lacks is an error, never ignored.
func (v *Verb) decode(given any) (any, error) {
	var named map[string]jsonx.Raw
	var encoded jsonx.Raw
	encoded, err := jsonx.Marshal(given)
	if err != nil {
		return nil, err
	}
	if encoded.Kind() == '[' {
		var positional []jsonx.Raw
		err = jsonx.Unmarshal(encoded, &positional)
		if err == nil {
			named, err = v.Named(positional, nil)
		}
	} else if jsonx.Unmarshal(encoded, &named) != nil {
		err = v.misuse("the parameters of %s must be an object or an array", v.Name)
	}
	if err != nil {
		return nil, err
	}
	params := reflect.New(v.ParamsType).Interface()
	for name, value := range named {
		i := slices.IndexFunc(v.Params(), func(p Param) bool { return p.Name == name || p.Flag() == name })
		if i < 0 {
			return nil, fault.Usage.Errorf("%s has no option %q", v.Name, name).
				Try("%s", fault.Suggest(name, v.paramNames()))
		}
		if err := v.Params()[i].set(params, value); err != nil {
			return nil, v.misuse("%s: %s %s", v.Name, name, err)
		}
		if value.Kind() == 'n' { // null is how JSON leaves an option out
			continue
		}
		if err := v.refuseBlank(v.Params()[i], params); err != nil {
			return nil, err
		}
	}
	return params, nil
}

// refuseBlank holds a parameter that the caller gave to the verb's NeverBlank.
func (v *Verb) refuseBlank(p Param, params any) error {
	if !slices.Contains(v.NeverBlank, p.Name) || strings.TrimSpace(p.in(params).String()) != "" {
		return nil
	}
	return fault.Usage.Errorf("--%s is empty", p.Flag()).Try("give it a value, or leave it out")
}

func (v *Verb) paramNames() (names []string) {
	for _, p := range v.Params() {
		if !p.Hidden {
			names = append(names, p.Name)
		}
	}
	return names
}

// set is as lenient as the command line: one value stands for a list of one, and a number for its digits.
func (p Param) set(params any, value jsonx.Raw) error {
	field := p.in(params)
	parsed := gjson.ParseBytes(value)
	switch target := p.target(params).(type) {
	case *[]string:
		if parsed.IsObject() && len(parsed.Map()) == 0 { // Lua's empty table
			return nil
		}
		for _, item := range parsed.Array() {
			if item.Type == gjson.JSON {
				return errors.New("takes a list of strings")
			}
			if p.Comma {
				*target = append(*target, strings.Split(item.String(), ",")...)
			} else {
				*target = append(*target, item.String())
			}
		}
		return nil
	case *string:
		if parsed.Type == gjson.Number || (p.Arg != "" && parsed.IsBool()) {
			*target = parsed.String()
			return nil
		}
	}
	err := jsonx.Unmarshal(value, field.Addr().Interface())
	var semantic *json.SemanticError
	if errors.As(err, &semantic) {
		return errors.New("takes " + p.TypeName() + ", not " + string(value[:min(len(value), 40)]))
	}
	return err
}

// TypeName says in words what p takes.
func (p Param) TypeName() string {
	switch {
	case p.Type == reflect.TypeFor[duration.Duration]():
		return "a duration such as 30s"
	case p.Type.Kind() == reflect.Bool:
		return "true or false"
	case p.Type.Kind() == reflect.Int:
		return "a whole number"
	case p.Type.Kind() == reflect.Float64:
		return "a number"
	case p.Type.Kind() == reflect.String:
		return "a string"
	}
	return "a list"
}

// validate applies the checks that hold on every surface.
func (v *Verb) validate(params any) error {
	for _, p := range v.Params() {
		switch field := p.in(params); {
		case field.IsZero() && p.Required():
			return v.misuse("%s needs %s", v.Name, p.Arg)
		case field.IsZero():
		case p.Enum != nil && !slices.Contains(p.Enum, field.String()):
			return fault.Usage.Errorf("%s cannot be %q", p.Flag(), field.String()).
				Try("use one of: %s", prose.List(p.Enum))
		case field.CanInt() && field.Int() < 0, field.CanFloat() && !(field.Float() >= 0):
			return v.misuse("%s cannot be negative", p.Flag())
		}
	}
	return nil
}
