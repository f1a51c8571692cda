package pi

import (
	"context"
	"slices"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

var thinkingLevels = []string{"off", "minimal", "low", "medium", "high", "xhigh"}

type model struct {
	provider, id string
	efforts      []string
	window       int64
}

func readModel(entry gjson.Result) model {
	m := model{
		provider: entry.Get("provider").Str, id: entry.Get("id").Str, window: entry.Get("contextWindow").Int(),
	}
	for _, level := range thinkingLevels {
		mapped := entry.Get("thinkingLevelMap." + level)
		offeredByDefault := !mapped.Exists() && level != "xhigh"
		if entry.Get("reasoning").Bool() && (mapped.Type != gjson.Null || offeredByDefault) {
			m.efforts = append(m.efforts, level)
		}
	}
	return m
}

func (m model) fullName() string { return m.provider + "/" + m.id }

func (m model) isCalled(name string) bool { return name == m.id || name == m.fullName() }

// nameOf is provider/id, unless the launch asked for this model by its id alone.
func (c *conversation) nameOf(m model) string {
	if m.id == c.Model && !slices.ContainsFunc(c.models, func(other model) bool {
		return other.id == m.id && other.provider != m.provider
	}) {
		return m.id
	}
	return m.fullName()
}

func (c *conversation) leversLocked() agentside.Levers {
	levers := agentside.Levers{Model: c.nameOf(c.model), Effort: c.effort, Efforts: c.model.efforts}
	for _, m := range c.models {
		levers.Models = append(levers.Models, c.nameOf(m))
	}
	return levers
}

// Options implements agentside.Conversation.
func (c *conversation) Options() []acp.SessionConfigOption {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leversLocked().Options()
}

// SetOption takes effect by restarting Pi before the next prompt. Its own commands for this, set_model
// and set_thinking_level, also rewrite the defaults in the user's settings.json.
func (c *conversation) SetOption(_ context.Context, id, value string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.leversLocked()
	if err := before.Check(id, value); err != nil {
		return err
	}
	if id == agentside.EffortOption {
		c.effort = value
	} else if at := slices.Index(before.Models, value); at >= 0 {
		c.model = c.models[at]
		offered := c.model.efforts
		if len(offered) > 0 && (len(before.Efforts) == 0 || !slices.Contains(offered, c.effort)) {
			c.effort = offered[min(slices.Index(thinkingLevels, "medium"), len(offered)-1)]
		}
	}
	c.changed = c.changed || c.nameOf(c.model) != before.Model || c.effort != before.Effort
	return nil
}
