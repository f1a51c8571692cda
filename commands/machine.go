package commands

import (
	"time"

	"meltemi/commands/view"
	"meltemi/sessions"
)

func machineVerbs() []*Verb {
	return []*Verb{loginVerb(), modelsVerb(), conformVerb(), doctorVerb(), setupVerb()}
}

// showNativeSessions never cuts an id: it is there to be copied.
func showNativeSessions(console *Console, all []sessions.Summary) {
	const ageWidth = 8
	var rows [][]any
	for _, s := range all {
		title := view.Text(s.Title)
		age := ""
		if console.Out.Width > 0 {
			title = title.Fit(console.Out.Width - view.Text(s.Session).Width() - ageWidth)
		}
		if !s.Created.IsZero() {
			age = view.Age(time.Since(s.Created))
		}
		rows = append(rows, []any{s.Session, age, title})
	}
	(&view.Stream{To: console.Out.To, Color: console.Out.Color}).Table([]string{"ID", "AGE", "TITLE"}, rows)
	console.Err.Line("%s", view.Dim(view.Sprintf("`session -a %s --adopt ID` continues one.", all[0].Agent)))
}
