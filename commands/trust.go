package commands

import (
	"path"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/consent"
	"meltemi/internal/prose"
	"meltemi/runtime/project"
)

func trustVerb() *Verb {
	return Define(Spec{
		Name: "trust", Summary: "Show what this project's own files would run or allow, and accept them",
		Help: "It covers config.toml, permissions.toml and all Lua in .meltemi, and the agents' own project " +
			"settings. Their hashes are recorded, so any change asks again. Until then only the project's deny and " +
			"ask rules are used.",
		Examples: []string{"trust", "trust --yes", "trust --revoke"},
		Access:   Anyone,
	}, trust, showTrust)
}

type trustParams struct {
	Revoke bool `json:"revoke,omitzero" help:"forget that this project was trusted" access:"person"`
	consent.Confirm
}

func trust(c *Call, p trustParams) (project.TrustReport, error) {
	if p.Revoke {
		return c.Daemon.Projects.Distrust(c.Dir)
	}
	return c.Daemon.Projects.Trust(c.Dir, p.Confirm)
}

// trustEffect says what a file can do once it is trusted.
func trustEffect(file project.TrustedFile) string {
	switch name := path.Base(file.Path); {
	case file.Agent:
		return "an agent's own settings, which may run commands"
	case file.Path == ".meltemi/init.lua":
		return "runs as you whenever meltemi starts here"
	case name == "config.toml":
		return "its commands run as you"
	case name == "permissions.toml":
		return "its allow rules apply"
	}
	return "runs as you when it is required or tested"
}

func showTrust(console *Console, r project.TrustReport) {
	out := console.Out
	for _, file := range r.Files {
		if r.Shown || file.State == "unchanged" {
			continue
		}
		if file.State == "removed" {
			out.Line("%s %s\n", view.Bold(view.Visible(file.Path)), view.Yellow("(removed)"))
			continue
		}
		out.Line("%s %s %s",
			view.Bold(view.Visible(file.Path)), view.Yellow("("+file.State+")"), view.Dim(trustEffect(file)))
		// An agent's prompts can be long, and only their heads, between --- lines, hold settings.
		text := strings.TrimSpace(strings.ReplaceAll(file.Text, "\r\n", "\n"))
		if file.Agent && strings.HasSuffix(file.Path, ".md") {
			head, _, _ := strings.Cut(text, "\n---")
			if !strings.HasPrefix(text, "---") {
				head = ""
			}
			text = strings.TrimSpace(strings.TrimPrefix(head, "---") + "\n… " +
				prose.Count(strings.Count(text, "\n")+1, "line") + " in all")
		}
		out.Line("%s\n", view.Visible(text).Indent(view.Dim("  │ ")))
	}
	switch {
	case r.Question != "" && len(r.Files) == 0:
		out.Line("%s has no settings of its own. Some agents do more in a trusted folder.", r.Root)
	case r.Question != "":
	case r.Trusted && r.Changed:
		out.Line("%s %s is trusted until its settings change", view.Green("✓"), r.Root)
	case r.Trusted:
		out.Line("%s is already trusted; `trust --revoke` undoes that", r.Root)
	case r.Changed:
		out.Line("%s is no longer trusted. Live sessions keep their policy until they close.", r.Root)
	default:
		out.Line("%s was not trusted", r.Root)
	}
}
