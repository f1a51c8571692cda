package runtime

import (
	"cmp"
	"slices"
	"time"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
)

// Config is config.toml: the user's, with a trusted project's laid over it.
type Config struct {
	Agent    fleet.Default  `toml:"agent"`
	Sessions SessionsConfig `toml:"sessions"`
	Project  ProjectConfig  `toml:"project"`
	Fleet    fleet.Config   `toml:"fleet"`
	MCP      fleet.MCP      `toml:"mcp"`
}

// SessionsConfig is the [sessions] table.
type SessionsConfig struct {
	LeverWait     *Duration `toml:"lever-wait"`
	HandshakeWait Duration  `toml:"handshake-wait"`
	Autonomy      string    `toml:"autonomy"`
	Here          *bool     `toml:"here"`
}

// ProjectConfig is the [project] table. Both are command lines for the system's shell.
type ProjectConfig struct {
	Setup string `toml:"setup"` // prepares a new worktree
	Check string `toml:"check"` // says whether the work is good
}

const (
	defaultLeverWait     = 30 * time.Second
	defaultHandshakeWait = time.Minute
)

// parseConfig decodes the text of the config.toml at path.
func parseConfig(path, text string) (c Config, err error) {
	if err := userfile.DecodeTOML(path, text, &c); err != nil {
		return c, err
	}
	if wait := c.Sessions.LeverWait; wait != nil && time.Duration(*wait) < time.Second {
		return c, fault.Config.Errorf("%s: lever-wait is less than a second", path).Try("set it to 1 or more")
	}
	return c, cmp.Or(c.Fleet.Check(path), c.MCP.Check(path))
}

// overlay returns c with everything that top sets. In lists, top's entries come later and so win.
func (c Config) overlay(top Config) Config {
	if top.Agent.ID != "" || len(top.Agent.Command) > 0 {
		c.Agent = top.Agent
	}
	c.Sessions = SessionsConfig{
		LeverWait:     cmp.Or(top.Sessions.LeverWait, c.Sessions.LeverWait),
		HandshakeWait: cmp.Or(top.Sessions.HandshakeWait, c.Sessions.HandshakeWait),
		Autonomy:      cmp.Or(top.Sessions.Autonomy, c.Sessions.Autonomy),
		Here:          cmp.Or(top.Sessions.Here, c.Sessions.Here),
	}
	c.Project = ProjectConfig{
		Setup: cmp.Or(top.Project.Setup, c.Project.Setup),
		Check: cmp.Or(top.Project.Check, c.Project.Check),
	}
	c.Fleet = c.Fleet.Overlay(top.Fleet)
	c.MCP.Servers = slices.Concat(c.MCP.Servers, top.MCP.Servers)
	return c
}

func (c SessionsConfig) leverWait() time.Duration {
	if c.LeverWait == nil {
		return defaultLeverWait
	}
	return time.Duration(*c.LeverWait)
}
