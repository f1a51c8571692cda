package sessions

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
	"meltemi/internal/rpc"
)

// QuestionTitle starts the title of a question, which follows "wants to" as every title does.
const QuestionTitle = "know: "

// Field is one thing that an agent's question asks for.
type Field struct {
	Name     string   `json:"name"`
	Label    string   `json:"label,omitzero"`
	Type     string   `json:"type"` // string, number, integer, boolean or array
	Choices  []string `json:"choices,omitempty"`
	Required bool     `json:"required,omitzero"`
}

type questionAnswer struct {
	Action  string    `json:"action"`
	Content jsonx.Raw `json:"content,omitzero"`
}

// takeQuestion serves an ACP elicitation. Only a person can answer one.
func (s *Session) takeQuestion(ctx context.Context, params jsonx.Raw) rpc.Reply {
	form := gjson.ParseBytes(params)
	request := Request{
		Title:  QuestionTitle + strings.TrimSpace(form.Get("message").Str+" "+form.Get("url").Str),
		Fields: fieldsOf(form.Get("requestedSchema")),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.withinTurn(ctx, func(ctx context.Context) any {
		d := Decision{Title: request.Title}
		content := s.askPerson(ctx, &request, &d)
		switch s.settle(d) {
		case Allowed:
			return questionAnswer{"accept", content}
		case Denied:
			return questionAnswer{Action: "decline"}
		}
		return questionAnswer{Action: "cancel"}
	})
}

// fieldsOf reads a form's schema, in the order the agent wrote it.
func fieldsOf(schema gjson.Result) (fields []Field) {
	for name, property := range schema.Get("properties").ForEach {
		field := Field{
			Name: name.Str, Type: cmp.Or(property.Get("type").Str, "string"),
			Label: cmp.Or(property.Get("description").Str, property.Get("title").Str),
			Required: slices.ContainsFunc(schema.Get("required").Array(), func(r gjson.Result) bool {
				return r.Str == name.Str
			}),
		}
		for _, path := range []string{"enum", "oneOf.#.const", "items.enum", "items.anyOf.#.const"} {
			for _, choice := range property.Get(path).Array() {
				field.Choices = append(field.Choices, choice.String())
			}
		}
		fields = append(fields, field)
	}
	return fields
}

// fillForm turns NAME=VALUE words, or bare values in the fields' order, into the answer to r.
func fillForm(r *Request, values []string) (jsonx.Raw, error) {
	if len(r.Fields) == 0 && len(values) == 0 {
		return nil, nil
	}
	if len(r.Fields) == 1 && len(values) > 1 {
		values = []string{strings.Join(values, " ")}
	}
	content := map[string]jsonx.Raw{}
	for position, value := range values {
		name, rest, named := strings.Cut(value, "=")
		if i := slices.IndexFunc(r.Fields, func(f Field) bool { return f.Name == name }); named && i >= 0 {
			position = i
			value = rest
		}
		if position >= len(r.Fields) {
			return nil, fault.Usage.Errorf("request %d asks for %d values, and %q is one too many",
				r.ID, len(r.Fields), value).
				Try("answer one request at a time")
		}
		parsed, err := r.Fields[position].parse(value)
		if err != nil {
			return nil, err
		}
		content[r.Fields[position].Name], err = jsonx.Marshal(parsed)
		if err != nil {
			return nil, err
		}
	}
	for _, field := range r.Fields {
		if _, given := content[field.Name]; field.Required && !given {
			return nil, fault.Usage.Errorf("request %d needs a value for %s", r.ID, field.Name).
				Try("allow %d %s=VALUE", r.ID, field.Name)
		}
	}
	return jsonx.Marshal(content)
}

func (f Field) parse(text string) (value any, err error) {
	switch f.Type {
	case "boolean":
		value, err = strconv.ParseBool(strings.NewReplacer("yes", "true", "no", "false").Replace(strings.ToLower(text)))
	case "integer":
		value, err = strconv.ParseInt(text, 10, 64)
	case "number":
		value, err = strconv.ParseFloat(text, 64)
	case "array":
		var all []string
		for part := range strings.SplitSeq(text, ",") {
			choice, err := f.choose(strings.TrimSpace(part))
			if err != nil {
				return nil, err
			}
			all = append(all, choice)
		}
		return all, nil
	default:
		return f.choose(text)
	}
	if err != nil {
		return nil, fault.Usage.Errorf("%s takes a %s, not %q", f.Name, f.Type, text).Try("answer again")
	}
	return value, nil
}

// choose takes a choice by its text or by its number.
func (f Field) choose(text string) (string, error) {
	if len(f.Choices) == 0 {
		return text, nil
	}
	if i := slices.IndexFunc(f.Choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
		return f.Choices[i], nil
	}
	if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= len(f.Choices) {
		return f.Choices[n-1], nil
	}
	return "", fault.Usage.Errorf("%q is not a choice for %s", text, f.Name).
		Try("use one of: %s", prose.List(f.Choices))
}
