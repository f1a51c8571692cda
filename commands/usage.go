package commands

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime"
	"meltemi/sessions"
)

func usageVerbs() []*Verb {
	completers["usage-by"] = func(*Call, func(string) string) (all []Completion) {
		for _, name := range usageDimensions {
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
	}, reportUsage, showUsage)}
}

var usageDimensions = []string{"day", "project", "agent", "account", "model", "session"}

type usageParams struct {
	Session string   `json:"session,omitzero" arg:"[SESSION]" help:"count only this session" complete:"session"`
	By      []string `json:"by,omitempty" help:"group by any of day, project, agent, account, model and session; by default day,agent" comma:"true" complete:"usage-by"`
	Since   string   `json:"since,omitzero" help:"only turns since this date (2026-01-31), this long ago (7d), or today"`
	Project bool     `json:"project,omitzero" help:"only this project"`
}

// UsageGroup says which turns a row adds up. Only the fields that were asked for are set.
type UsageGroup struct {
	Day     string `json:"day,omitzero"` // in local time
	Project string `json:"project,omitzero"`
	Agent   string `json:"agent,omitzero"`
	Account string `json:"account,omitzero"` // the profile, or else the agent itself
	Model   string `json:"model,omitzero"`
	Session string `json:"session,omitzero"`
	Name    string `json:"name,omitzero"` // of the session
}

// UsageRow is the use of one group of turns.
type UsageRow struct {
	UsageGroup
	Sessions int `json:"sessions"`
	sessions.Spending
}

// UsageReport is the result of `usage`.
type UsageReport struct {
	By    []string   `json:"by"`
	Rows  []UsageRow `json:"rows"`
	Total UsageRow   `json:"total"`
	// Unreadable says which logs are left out, and why.
	Unreadable []string `json:"unreadable,omitempty"`
}

func reportUsage(c *Call, p usageParams) (UsageReport, error) {
	tally := usageTally{report: UsageReport{By: p.By}, rows: map[UsageGroup]*UsageRow{}}
	if len(p.By) == 0 {
		tally.report.By = []string{"day", "agent"}
	}
	for _, name := range p.By {
		if !slices.Contains(usageDimensions, name) {
			return UsageReport{}, fault.Usage.Errorf("usage cannot be grouped by %q", name).
				Try("%s", fault.Suggest(name, usageDimensions))
		}
	}
	var err error
	tally.since, err = parseSince(p.Since, time.Now())
	if err != nil {
		return UsageReport{}, err
	}
	logs, err := usageLogs(c, p)
	if err != nil {
		return UsageReport{}, err
	}
	var readers sync.WaitGroup
	workers := goruntime.GOMAXPROCS(0)
	for worker := range workers {
		readers.Go(func() {
			for i := worker; i < len(logs) && c.Context.Err() == nil; i += workers {
				tally.read(logs[i].Log)
			}
		})
	}
	readers.Wait()
	return tally.sorted(), c.Context.Err()
}

func usageLogs(c *Call, p usageParams) ([]runtime.Stored, error) {
	switch {
	case p.Session != "":
		found, err := c.Daemon.Find(c.Dir, p.Session)
		return []runtime.Stored{{Log: found.Log}}, err
	case p.Project:
		return c.Daemon.Logs(c.Daemon.Root(c.Dir))
	}
	return c.Daemon.Logs("")
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "today" {
		text = now.Format(time.DateOnly)
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil || text == "" {
		return day, nil
	}
	var age runtime.Duration
	if age.Set(text) != nil {
		return time.Time{}, fault.Usage.Errorf("--since cannot be %q", text).
			Try("give a date such as 2026-01-31, an age such as 7d, or today")
	}
	return now.Add(-time.Duration(age)), nil
}

// usageTally adds up logs, several at once.
type usageTally struct {
	since  time.Time
	mu     sync.Mutex
	rows   map[UsageGroup]*UsageRow
	report UsageReport
}

func (t *usageTally) read(log sessions.Log) {
	if !t.since.IsZero() {
		if info, err := os.Stat(string(log)); err == nil && info.ModTime().Before(t.since) {
			return
		}
	}
	header, charges, err := log.Charges()
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) { // pruned just now
			t.report.Unreadable = append(t.report.Unreadable, err.Error())
		}
		return
	}
	counted := map[*UsageRow]bool{}
	for _, charge := range charges {
		if charge.Began.Before(t.since) {
			continue
		}
		group := usageGroupOf(t.report.By, header, charge)
		if t.rows[group] == nil {
			t.rows[group] = &UsageRow{UsageGroup: group}
		}
		for _, row := range []*UsageRow{t.rows[group], &t.report.Total} {
			row.Add(charge.Spending)
			if !counted[row] {
				row.Sessions = row.Sessions + 1
				counted[row] = true
			}
		}
	}
}

func usageGroupOf(by []string, header *sessions.Header, charge sessions.Charge) (group UsageGroup) {
	for _, name := range by {
		switch name {
		case "day":
			group.Day = charge.Began.Format(time.DateOnly)
		case "project":
			group.Project = header.Project
		case "agent":
			group.Agent = header.Entry
		case "account":
			group.Account = cmp.Or(header.Account, header.Agent)
		case "model":
			group.Model = charge.Model
		case "session":
			group.Session = header.ID
			group.Name = header.Name
		}
	}
	return group
}

// label is the group's value in one dimension.
func (g UsageGroup) label(dimension string) string {
	return []string{g.Day, g.Project, g.Agent, g.Account, g.Model, g.Name}[slices.Index(usageDimensions, dimension)]
}

func (t *usageTally) sorted() UsageReport {
	report := t.report
	for _, row := range t.rows {
		report.Rows = append(report.Rows, *row)
	}
	slices.SortFunc(report.Rows, func(a, b UsageRow) int {
		for _, name := range report.By {
			if order := cmp.Compare(a.label(name), b.label(name)); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.Session, b.Session)
	})
	slices.Sort(report.Unreadable)
	return report
}

func showUsage(console *Console, report UsageReport) {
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
			cells = append(cells, cmp.Or(row.label(name), "-"))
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
func shortProjectNames(rows []UsageRow) map[string]string {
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

func usageCells(row UsageRow) []any {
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
