package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	goruntime "runtime"
	"slices"
	"sync"
	"time"

	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/parallel"
	"meltemi/sessions"
)

// UsageDimensions are what turns can be grouped by.
var UsageDimensions = []string{"day", "project", "agent", "account", "model", "session"}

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

// Usage adds up the turns in logs since a date or an age, grouped by some of UsageDimensions.
func Usage(ctx context.Context, logs []Stored, by []string, since string) (_ UsageReport, err error) {
	if len(by) == 0 {
		by = []string{"day", "agent"}
	}
	for _, name := range by {
		if !slices.Contains(UsageDimensions, name) {
			return UsageReport{}, fault.Usage.Errorf("usage cannot be grouped by %q", name).
				Try("%s", fault.Suggest(name, UsageDimensions))
		}
	}
	tally := usageTally{report: UsageReport{By: by}, rows: map[UsageGroup]*UsageRow{}}
	tally.since, err = parseSince(since, time.Now())
	if err != nil {
		return UsageReport{}, err
	}
	err = parallel.Each(len(logs), goruntime.GOMAXPROCS(0), func(i int) error {
		tally.read(logs[i].Log)
		return ctx.Err()
	})
	return tally.sorted(), err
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
				row.Sessions++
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

// Label is the group's value in one dimension.
func (g UsageGroup) Label(dimension string) string {
	return []string{g.Day, g.Project, g.Agent, g.Account, g.Model, g.Name}[slices.Index(UsageDimensions, dimension)]
}

func (t *usageTally) sorted() UsageReport {
	report := t.report
	for _, row := range t.rows {
		report.Rows = append(report.Rows, *row)
	}
	slices.SortFunc(report.Rows, func(a, b UsageRow) int {
		for _, name := range report.By {
			if order := cmp.Compare(a.Label(name), b.Label(name)); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.Session, b.Session)
	})
	slices.Sort(report.Unreadable)
	return report
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "today" {
		text = now.Format(time.DateOnly)
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil || text == "" {
		return day, nil
	}
	var age duration.Duration
	if age.Set(text) != nil {
		return time.Time{}, fault.Usage.Errorf("--since cannot be %q", text).
			Try("give a date such as 2026-01-31, an age such as 7d, or today")
	}
	return now.Add(-time.Duration(age)), nil
}
