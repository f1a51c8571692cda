package project

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/worktree"
)

// Config is config.toml: the user's, with a trusted project's laid over it.
type Config struct {
	Agent    fleet.Default    `toml:"agent"`
	Sessions SessionsConfig   `toml:"sessions"`
	Project  Commands         `toml:"project"`
	Sandbox  sandbox.Settings `toml:"sandbox"`
	Fleet    fleet.Config     `toml:"fleet"`
	MCP      fleet.MCP        `toml:"mcp"`
}

// SessionsConfig is the [sessions] table.
type SessionsConfig struct {
	LeverWait     *duration.Duration `toml:"lever-wait"`
	HandshakeWait duration.Duration  `toml:"handshake-wait"`
	Autonomy      autonomy.Level     `toml:"autonomy"`
	Here          *bool              `toml:"here"`
	Spare         *bool              `toml:"spare"`
	CopyLimit     *megabytes         `toml:"copy-limit-mb"`
}

// megabytes is a size in config.toml.
type megabytes uint32

// UnmarshalTOML implements toml.Unmarshaler.
func (m *megabytes) UnmarshalTOML(value any) error {
	number, isWhole := value.(int64)
	if !isWhole || number < 0 || number > math.MaxUint32 {
		return errors.New("give a whole number of megabytes, without quotes, such as 2048")
	}
	*m = megabytes(number)
	return nil
}

// Commands is the [project] table. All are command lines for the system's shell.
type Commands struct {
	Setup    string `toml:"setup"`    // prepares a new worktree
	Teardown string `toml:"teardown"` // runs before one is deleted
	Check    string `toml:"check"`    // says whether the work is good
}

const (
	defaultLeverWait     = 30 * time.Second
	defaultHandshakeWait = time.Minute
	defaultCopyLimit     = 2048 // in MB
)

// parseConfig decodes the text of the config.toml at path.
func parseConfig(path, text string) (c Config, err error) {
	if err := userfile.DecodeTOML(path, text, &c); err != nil {
		return c, err
	}
	if wait := c.Sessions.LeverWait; wait != nil && time.Duration(*wait) < time.Second {
		return c, fault.Config.Errorf("%s: lever-wait is less than a second", path).Try("set it to 1 or more")
	}
	if unknown := c.Sessions.Autonomy.Check(); unknown != nil {
		level := string(c.Sessions.Autonomy)
		at := max(0, strings.Index(text, level+`"`), strings.Index(text, level+`'`))
		return c, fault.Config.Errorf("%s:%d: %w", path, strings.Count(text[:at], "\n")+1, unknown).
			Try("%s", unknown.Remedy)
	}
	return c, cmp.Or(c.Fleet.Check(path), c.MCP.Check(path), c.Sandbox.Check(path))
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
		Spare:         cmp.Or(top.Sessions.Spare, c.Sessions.Spare),
		CopyLimit:     cmp.Or(top.Sessions.CopyLimit, c.Sessions.CopyLimit),
	}
	c.Project = Commands{
		Setup:    cmp.Or(top.Project.Setup, c.Project.Setup),
		Teardown: cmp.Or(top.Project.Teardown, c.Project.Teardown),
		Check:    cmp.Or(top.Project.Check, c.Project.Check),
	}
	c.Sandbox = c.Sandbox.Overlay(top.Sandbox)
	c.Fleet = c.Fleet.Overlay(top.Fleet)
	c.MCP.Servers = slices.Concat(c.MCP.Servers, top.MCP.Servers)
	return c
}

// ForLevers is how long an agent may take to accept a model or an effort.
func (c SessionsConfig) ForLevers() time.Duration {
	if c.LeverWait == nil {
		return defaultLeverWait
	}
	return time.Duration(*c.LeverWait)
}

// ForHandshake is how long an agent has for each step of its start.
func (c SessionsConfig) ForHandshake() time.Duration { return c.HandshakeWait.Or(defaultHandshakeWait) }

// InPlace reports whether sessions work in the user's own checkout unless told otherwise.
func (c SessionsConfig) InPlace() bool { return c.Here != nil && *c.Here }

// Worktrees returns what the configuration says about them.
func (c Config) Worktrees() worktree.Settings {
	return worktree.Settings{
		Setup:     c.Project.Setup,
		Teardown:  c.Project.Teardown,
		CopyLimit: int64(*cmp.Or(c.Sessions.CopyLimit, new(megabytes(defaultCopyLimit)))) << 20,
		Spare:     *cmp.Or(c.Sessions.Spare, new(true)),
	}
}
