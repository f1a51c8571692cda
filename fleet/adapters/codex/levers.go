package codex

import (
	"context"
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/fleet/adapters/agentside"
)

// providerDefault is the effort of an unlisted model until one is set. It is never sent.
const providerDefault = "default"

type model struct {
	ID            string   `json:"model"`
	Hidden        bool     `json:"hidden"`
	DefaultEffort string   `json:"defaultReasoningEffort"`
	Efforts       []effort `json:"supportedReasoningEfforts"`
}

type effort struct {
	Name string `json:"reasoningEffort"`
}

func (c *conversation) listModels(ctx context.Context) error {
	if c.ProviderURL != "" { // the list is OpenAI's
		return nil
	}
	var page struct {
		Models []model `json:"data"`
	}
	err := c.server.call(ctx, "model/list", map[string]bool{"includeHidden": true}, &page)
	c.models = page.Models
	return err
}

// leversFor takes the first of efforts that the model supports, or else its default. codex checks neither lever.
func leversFor(models []model, id string, efforts ...string) agentside.Levers {
	levers := agentside.Levers{
		Model:   id,
		Effort:  providerDefault,
		Efforts: []string{"none", "minimal", "low", "medium", "high", "xhigh"},
	}
	for _, m := range models {
		if !m.Hidden {
			levers.Models = append(levers.Models, m.ID)
		}
		if m.ID == id {
			levers.Effort = m.DefaultEffort
			levers.Efforts = nil
			for _, effort := range m.Efforts {
				levers.Efforts = append(levers.Efforts, effort.Name)
			}
		}
	}
	i := slices.IndexFunc(efforts, func(effort string) bool { return slices.Contains(levers.Efforts, effort) })
	if i >= 0 {
		levers.Effort = efforts[i]
	}
	return levers
}

func (c *conversation) Options() []acp.SessionConfigOption {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.levers.Options()
}

// SetOption takes effect with the next turn, which carries both levers.
func (c *conversation) SetOption(_ context.Context, id, value string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.levers.Check(id, value); err != nil {
		return err
	}
	if id == agentside.ModelOption {
		c.levers = leversFor(c.models, value, c.levers.Effort)
	} else {
		c.levers.Effort = value
	}
	return nil
}
