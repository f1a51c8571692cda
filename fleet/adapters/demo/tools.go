package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/scope"
)

type toolInput struct {
	Command  string `json:"command,omitempty"`
	FilePath string `json:"file_path,omitempty"`
}

// useTool announces a tool call, asks for it, and really does it if it is allowed.
func (c *conversation) useTool(
	ctx context.Context, title string, do func() (string, error), options ...acp.ToolCallStartOpt,
) error {
	id := acp.ToolCallId(rand.Text()[:8])
	if err := c.send(ctx, acp.StartToolCall(id, title, options...)); err != nil {
		return err
	}
	answer, err := c.conn.RequestPermission(ctx, acp.RequestPermissionRequest{
		SessionId: c.id, ToolCall: acp.ToolCallUpdate{ToolCallId: id},
		Options: []acp.PermissionOption{
			{OptionId: "allow", Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce},
			{OptionId: "reject", Name: "Reject", Kind: acp.PermissionOptionKindRejectOnce},
		},
	})
	if err != nil {
		return err
	}
	status := acp.ToolCallStatusFailed
	output := ""
	if chosen := answer.Outcome.Selected; chosen != nil && chosen.OptionId == "allow" {
		output, err = do()
		if err == nil {
			status = acp.ToolCallStatusCompleted
		} else {
			output += err.Error()
		}
	}
	result := []acp.ToolCallUpdateOpt{acp.WithUpdateStatus(status)}
	if output != "" {
		result = append(result, acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(output))}))
	}
	return c.send(ctx, acp.UpdateToolCall(id, result...))
}

func (c *conversation) run(ctx context.Context, line string) error {
	return c.useTool(ctx, line, func() (string, error) {
		var output strings.Builder
		command := scope.Shell(line)
		command.Dir = c.dir
		status, err := scope.Run(ctx, command, &output)
		if err == nil && status != 0 {
			err = fmt.Errorf("exit status %d", status)
		}
		return output.String(), err
	}, acp.WithStartKind(acp.ToolKindExecute), acp.WithStartRawInput(toolInput{Command: line}))
}

// file resolves name as the system will, leaving any ".." for the policy to see.
func (c *conversation) file(name string, kind acp.ToolKind) (string, []acp.ToolCallStartOpt) {
	if !filepath.IsAbs(name) {
		name = c.dir + string(filepath.Separator) + name
	}
	return name, []acp.ToolCallStartOpt{
		acp.WithStartKind(kind), acp.WithStartRawInput(toolInput{FilePath: name}),
		acp.WithStartLocations([]acp.ToolCallLocation{{Path: name}}),
	}
}

func (c *conversation) read(ctx context.Context, name string) error {
	path, options := c.file(name, acp.ToolKindRead)
	return c.useTool(ctx, "Read "+name, func() (string, error) {
		text, err := os.ReadFile(path)
		return string(text), err
	}, options...)
}

func (c *conversation) write(ctx context.Context, rest string) error {
	name, text, _ := strings.Cut(rest, " ")
	text = unescape(text) + "\n"
	path, options := c.file(name, acp.ToolKindEdit)
	diff := acp.ToolDiffContent(path, text)
	if old, err := os.ReadFile(path); err == nil {
		diff = acp.ToolDiffContent(path, text, string(old))
	}
	return c.useTool(ctx, "Write "+name, func() (string, error) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return "", err
		}
		return "", os.WriteFile(path, []byte(text), 0o666)
	}, append(options, acp.WithStartContent([]acp.ToolCallContent{diff}))...)
}

// ask puts a question to the person and repeats their answer.
func (c *conversation) ask(ctx context.Context, question string) error {
	answer, err := c.conn.CreateElicitation(ctx, acp.CreateElicitationRequest{Form: &acp.CreateElicitationForm{
		Mode: "form", Message: question, Session: &acp.ElicitationSessionScope{SessionId: c.id},
		RequestedSchema: acp.ElicitationSchema{
			Type: "object", Required: []string{"answer"},
			Properties: map[string]acp.ElicitationPropertySchema{
				"answer": {String: &acp.ElicitationPropertySchemaString{Type: "string"}},
			},
		},
	}})
	if err != nil {
		return err
	}
	said := "No answer."
	if answer.Accept != nil {
		value, _ := json.Marshal(answer.Accept.Content["answer"])
		said = "You answered " + string(value) + "."
	}
	return c.send(ctx, acp.UpdateAgentMessageText(said+"\n"))
}
