package commands

import (
	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/runtime/machine"
)

func modelsVerb() *Verb {
	return Define(Spec{
		Name: "models", Summary: "List the models that an agent offers now", Long: true,
		Help: "It asks the agent each time, and sends no prompt. Each id can be given to --model, and from then " +
			"on completes there.",
		Examples: []string{"models opencode", "models claude-work --json"},
		Access:   OwnProcess,
	}, func(c *Call, p modelsParams) (machine.ModelList, error) {
		return c.machine().Models(c.Context, p.Agent)
	}, showModels)
}

type modelsParams struct {
	Agent string `json:"agent,omitzero" arg:"[AGENT]" help:"an agent or a profile; by default agent.id of config.toml" complete:"agent"`
}

func showModels(console *Console, r machine.ModelList) {
	if len(r.Models) == 0 {
		console.Err.Line("%s", view.Dim(r.Agent+" announces no models; choose one in its own settings."))
	}
	showChoices(console, r.Models, r.Current)
	if len(r.Efforts) > 0 {
		console.Err.Line("%s", view.Dim(view.Sprintf("Efforts of %s: %s", r.Current, prose.List(r.Efforts))))
	}
}
