package machine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/scope"
	"meltemi/internal/userfile"
	"meltemi/sessions"
)

// ModelList is the result of `models`.
type ModelList struct {
	Agent string `json:"agent"`
	// Source is "command" for the CLI's own list command, and "options" for what a new conversation announces.
	Source  string            `json:"source"`
	Models  []sessions.Choice `json:"models"`
	Current string            `json:"current,omitzero"`
	Efforts []string          `json:"efforts,omitempty"` // of the current model
}

// Models asks an agent which models it offers now.
func (m Machine) Models(ctx context.Context, name string) (list ModelList, err error) {
	p, err := m.probe(name)
	if err != nil {
		return list, err
	}
	if p.project.Trusted { // its settings may add models
		p.enter(m.Caller.Dir)
	}
	// A list command knows nothing of a provider, and runs with the project's settings switched off.
	if p.Entry.Models != nil && p.Provider == "" && !p.configuredByProject() {
		list = ModelList{Agent: p.Name, Source: "command"}
		list.Models, err = p.runModelsCommand(ctx)
		if err == nil {
			p.announced.WriteModels(list.Models)
		}
		return list, err
	}
	options, err := p.offer(ctx)
	if err != nil {
		return list, err
	}
	list = ModelList{Agent: p.Name, Source: "options", Current: options.Current(sessions.ModelLever)}
	for _, option := range options.Of(sessions.ModelLever) {
		list.Models = append(list.Models, option.Values...)
	}
	for _, option := range options.Of(sessions.EffortLever) {
		list.Efforts = append(list.Efforts, option.Words()...)
	}
	return list, nil
}

func (p *probe) configuredByProject() bool {
	inProject := func(name string) bool { return fspath.Exists(p.project.Root, name) }
	return p.project.Trusted && slices.ContainsFunc(p.Entry.Gate.Settings, inProject)
}

func (p *probe) runModelsCommand(ctx context.Context) ([]sessions.Choice, error) {
	command, err := p.CLI(p.Entry.Models...)
	if err != nil {
		return nil, err
	}
	command.Dir = p.site.Dir
	process, err := scope.Start(command)
	if err != nil {
		return nil, err
	}
	defer process.Stdout.Close()
	ctx, cancel := context.WithTimeout(ctx, p.wait)
	defer cancel()
	context.AfterFunc(ctx, func() { process.Stop(0) })
	_ = process.Stdin.Close()
	line := strings.Join(append([]string{p.Entry.Command[0]}, p.Entry.Models...), " ")
	output, err := userfile.ReadAll(process.Stdout, "the output of "+line, userfile.MaxSize)
	if err != nil {
		return nil, err
	}
	<-process.Exited()
	models := parseModels(output)
	switch said := strings.TrimSpace(ansi.Strip(output[:min(len(output), 2<<10)] + "\n" + process.Stderr())); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fault.Failed.Errorf("`%s` did not finish within %s", line, p.wait).
			Try("for a slow agent, raise handshake-wait under [sessions]")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case process.Status() != 0 || len(models) == 0:
		return nil, fault.Agent.Errorf("`%s` listed no models, and exited with status %d: %s",
			line, process.Status(), said).
			Try("if it is signed out, run `meltemi login %s`", p.Name)
	}
	return models, nil
}

// parseModels reads the lines "ID", "ID - NAME" and "NAME [ID]", with or without a bullet. Others are prose.
func parseModels(output string) (models []sessions.Choice) {
	for line := range strings.Lines(ansi.Strip(output)) {
		line = strings.TrimSpace(strings.TrimLeft(line, " \t-*•"))
		id, name, _ := strings.Cut(line, " - ")
		if before, rest, bracketed := strings.Cut(line, " ["); bracketed && name == "" {
			name = before
			id, _, _ = strings.Cut(rest, "]")
		}
		words := strings.Fields(id)
		if len(words) == 1 && !strings.HasSuffix(words[0], ":") && !strings.HasSuffix(words[0], ".") {
			models = append(models, sessions.Choice{Value: words[0], Name: strings.TrimSpace(name)})
		}
	}
	return models
}
