package reference

import (
	"fmt"
	"strings"

	"meltemi/commands"
)

// roff keeps text from being read as requests or escapes.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "`", "", "\n", "\n\\&").Replace(strings.TrimSpace(text))
}

// Man returns the man page meltemi(1).
func Man(version string) []byte {
	page := fmt.Appendf(nil, `.TH MELTEMI 1 "" "meltemi %s"
.SH NAME
meltemi \- run several coding agents at once, under one permission policy
.SH SYNOPSIS
.B meltemi
[\fB\-C\fR \fIDIR\fR] [\fB\-\-json\fR] [\fB\-\-no\-color\fR] [\fIVERB\fR [\fIARGUMENT\fR...]]
.SH DESCRIPTION
With no verb, on a terminal, it opens the shell.
`, version)
	group := ""
	for _, verb := range commands.Table() {
		if verb.Group != group {
			group = verb.Group
			page = fmt.Appendf(page, ".SH %s VERBS\n", strings.ToUpper(group))
		}
		page = fmt.Appendf(page, ".SS %s\n%s\n", roff(verb.Usage()), roff(verb.Summary+". "+verb.Help))
		for _, p := range visible(verb) {
			page = fmt.Appendf(page, ".TP\n\\fB%s\\fR\n%s\n", roff(spelling(p)), roff(meaning(p)))
		}
		page = fmt.Appendf(page, ".PP\n.EX\n%s\n.EE\n", roff("meltemi "+strings.Join(verb.Examples, "\nmeltemi ")))
	}
	page = append(page, ".SH EXIT STATUS\n"...)
	for _, status := range exitStatuses {
		page = fmt.Appendf(page, ".TP\n.B %s\n%s\n", status[0], status[1])
	}
	return append(page, `.SH ENVIRONMENT
.TP
.B MELTEMI_CONFIG_DIR
The folder of config.toml, permissions.toml and init.lua.
.TP
.B MELTEMI_DATA_DIR
The folder of logs, worktrees, linked accounts and trust records.
`...)
}
