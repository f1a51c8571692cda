package commands

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/commands/view"
	"meltemi/runtime/store"
)

func usageVerbs() []*Verb {
	completers["usage-by"] = func(*Call, func(string) string) (all []Completion) {
		for _, name := range store.UsageDimensions {
			all = append(all, Completion{Word: name})
		}
		return all
	}
	return []*Verb{Define(Spec{
		Name: "usage", Summary: "Add up turns, tokens and cost from the session logs",
		Help: "It covers every project on this machine, and counts only what the agents reported: nothing is " +
			"estimated, and a figure that was not reported is shown as a dash, not as zero.",
		Examples: []string{
			"usage", "usage --by account --since 7d", "usage --by project,model --since 2026-01-01", "usage api --json",
		},
		Access: Anyone,
	}, reportUsage, showUsage)}
}

type usageParams struct {
	Session string   `json:"session,omitzero" arg:"[SESSION]" help:"count only this session" complete:"session"`
	By      []string `json:"by,omitempty" help:"group by any of day, project, agent, account, model and session; by default day,agent" comma:"true" complete:"usage-by"`
	Since   string   `json:"since,omitzero" help:"only turns since this date (2026-01-31), this long ago (7d), or today"`
	Project bool     `json:"project,omitzero" help:"only this project"`
}

func reportUsage(c *Call, p usageParams) (store.UsageReport, error) {
	logs, err := usageLogs(c, p)
	if err != nil {
		return store.UsageReport{}, err
	}
	return store.Usage(c.Context, logs, p.By, p.Since)
}

func usageLogs(c *Call, p usageParams) ([]store.Stored, error) {
	switch {
	case p.Session != "":
		found, err := c.Daemon.Store.Find(c.Root(), p.Session)
		return []store.Stored{{Log: found.Log}}, err
	case p.Project:
		return c.Daemon.Store.Logs(c.Root())
	}
	return c.Daemon.Store.Logs("")
}

func showUsage(console *Console, report store.UsageReport) {
	for _, problem := range report.Unreadable {
		console.Err.Print(view.Notice(view.Sprintf("left out: %s", problem)))
	}
	if len(report.Rows) == 0 {
		console.Err.Line("%s", view.Dim("No turns to count."))
		return
	}
	projects := shortProjectNames(report.Rows)
	var rows [][]any
	for _, row := range report.Rows {
		var cells []any
		row.Project = projects[row.Project]
		for _, name := range report.By {
			cells = append(cells, cmp.Or(row.Label(name), "-"))
		}
		rows = append(rows, append(cells, usageCells(row)...))
	}
	if len(rows) > 1 {
		total := slices.Repeat([]any{""}, len(report.By))
		total[0] = view.Bold("total")
		rows = append(rows, append(total, usageCells(report.Total)...))
	}
	console.Out.Table(strings.Fields(strings.ToUpper(strings.Join(report.By, " "))+
		" SESSIONS TURNS INPUT CACHED OUTPUT COST"), rows)
	total := report.Total
	if total.Unpriced > 0 || total.Uncounted > 0 || (total.Tokens != nil && total.Tokens.Partial) {
		console.Err.Line("%s", view.Dim("- not reported by the agent   + at least: some of it was not reported"))
	}
}

// shortProjectNames names each project by its folder, unless two share that name.
func shortProjectNames(rows []store.UsageRow) map[string]string {
	names := map[string]string{}
	owners := map[string]string{}
	for _, row := range rows {
		short := filepath.Base(row.Project)
		if other, taken := owners[short]; taken && other != row.Project {
			names[other] = other
			names[row.Project] = row.Project
		} else if names[row.Project] == "" {
			names[row.Project] = short
			owners[short] = row.Project
		}
	}
	return names
}

func usageCells(row store.UsageRow) []any {
	atLeast := func(figure string, partly bool) string {
		if partly {
			return figure + "+"
		}
		return figure
	}
	input := "-"
	cached := ""
	output := "-"
	cost := "-"
	if t := row.Tokens; t != nil {
		partly := t.Partial || row.Uncounted > 0
		input = atLeast(tokenCount(t.Input), partly)
		output = atLeast(tokenCount(t.Output), partly)
		if t.CachedRead+t.CachedWrite > 0 {
			cached = atLeast(tokenCount(t.CachedRead+t.CachedWrite), partly)
		}
	}
	if row.Cost != nil {
		cost = atLeast(view.Cost(row.Cost), row.Unpriced > 0)
	}
	return []any{row.Sessions, row.Turns, input, cached, output, cost}
}

func tokenCount(n int64) string {
	switch {
	case n < 10_000:
		return fmt.Sprint(n)
	case n < 999_500:
		return fmt.Sprintf("%.0fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}
