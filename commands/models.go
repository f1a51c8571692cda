package commands

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/internal/userfile"
	"meltemi/runtime"
	"meltemi/sessions"
)

func modelsVerb() *Verb {
	return Define(Spec{
		Name: "models", Summary: "List the models that an agent offers now", Long: true,
		Help: "It asks the agent each time, and sends no prompt. Each id can be given to --model, and from then " +
			"on completes there.",
		Examples: []string{"models opencode", "models claude-work --json"},
	}, listModels, showModels)
}

type modelsParams struct {
	Agent string `json:"agent,omitzero" arg:"[AGENT]" help:"an agent or a profile; by default agent.id of config.toml" complete:"agent"`
}

// ModelList is the result of `models`.
type ModelList struct {
	Agent string `json:"agent"`
	// Source is "command" for the CLI's own list command, and "options" for what a new conversation announces.
	Source  string            `json:"source"`
	Models  []sessions.Choice `json:"models"`
	Current string            `json:"current,omitzero"`
	Efforts []string          `json:"efforts,omitempty"` // of the current model
}

func listModels(c *Call, p modelsParams) (r ModelList, err error) {
	project, subject, err := c.subject(p.Agent)
	if err != nil {
		return r, err
	}
	if project.Trusted { // its settings may add models
		subject.Enter(project, c.Dir)
	}
	cache := c.Daemon.Announced(subject.Name)
	// A list command knows nothing of a provider, and runs with the project's settings switched off.
	if subject.Entry.Models != nil && subject.Provider == "" && !configuresAgent(project, subject) {
		r = ModelList{Agent: subject.Name, Source: "command"}
		r.Models, err = runModelsCommand(c.Context, subject)
		if err == nil {
			cache.WriteModels(r.Models)
		}
		return r, err
	}
	options, err := subject.Offer(c.Context)
	if err != nil {
		return r, err
	}
	cache.Write(options)
	r = ModelList{Agent: subject.Name, Source: "options", Current: options.Current(sessions.ModelLever)}
	for _, option := range options.Of(sessions.ModelLever) {
		r.Models = append(r.Models, option.Values...)
	}
	for _, option := range options.Of(sessions.EffortLever) {
		r.Efforts = append(r.Efforts, option.Words()...)
	}
	return r, nil
}

func configuresAgent(project *runtime.Project, subject runtime.Subject) bool {
	return project.Trusted && slices.ContainsFunc(subject.Entry.Gate.Settings, func(name string) bool {
		return occupied(project.Root, name)
	})
}

func runModelsCommand(ctx context.Context, subject runtime.Subject) ([]sessions.Choice, error) {
	command, err := subject.CLI(subject.Entry.Models...)
	if err != nil {
		return nil, err
	}
	command.Dir = subject.Site.Dir
	process, err := scope.Start(command)
	if err != nil {
		return nil, err
	}
	defer process.Stdout.Close()
	ctx, cancel := context.WithTimeout(ctx, subject.Wait)
	defer cancel()
	context.AfterFunc(ctx, func() { process.Stop(0) })
	_ = process.Stdin.Close()
	line := strings.Join(append([]string{subject.Entry.Command[0]}, subject.Entry.Models...), " ")
	output, err := userfile.ReadAll(process.Stdout, "the output of "+line, userfile.MaxSize)
	if err != nil {
		return nil, err
	}
	<-process.Exited()
	models := parseModels(output)
	switch said := strings.TrimSpace(ansi.Strip(output[:min(len(output), 2<<10)] + "\n" + process.Stderr())); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fault.Failed.Errorf("`%s` did not finish within %s", line, subject.Wait).
			Try("for a slow agent, raise handshake-wait under [sessions]")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case process.Status() != 0 || len(models) == 0:
		return nil, fault.Agent.Errorf("`%s` listed no models, and exited with status %d: %s",
			line, process.Status(), said).
			Try("if it is signed out, run `meltemi login %s`", subject.Name)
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

func showModels(console *Console, r ModelList) {
	if len(r.Models) == 0 {
		console.Err.Line("%s", view.Dim(r.Agent+" announces no models; choose one in its own settings."))
	}
	showChoices(console, r.Models, r.Current)
	if len(r.Efforts) > 0 {
		console.Err.Line("%s", view.Dim(view.Sprintf("Efforts of %s: %s", r.Current, fault.List(r.Efforts))))
	}
}

// occupied reports whether anything, even a broken link, has that name in dir.
func occupied(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}
