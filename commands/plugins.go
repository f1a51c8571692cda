package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"meltemi/commands/view"
	"meltemi/fleet/skills"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
)

const uninstallWait = 2 * time.Minute

func pluginVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "plugins", Summary: "List Claude Code's and Codex's plugins, and what they bring",
			Examples: []string{"plugins", "plugins --agent codex --json"},
		}, listPlugins, showPlugins),
		Define(Spec{
			Name: "plugins uninstall", Summary: "Uninstall a plugin through its agent's own CLI",
			Examples: []string{
				"plugins uninstall review-kit",
				"plugins uninstall review-kit@team --agent claude --scope project --yes",
			},
		}, uninstallPlugin, showUninstall),
	}
}

func init() {
	completers["plugin"] = func(c *Call, given func(string) string) (all []Completion) {
		found, _ := scanSkills(c, given("agent"))
		for _, p := range found.Plugins {
			if !slices.ContainsFunc(all, func(known Completion) bool { return known.Word == p.ID }) {
				all = append(all, Completion{p.ID, p.Description})
			}
		}
		return all
	}
}

func listPlugins(c *Call, p SkillsOf) ([]skills.Plugin, error) {
	found, err := scanSkills(c, p.Agent)
	if err != nil {
		return nil, err
	}
	return listedDespite(found.Plugins, found.Problems)
}

func showPlugins(console *Console, all []skills.Plugin) {
	if len(all) == 0 {
		console.Err.Line("%s", view.Dim("No plugins were found. Claude Code and Codex install their own."))
	}
	for _, p := range all {
		showPlugin(console.Out, p)
	}
}

func showPlugin(out *view.Stream, p skills.Plugin) {
	var state view.Styled
	if !p.Enabled {
		state = view.Yellow("disabled")
	}
	out.Line("%s",
		view.Join("  ", view.Bold(p.ID), view.Text(p.Version), view.Text(p.Agent), view.Text(p.Scope+" scope"), state))
	if p.Description != "" {
		out.Line("%s", hanging(out, "  ", view.Text(p.Description)))
	}
	const indent = "               "
	for _, row := range [][2]string{
		{"skills", strings.Join(p.Skills, ", ")},
		{"MCP servers", strings.Join(p.MCPServers, ", ")},
		{"apps", strings.Join(p.Apps, ", ")},
		{"commands", strings.Join(p.Commands, ", ")},
		{"subagents", strings.Join(p.Subagents, ", ")},
		{"hooks", strings.Join(p.Hooks, ", ")},
		{"project", view.ShortPath(p.Project)},
		{"folder", cmp.Or(view.ShortPath(p.Path), "not downloaded")},
	} {
		if row[1] != "" {
			out.Line("  %s  %s",
				view.Dim(fmt.Sprintf("%-11s", row[0])), hanging(out, indent, view.Visible(row[1]))[len(indent):])
		}
	}
}

type uninstallParams struct {
	Plugin string `json:"plugin" arg:"PLUGIN" help:"NAME, or NAME@MARKETPLACE" complete:"plugin"`
	SkillsOf
	Scope string `json:"scope,omitzero" help:"the installation that is meant" enum:"user,project,local"`
	Confirm
}

// Uninstall is the result of `plugins uninstall`.
type Uninstall struct {
	Preview
	Plugin      skills.Plugin `json:"plugin"`
	Command     []string      `json:"command"`
	Uninstalled bool          `json:"uninstalled"`
}

func uninstallPlugin(c *Call, p uninstallParams) (result Uninstall, err error) {
	found, err := scanSkills(c, p.Agent)
	if err != nil {
		return result, err
	}
	plugin, err := found.FindPlugin(p.Plugin, p.Scope, treeOf(c.Dir))
	if err != nil {
		return result, err
	}
	command, err := uninstallCommand(c, plugin)
	if err != nil {
		return result, err
	}
	result.Plugin = plugin
	result.Command = command.Argv
	switch token := strings.Join([]string{plugin.Agent, plugin.ID, plugin.Scope}, " "); {
	case !p.Yes:
		result.Preview = Preview{Question: "Uninstall it? The agent may also delete the plugin's data.", Token: token}
		return result, nil
	case p.Expect != "" && p.Expect != token:
		return result, fault.Refused.Errorf("%s now means another installation than the one that was shown", p.Plugin).
			Try("run the command again")
	}
	if err := c.CheckPerson("uninstall a plugin"); err != nil {
		return result, err
	}
	said, err := runUninstall(c.Context, command)
	if err != nil {
		return result, err
	}
	// Codex reports success even when it removed nothing, so the files decide.
	found, err = scanSkills(c, plugin.Agent)
	if err == nil && slices.ContainsFunc(found.Plugins, plugin.Same) {
		err = fault.Agent.Errorf("%s still has %s; it said: %s", plugin.Agent, plugin.ID, said).
			Try("remove it in the agent itself")
	}
	result.Uninstalled = true
	return result, err
}

func uninstallCommand(c *Call, plugin skills.Plugin) (scope.Command, error) {
	project, err := c.Daemon.Project(c.Dir)
	if err != nil {
		return scope.Command{}, err
	}
	agent, err := project.Fleet.Lookup(plugin.Agent)
	if err != nil {
		return scope.Command{}, err
	}
	command, err := agent.CLI(plugin.UninstallArgs()...)
	// The user's own plugin is none of the current project's business.
	home, _ := os.UserHomeDir()
	command.Dir = cmp.Or(plugin.Project, home)
	return command, err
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

func showUninstall(console *Console, u Uninstall) {
	if u.Uninstalled {
		console.Out.Line("uninstalled %s from %s (%s scope)", u.Plugin.ID, u.Plugin.Agent, u.Plugin.Scope)
		return
	}
	showPlugin(console.Out, u.Plugin)
	console.Out.Line("This runs: %s", view.Cyan(view.Visible(strings.Join(u.Command, " "))))
}
