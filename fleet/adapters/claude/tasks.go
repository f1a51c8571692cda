package claude

import (
	"cmp"
	"slices"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

// taskList follows claude's to-do tools, to show their list as a plan.
type taskList struct {
	tasks    []task
	expected map[string]taskCall // by tool call
}

type task struct{ id, subject, status string }

type taskCall struct {
	tool  string
	input gjson.Result
}

func (l *taskList) expect(id, tool string, input gjson.Result) {
	if tool != "TodoWrite" && tool != "TaskCreate" && tool != "TaskUpdate" {
		return
	}
	if l.expected == nil {
		l.expected = map[string]taskCall{}
	}
	l.expected[id] = taskCall{tool, input}
}

// settle applies a call that has ended, and reports whether the list changed.
func (l *taskList) settle(id string, succeeded bool, detail gjson.Result) bool {
	call, found := l.expected[id]
	delete(l.expected, id)
	if !found || !succeeded {
		return false
	}
	subject := call.input.Get("subject").Str
	status := call.input.Get("status").Str
	i := slices.IndexFunc(l.tasks, func(t task) bool { return t.id == call.input.Get("taskId").String() })
	switch {
	case call.tool == "TodoWrite":
		l.tasks = nil
		for _, todo := range call.input.Get("todos").Array() {
			l.tasks = append(l.tasks, task{subject: todo.Get("content").Str, status: todo.Get("status").Str})
		}
	case call.tool == "TaskCreate":
		l.tasks = append(l.tasks, task{detail.Get("task.id").String(), subject, "pending"})
	case i < 0: // made before a resume
		return false
	case status == "deleted":
		l.tasks = slices.Delete(l.tasks, i, i+1)
	default:
		l.tasks[i].subject = cmp.Or(subject, l.tasks[i].subject)
		l.tasks[i].status = cmp.Or(status, l.tasks[i].status)
	}
	return true
}

func (l *taskList) plan() (steps []acp.PlanEntry) {
	for _, t := range l.tasks {
		steps = append(steps, agentside.Step(t.subject, t.status))
	}
	return steps
}
