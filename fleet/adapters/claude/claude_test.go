package claude

import (
	"path/filepath"
	"testing"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
)

func TestACallNamesWhereItReaches(t *testing.T) {
	s := &agentside.Session{Dir: "/tree"}
	for _, c := range []struct {
		tool, input string
		kind        acp.ToolKind
		path        string
	}{
		{"Glob", `{"pattern":"**/*.go"}`, acp.ToolKindSearch, "/tree"},
		{"Glob", `{"pattern":"../../etc/*"}`, acp.ToolKindSearch, "/tree/../../etc"},
		{"Glob", `{"pattern":"/etc/*","path":"/tree/sub"}`, acp.ToolKindSearch, "/etc"},
		{"Grep", `{"pattern":"x","path":"/home"}`, acp.ToolKindSearch, "/home"},
		{"NotebookEdit", `{"notebook_path":"/n.ipynb"}`, acp.ToolKindEdit, "/n.ipynb"},
		{"WebFetch", `{"url":"https://example.invalid"}`, acp.ToolKindFetch, ""},
		{"Agent", `{"prompt":"p"}`, acp.ToolKindThink, ""},
		{"Agent", `{"prompt":"p","isolation":"worktree"}`, "", ""},
		{"mcp__s__Read", `{"file_path":"/tree/a"}`, "", ""},
	} {
		tool := describe(s, "id", c.tool, gjson.Parse(c.input))
		if path := filepath.ToSlash(append(tool.Paths, "")[0]); tool.Kind != c.kind || path != c.path {
			t.Errorf("%s %s is %q at %q", c.tool, c.input, tool.Kind, path)
		}
	}
}

func TestThePlanFollowsOnlyCallsThatSucceed(t *testing.T) {
	var list taskList
	play := func(tool, input, detail string, succeeded bool) {
		list.expect("call", tool, gjson.Parse(input))
		list.settle("call", succeeded, gjson.Parse(detail))
	}
	play("TaskCreate", `{"subject":"first"}`, `{"task":{"id":"1"}}`, true)
	play("TaskCreate", `{"subject":"second"}`, `{"task":{"id":"2"}}`, true)
	play("TaskUpdate", `{"taskId":"1","status":"deleted"}`, `{}`, true)
	play("TaskUpdate", `{"taskId":"2","status":"completed"}`, `{}`, false)
	play("TaskUpdate", `{"taskId":"9","status":"completed"}`, `{}`, true)
	plan := list.plan()
	if len(plan) != 1 || plan[0].Content != "second" || plan[0].Status != acp.PlanEntryStatusPending {
		t.Errorf("got %+v", plan)
	}
}
