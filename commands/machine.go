package commands

import (
	"time"

	"meltemi/commands/view"
	"meltemi/runtime"
	"meltemi/sessions"
)

func machineVerbs() []*Verb {
	return []*Verb{loginVerb(), modelsVerb(), conformVerb(), doctorVerb(), setupVerb()}
}

// subject finds an agent that is to be asked about itself.
func (c *Call) subject(name string) (*runtime.Project, runtime.Subject, error) {
	project, err := c.Daemon.Project(c.Dir)
	if err != nil {
		return nil, runtime.Subject{}, err
	}
	subject, err := c.Daemon.Subject(project, name)
	return project, subject, err
}

// nativeSessions lists the agent's own sessions in the caller's folder.
func nativeSessions(c *Call, name string) ([]sessions.Summary, error) {
	project, subject, err := c.subject(name)
	if err != nil {
		return nil, err
	}
	subject.Enter(project, c.Dir)
	agent, err := subject.Inquire(c.Context, nil)
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	all, err := agent.Conversations(c.Context)
	for i := range all {
		all[i].Account = subject.Account
		all[i].Project = project.Root
	}
	return all, err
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
