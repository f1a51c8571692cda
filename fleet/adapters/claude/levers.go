package claude

import (
	"context"
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
)

type model struct {
	Alias   string   `json:"value"`
	ID      string   `json:"resolvedModel"`
	Efforts []string `json:"supportedEffortLevels"`
}

// refresh verifies the gate, and reads the levers back: claude accepts an effort that it then ignores.
// asked is the name by which the model has just been set, if it has.
func (c *conversation) refresh(ctx context.Context, asked string) error {
	var report settingsReport
	if err := c.cli.call(ctx, request{Subtype: "get_settings"}, &report); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	id := report.Applied.Model
	levers := agentside.Levers{Model: id, Effort: report.Applied.Effort}
	switch {
	case asked != "" && c.standsFor(asked, id):
		levers.Model = asked
	case id == c.applied:
		levers.Model = c.levers.Model
	}
	levers.Models, levers.Efforts = offers(c.models, id)
	if levers.Effort == "" {
		levers.Efforts = nil
	}
	c.levers = levers
	c.applied = id
	return report.check(c.CLI)
}

// standsFor reports whether the name can mean that id. One that claude did not list is taken on trust.
func (c *conversation) standsFor(name, id string) bool {
	i := slices.IndexFunc(c.models, func(m model) bool { return m.Alias == name || m.ID == name })
	return i < 0 || name == id || c.models[i].ID == "" || c.models[i].ID == id
}

// offers lists the aliases and then the ids, and the efforts of the model in use: for an unlisted one, the default
// model's.
func offers(models []model, id string) (names, efforts []string) {
	for i, m := range models {
		names = append(names, m.Alias)
		if i == 0 || m.ID == id {
			efforts = m.Efforts
		}
	}
	for _, m := range models {
		if m.ID != "" && !slices.Contains(names, m.ID) {
			names = append(names, m.ID)
		}
	}
	return names, efforts
}

func (c *conversation) currentLevers() agentside.Levers {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.levers
}

func (c *conversation) Options() []acp.SessionConfigOption { return c.currentLevers().Options() }

func (c *conversation) SetOption(ctx context.Context, id, value string) error {
	levers := c.currentLevers()
	if err := levers.Check(id, value); err != nil {
		return err
	}
	change := request{Subtype: "set_model", Model: value}
	held := levers.Model
	if id == agentside.EffortOption {
		change = request{Subtype: "apply_flag_settings", Settings: &settings{EffortLevel: value}}
		held = levers.Effort
	}
	if value == held { // set_model leaves a line in the conversation
		return nil
	}
	if err := c.cli.call(ctx, change, nil); err != nil {
		return err
	}
	return c.refresh(ctx, change.Model)
}

// announceChanges tells the client of a model or effort that a slash command has set.
func (c *conversation) announceChanges(ctx context.Context) error {
	before := c.currentLevers()
	err := c.refresh(ctx, "")
	if after := c.currentLevers(); after.Model != before.Model || after.Effort != before.Effort {
		c.Send(acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{ConfigOptions: after.Options()}})
	}
	return err
}
