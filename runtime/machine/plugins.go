package machine

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"meltemi/fleet/skills"
	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
)

const uninstallWait = 2 * time.Minute

// Uninstall is the result of `plugins uninstall`.
type Uninstall struct {
	consent.Preview
	Plugin      skills.Plugin `json:"plugin"`
	Command     []string      `json:"command"`
	Uninstalled bool          `json:"uninstalled"`
}

func runUninstall(ctx context.Context, command scope.Command) (said string, err error) {
	const remedy = "run that command yourself to see why"
	line := strings.Join(command.Argv, " ")
	ctx, cancel := context.WithTimeoutCause(ctx, uninstallWait,
		fault.Agent.Errorf("`%s` did not finish within %s", line, uninstallWait).
			Try(remedy))
	defer cancel()
	var output strings.Builder
	status, err := scope.Run(ctx, command, &output)
	said = strings.TrimSpace(output.String())
	if err == nil && status != 0 {
		err = fault.Agent.Errorf("`%s` exited with status %d: %s", line, status, said).Try(remedy)
	}
	return said, err
}

// UninstallPlugin has a plugin's agent uninstall it. agent and installation narrow which one is meant.
func (m Machine) UninstallPlugin(
	ctx context.Context, name, agent, installation string, confirm consent.Confirm,
) (result Uninstall, err error) {
	found, err := m.Skills(agent)
	if err != nil {
		return result, err
	}
	plugin, err := found.FindPlugin(name, installation, m.tree())
	if err != nil {
		return result, err
	}
	command, err := m.uninstallCommand(plugin)
	if err != nil {
		return result, err
	}
	result = Uninstall{Plugin: plugin, Command: command.Argv}
	token := strings.Join([]string{plugin.Agent, plugin.ID, plugin.Scope}, " ")
	switch {
	case !confirm.Yes:
		result.Question = "Uninstall it? The agent may also delete the plugin's data."
		result.Token = token
		return result, nil
	case confirm.Holds(token) != nil:
		return result, fault.Refused.Errorf("%s now means another installation than the one that was shown", name).
			Try("run the command again")
	}
	said, err := runUninstall(ctx, command)
	if err != nil {
		return result, err
	}
	// Codex reports success even when it removed nothing, so the files decide.
	found, err = m.Skills(plugin.Agent)
	if err == nil && slices.ContainsFunc(found.Plugins, plugin.Same) {
		err = fault.Agent.Errorf("%s still has %s; it said: %s", plugin.Agent, plugin.ID, said).
			Try("remove it in the agent itself")
	}
	result.Uninstalled = true
	return result, err
}

func (m Machine) uninstallCommand(plugin skills.Plugin) (scope.Command, error) {
	p, err := m.project()
	if err != nil {
		return scope.Command{}, err
	}
	agent, err := p.Fleet.Lookup(plugin.Agent)
	if err != nil {
		return scope.Command{}, err
	}
	command, err := agent.CLI(plugin.UninstallArgs()...)
	// The user's own plugin is none of the current project's business.
	home, _ := os.UserHomeDir()
	command.Dir = cmp.Or(plugin.Project, home)
	return command, err
}
