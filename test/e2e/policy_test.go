package e2e

import (
	"fmt"
	"strings"
	"testing"

	"meltemi/test/harness"
)

const (
	userRules    = "../config/permissions.toml"
	denyRemovals = "[[rule]]\neffect = \"deny\"\ncommand = \"rm\"\n[[rule]]\neffect = \"deny\"\npath = \"**/.env\"\n"
	allowAnyRun  = "[[rule]]\neffect = \"allow\"\nkind = \"execute\"\n"
)

func TestAllowAlwaysSavesExactlyThatForThisProject(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write(userRules, "# mine\r\n[[rule]]\r\neffect = \"ask\"\r\ncommand = \"mkdir\"")
	b.Run("session", "-a", "demo", "-n", "s", "--detach", "--ask-wait", "5m",
		"run touch a ;; run touch a ;; run touch b ;; run touch c ;; run mkdir d ;; write .git/config x ;; run echo "+
			"e ;; run echo e").Exits(0)

	b.Run("allow", awaitRequest(b, "s"), "--always").Exits(0).Says("run touch a", `command = "touch a"`,
		"exact = true", "permissions.toml")
	id := awaitRequest(b, "s")
	b.Run("allow", id, "--always", "--rule", "ls").Exits(2).Says("does not cover")
	b.Run("allow", id, "--session", "--rule", "touch").Exits(0).Says("run touch b", "until the session closes")
	b.Run("allow", awaitRequest(b, "s"), "--always").Exits(0).Says("run mkdir d",
		"nothing was saved", "permissions.toml:2")
	b.Run("allow", awaitRequest(b, "s"), "--always").Exits(0).Says("nothing was saved", "grants rights")
	b.Run("allow", awaitRequest(b, "s"), "--session").Exits(0).Says("run echo e")
	b.Run("wait", "s").Exits(0)

	saved := b.Read(userRules)
	if !strings.HasPrefix(saved, "# mine\r\n") || strings.Count(saved, "[[rule]]") != 2 || b.Exists(".meltemi") {
		t.Errorf("saved:\n%s", saved)
	}
	b.Run("policy", "check", "--command", "touch a").Says("allow")
	b.Run("policy", "check", "--command", "touch a b").Omits("allow")
	b.Run("-C", "../home", "policy", "check", "--command", "touch a").Omits("allow")
}

func TestReloadAppliesEditsAndKeepsTheOldPolicyIfTheNewIsBroken(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write(userRules, allowAnyRun)
	b.Run("session", "-a", "demo", "-n", "s", "--detach", "say ready").Exits(0)
	b.Write(userRules, allowAnyRun+denyRemovals)
	b.Write("../config/init.lua",
		`require("meltemi").on("permission", function(a) if a.program == "mkdir" then return "deny", "from Lua" `+
			`end end)`)
	b.Run("direct", "s", "run mkdir early").Exits(0).Says("allowed run mkdir")
	b.Run("reload").Exits(0).Says("reloaded for s")
	b.Run("direct", "s", "run rm x ;; run mkdir x").Says("denied run rm x", "from Lua")

	b.Write(userRules, allowAnyRun)
	b.Write("../config/init.lua", "if then")
	b.Pipe("reload\n", "shell").Exits(3).Says("init.lua:1", "old policy stays")
	b.Run("direct", "s", "run rm x ;; run mkdir x").Says("denied run rm x", "from Lua")
}

func TestReloadReplacesEventHandlers(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	handler := func(name string) string {
		return `require("meltemi").on("turn_end", function(e) local f = io.open("` + name +
			`", "a") f:write(e.turn) f:close() end)`
	}
	b.Write("../config/init.lua", handler("old"))
	b.Write("next.lua", handler("new"))
	b.Pipe("session -a demo -n s\n@s say one\n!cp next.lua ../config/init.lua\nreload\n@s say two\nreload\n@s "+
		"say three\n", "shell").Exits(0)
	before := b.Read("old")
	after := b.Read("new")
	if before != "1" || after != "23" {
		t.Errorf("the old handler heard turns %q, and the new one %q", before, after)
	}
}

func TestASlowHookAsksAndAWaitingOneIsHeard(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct{ body, want string }{
		"loop":    {`while true do pcall(function() while true do end end) end`, "did not answer within 2s"},
		"library": {`string.rep("a", 400):find(".-.-.-.-.-b")`, "did not answer within 2s"},
		"task": {
			`m.parallel{ function() while true do end end, function() m.sleep("1h") end }`, "did not answer within 2s",
		},
		"wait": {
			`if action.program == "a" then m.sleep(2.5) end return "deny", "thought it over"`, "thought it over",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := harness.New(t)
			b.Write("../config/init.lua",
				"local m = require('meltemi')\nm.on('permission', function(action) "+row.body+" end)")
			line := "a" + strings.Repeat(" && b", 100) // the limit is paid once, not for each action
			b.Run("policy", "check", "--autonomy", "autonomous", "--command", line).Exits(0).Says(row.want,
				"init.lua:2").Omits("allow")
		})
	}
}

func permissionRequest(call, options string) string {
	return fmt.Sprintf(`request session/request_permission {"sessionId":"s","toolCall":%s,"options":%s}`, call, options)
}

const usualOptions = `[{"optionId":"forever","kind":"allow_always"},{"optionId":"once","kind":"allow_once"},` +
	`{"optionId":"no","kind":"reject_once"}]`

func TestRequestsAreJudgedOnTheMergedCallAndAnsweredOnce(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Write(userRules, denyRemovals)
	announce := func(command string) string {
		return `update {"sessionUpdate":"tool_call","toolCallId":"1","kind":"execute","rawInput":{"command":"` +
			command + `"}}` + "\n"
	}
	b.Run("session", announce("rm x")+permissionRequest(`{"toolCallId":"1"}`, usualOptions)).Exits(0).Says(`"no"`,
		"denied run rm x")
	b.Run("session", announce("ls")+permissionRequest(`{"toolCallId":"1"}`, usualOptions)).Exits(0).Says(`"once"`)
	b.Run("session",
		announce("ls")+permissionRequest(`{"toolCallId":"1"}`, `[{"optionId":"forever","kind":"allow_always"}]`)).
		Exits(5).Omits("forever")

	// The arguments may come just after the request.
	b.Run("session",
		`raw {"jsonrpc":"2.0","id":"r","method":"session/request_permission","params":{"toolCall":{"toolCallId":"2",`+
			`"kind":"read","rawInput":{}},"options":`+usualOptions+"}}\n"+
			`update {"sessionUpdate":"tool_call_update","toolCallId":"2","rawInput":{"filePath":".env"}}`+"\n"+
			permissionRequest(`{"toolCallId":"3","kind":"execute"}`, usualOptions)).Says("denied read .env")

	// So may the folder of a command that was announced with only the default one.
	b.Run("session",
		`update {"sessionUpdate":"tool_call","toolCallId":"2","kind":"execute","rawInput":{"cwd":"."}}`+"\n"+
			`raw {"jsonrpc":"2.0","id":"r","method":"session/request_permission",`+
			`"params":{"toolCall":{"toolCallId":"2",`+
			`"rawInput":{"command":"ls"}},"options":`+usualOptions+"}}\n"+
			`update {"sessionUpdate":"tool_call_update","toolCallId":"2","rawInput":{"command":"ls","workdir":".."}}`+
			"\n"+
			permissionRequest(`{"toolCallId":"3","kind":"execute"}`, usualOptions)).Says("denied run ls")
}

func TestWhatAnAgentDoesUnaskedIsJudgedAfterwards(t *testing.T) {
	t.Parallel()
	did := func(id, fields string) string {
		return `update {"sessionUpdate":"tool_call","toolCallId":"` + id + `","status":"completed",` + fields + "}\n"
	}
	for _, lua := range []string{"", `require("meltemi").on("permission", function() end)`} {
		b := puppetBox(t)
		b.Write(userRules, denyRemovals)
		b.Write("../config/init.lua", lua)
		var result struct {
			Stop    string   `json:"stop_reason"`
			Unasked []string `json:"unasked"`
		}
		b.Run("session", "-n", "s", "--json", "--autonomy", "autonomous",
			did("1", `"kind":"read","locations":[{"path":"a.go"}]`)+
				did("2", `"kind":"execute","rawInput":{"command":"ls"}`)+
				permissionRequest(`{"toolCallId":"other","kind":"execute","rawInput":{"command":"make"}}`,
					usualOptions)+
				"\n"+
				did("3", `"kind":"execute","rawInput":{"command":"make"}`)+
				did("4", `"kind":"edit","locations":[{"path":"a.go"}]`)).
			Exits(0).Says("did not ask to edit a.go").JSON(&result)
		if fmt.Sprint(result.Unasked) != "[edit a.go]" || strings.Count(rawLog(b, "s"), `"type":"observed"`) != 2 {
			t.Errorf("flagged %q in\n%s", result.Unasked, rawLog(b, "s"))
		}
		// A refused call that is announced only afterwards was still asked for.
		const refusedCall = `"toolCallId":"1","kind":"execute","rawInput":{"command":"rm x"}`
		b.Run("session", permissionRequest("{"+refusedCall+"}", usualOptions)+strings.Repeat("\n"+
			`update {"sessionUpdate":"tool_call","status":"pending",`+refusedCall+"}\n"+
			`update {"sessionUpdate":"tool_call_update","status":"failed","toolCallId":"1"}`, 2)).Exits(0).
			Omits("did not ask")
		b.Run("session", "--json", did("1", `"kind":"execute","rawInput":{"command":"ls && rm x"}`)).Exits(4).
			Says("permissions.toml:1 denies").JSON(&result)
		if result.Stop != "denied_action" {
			t.Errorf("stopped with %s", result.Stop)
		}
	}
}

func TestAnAgentCannotGiveItselfRights(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write(userRules, allowAnyRun)
	b.Run("session", "-a", "demo", "-n", "waits", "--detach", "--ask-wait", "5m", "write a x").Exits(0)
	b.Run("session", "-a", "demo", "-n", "free", "--detach", "--autonomy", "autonomous", "say hi").Exits(0)
	id := awaitRequest(b, "waits")
	call := func(method, params string) string {
		b.Write(method+".jsonl",
			`{"jsonrpc":"2.0","id":1,"method":"initialize"}`+"\n"+`{"jsonrpc":"2.0","id":2,"method":"`+method+
				`","params":`+params+"}\n")
		return "meltemi bridge < " + method + ".jsonl"
	}
	overSocket := []string{
		call("allow", `{"id":`+id+`}`), call("trust", `{"yes":true}`),
		call("direct", `{"session":"free","prompt":"write b x"}`),
		call("session", `{"agent":"demo","autonomy":"edits","detach":true,"prompt":"write b x"}`),
	}
	refused := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			b.Write("try.sh", "("+line+") > said 2>&1")
			b.Run("session", "-a", "demo", "run sh try.sh").Exits(0)
			if said := b.Read("said"); !strings.Contains(said, "a process that an agent started cannot") {
				t.Errorf("%s: %s", line, said)
			}
		}
	}
	refused(append(overSocket,
		"meltemi allow "+id, "meltemi deny "+id, "setsid -w env -u TERM meltemi trust --yes", "meltemi reload",
		"meltemi direct free 'write b x'",
		"meltemi session -a demo --autonomy edits 'write b x'",
		"meltemi session -a demo --autonomy edits --detach 'write b x'",
		"meltemi -C ../home session -a demo 'say hi'")...)

	served := b.Start(b.Command("meltemi", "serve"))
	b.Eventually("serve", func() bool { return strings.Contains(b.Run("status", "--json").Stdout, `"serving":true`) })
	refused(overSocket...)

	b.Run("session", "-a", "demo", "run meltemi session -a demo 'say nested' | grep -q nested && touch worked").Exits(0)
	b.Write("open.lua",
		`local m = require("meltemi"); m.on("permission", function() return "allow" end); m.ask("demo", "write b x")`)
	b.Run("session", "-a", "demo", "run meltemi run open.lua").Exits(0)
	if b.Exists("a") || b.Exists("b") || !b.Exists("worked") {
		t.Error("an agent went past its own rights, or could not use them")
	}
	b.Pipe(b.Read("allow.jsonl"), "bridge").Exits(0).Says(`"outcome":"allowed"`)
	b.Run("stop").Exits(0)
	served()
}

func TestPolicyComesFromTheMainTree(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write(".meltemi/permissions.toml", denyRemovals)
	b.Write("../.git/not-a-repository", "")
	b.Repository()
	var first struct {
		Dir string `json:"dir"`
	}
	b.Run("session", "-a", "demo", "-n", "s", "--autonomy", "edits", "--json", "write a x").Exits(0).JSON(&first)
	b.Write(first.Dir+"/.meltemi/permissions.toml", allowAnyRun)
	b.Run("direct", "s", "run rm a").Says("denied run rm a")
	b.Run("-C", first.Dir, "policy", "check", "--command", "rm a").Says("deny")
	b.Run("-C", "../home", "policy", "check", "--read", "../project/a").Says("outside")
}
