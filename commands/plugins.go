package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/fleet/skills"
	"meltemi/internal/consent"
	"meltemi/runtime/machine"
)

func pluginVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "plugins", Summary: "List Claude Code's and Codex's plugins, and what they bring",
			Examples: []string{"plugins", "plugins --agent codex --json"},
			Access:   Anyone,
		}, listPlugins, showPlugins),
		Define(Spec{
			Name: "plugins uninstall", Summary: "Uninstall a plugin through its agent's own CLI",
			Examples: []string{
				"plugins uninstall review-kit",
				"plugins uninstall review-kit@team --agent claude --scope project --yes",
			},
			Access: Anyone,
		}, func(c *Call, p uninstallParams) (machine.Uninstall, error) {
			return c.machine().UninstallPlugin(c.Context, p.Plugin, p.Agent, p.Scope, p.Confirm)
		}, showUninstall),
	}
}

func init() {
	completers["plugin"] = func(c *Call, given func(string) string) (all []Completion) {
		found, _ := c.machine().Skills(given("agent"))
		for _, p := range found.Plugins {
			if !slices.ContainsFunc(all, func(known Completion) bool { return known.Word == p.ID }) {
				all = append(all, Completion{p.ID, p.Description})
			}
		}
		return all
	}
}

func listPlugins(c *Call, p SkillsOf) ([]skills.Plugin, error) {
	found, err := c.machine().Skills(p.Agent)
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
	consent.Confirm
}

func showUninstall(console *Console, u machine.Uninstall) {
	if u.Uninstalled {
		console.Out.Line("uninstalled %s from %s (%s scope)", u.Plugin.ID, u.Plugin.Agent, u.Plugin.Scope)
		return
	}
	showPlugin(console.Out, u.Plugin)
	console.Out.Line("This runs: %s", view.Cyan(view.Visible(strings.Join(u.Command, " "))))
}
