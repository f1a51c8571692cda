package agentside

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// Question is something that the agent wants to know from the person.
type Question struct {
	Text    string
	Choices []Choice // none means any text
	Several bool     // more than one choice may be taken
}

// Choice is an answer on offer.
type Choice struct {
	Label       string `json:"label"`
	Description string `json:"description"`
}

// TakesForms reports whether the client can put a question to the person.
func (s *Session) TakesForms() bool {
	return s.client.Elicitation != nil && s.client.Elicitation.Form != nil
}

// Elicit shows a form. Its answer is nil unless the person accepted.
func (s *Session) Elicit(
	ctx context.Context, message string, schema acp.ElicitationSchema,
) *acp.CreateElicitationAccept {
	if !s.TakesForms() {
		return nil
	}
	answer, err := s.conn.CreateElicitation(ctx, acp.CreateElicitationRequest{Form: &acp.CreateElicitationForm{
		Mode: "form", Message: message, Session: &acp.ElicitationSessionScope{SessionId: s.ID}, RequestedSchema: schema,
	}})
	if err != nil {
		return nil
	}
	return answer.Accept
}

// Ask puts questions in one form, and returns what was chosen for each, or nil if nobody answered.
func (s *Session) Ask(ctx context.Context, questions []Question) (answers [][]string) {
	schema := acp.ElicitationSchema{Type: "object", Properties: map[string]acp.ElicitationPropertySchema{}}
	var texts []string
	for i, question := range questions {
		name := "answer"
		if len(questions) > 1 {
			name = fmt.Sprint("answer", i+1)
		}
		schema.Properties[name] = question.field()
		schema.Required = append(schema.Required, name)
		texts = append(texts, question.Text)
	}
	accepted := s.Elicit(ctx, strings.Join(texts, " "), schema)
	if accepted == nil {
		return nil
	}
	for _, name := range schema.Required {
		var chosen []string
		switch value := accepted.Content[name]; {
		case value.String != nil:
			chosen = []string{string(*value.String)}
		case value.StringArray != nil:
			chosen = *value.StringArray
		}
		answers = append(answers, chosen)
	}
	return answers
}

func (q Question) field() acp.ElicitationPropertySchema {
	var choices []acp.EnumOption
	for _, choice := range q.Choices {
		choices = append(choices, acp.EnumOption{
			Const:       choice.Label,
			Title:       choice.Label,
			Description: &choice.Description,
		})
	}
	if q.Several && choices != nil {
		return acp.ElicitationPropertySchema{Array: &acp.ElicitationPropertySchemaArray{
			Type:  "array",
			Title: &q.Text,
			Items: acp.MultiSelectItems{Titled: &acp.TitledMultiSelectItems{AnyOf: choices}},
		}}
	}
	return acp.ElicitationPropertySchema{
		String: &acp.ElicitationPropertySchemaString{Type: "string", Title: &q.Text, OneOf: choices},
	}
}

// Elicitation is the answer to an MCP server's own form.
type Elicitation struct {
	Action  string          `json:"action"`
	Content json.RawMessage `json:"content,omitzero"`
}

// Relay shows an MCP server's form, whose schema is the same in MCP and in ACP.
func (s *Session) Relay(ctx context.Context, server, message string, schema []byte) Elicitation {
	var form acp.ElicitationSchema
	if json.Unmarshal(schema, &form) == nil {
		if accepted := s.Elicit(ctx, server+": "+message, form); accepted != nil {
			content, _ := json.Marshal(accepted.Content)
			return Elicitation{"accept", content}
		}
	}
	return Elicitation{Action: "decline"}
}
