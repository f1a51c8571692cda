//go:build unix

package e2e

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"meltemi/commands"
	"meltemi/internal/jsonx"
	"meltemi/test/harness"
)

// accessRow is a line of testdata/access.txt.
type accessRow struct {
	direct, bridged string // the outcomes
	line            string
	verb            *commands.Verb
	words           []string       // the call on the command line
	params          map[string]any // the same call on the socket
}

func readAccessTable(t *testing.T) (rows []accessRow) {
	t.Helper()
	text, err := os.ReadFile("testdata/access.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		row := parseCall(t, strings.Join(fields[2:], " "))
		row.direct = fields[0]
		row.bridged = fields[1]
		rows = append(rows, row)
	}
	return rows
}

func parseCall(t *testing.T, line string) accessRow {
	t.Helper()
	row := accessRow{line: line, params: map[string]any{}}
	for _, verb := range commands.Table() { // a subcommand comes after its parent
		if strings.HasPrefix(line+" ", verb.Name+" ") {
			row.verb = verb
		}
	}
	if row.verb == nil {
		t.Fatalf("no verb starts %q", line)
	}
	row.words = strings.Fields(row.verb.Name)
	args := row.verb.Args()
	for word := range strings.FieldsSeq(strings.TrimPrefix(line, row.verb.Name)) {
		word = strings.ReplaceAll(word, "_", " ")
		row.words = append(row.words, word)
		flag, isFlag := strings.CutPrefix(word, "--")
		if !isFlag {
			row.set(args[0], word)
			args = args[1:]
			continue
		}
		name, value, _ := strings.Cut(flag, "=")
		i := slices.IndexFunc(row.verb.Params(), func(p commands.Param) bool { return p.Flag() == name })
		if i < 0 {
			t.Fatalf("%s has no --%s", row.verb.Name, name)
		}
		row.set(row.verb.Params()[i], value)
	}
	return row
}

func (row accessRow) set(p commands.Param, value string) {
	switch p.Type.Kind() {
	case reflect.Bool:
		row.params[p.Name] = true
	case reflect.Int:
		row.params[p.Name] = jsonx.Raw(value)
	default:
		row.params[p.Name] = value
	}
}

// script makes the call on both routes, and leaves what each printed in stem.direct and stem.bridged.
func (row accessRow) script(b workBox, stem string) string {
	params, err := jsonx.Marshal(row.params)
	b.Check(err)
	b.Write(stem+".request", hello+fmt.Sprintf(`{"id":1,"method":%q,"params":%s}`+"\n", row.verb.Name, params))
	return fmt.Sprintf("meltemi --json '%s' < /dev/null > %[2]s.direct 2>&1 || true\n"+
		"meltemi bridge < %[2]s.request > %[2]s.bridged 2>&1\n", strings.Join(row.words, "' '"), stem)
}

// compare checks what the row's script left.
func (row accessRow) compare(b workBox, stem string) {
	b.T.Helper()
	for route, want := range map[string]string{"direct": row.direct, "bridged": row.bridged} {
		output := b.Read(stem + "." + route)
		if got := accessOutcome(output); got != want {
			b.T.Errorf("%s `%s`: want %s, got %s: %.600s", route, row.line, want, got, output)
		}
	}
	answers := b.Read(stem + ".bridged")
	if !strings.Contains(answers, `"role":"serve"`) || !strings.Contains(answers, `"id":1,`) {
		b.T.Errorf("`serve` did not answer `%s`: %.600s", row.line, answers)
	}
}

func accessOutcome(output string) string {
	switch {
	case strings.Contains(output, `"kind":"inside_scope"`):
		return "refused"
	case strings.Contains(output, `"kind":"usage"`):
		return "usage"
	case strings.Contains(output, `"kind":"bug"`):
		return "bug"
	}
	return "allowed"
}

// requireRowForEverything fails if a verb has no row free of guarded parameters, or such a parameter has none.
func requireRowForEverything(t *testing.T, rows []accessRow) {
	t.Helper()
	covered := map[string]bool{}
	for _, row := range rows {
		call := row.verb.Name
		for _, p := range row.verb.Params() {
			if p.Access != "" && row.params[p.Name] != nil {
				call += " --" + p.Flag()
			}
		}
		covered[call] = true
	}
	for _, verb := range commands.Table() {
		if !covered[verb.Name] {
			t.Errorf("testdata/access.txt has no row for `%s`", verb.Name)
		}
		for _, p := range verb.Params() {
			if call := verb.Name + " --" + p.Flag(); p.Access != "" && !covered[call] {
				t.Errorf("testdata/access.txt has no row for `%s`", call)
			}
		}
	}
}

// startServe returns once `serve` answers.
func startServe(b *harness.Box) (pid int, endpoint string) {
	b.T.Helper()
	serve := b.Command("meltemi", "serve")
	wait := b.Start(serve)
	b.T.Cleanup(func() { wait() })
	endpoint = statusOf(b).Endpoint
	client := dial(b, endpoint)
	client.expect("initialize", "{}", `"role":"serve"`)
	b.Check(client.Close())
	return serve.Process.Pid, endpoint
}

// newAccessBox has `serve` up, and the live sessions own, peer and freer.
func newAccessBox(t *testing.T) workBox {
	b := newWorkBox(t)
	b.Write("../config/config.toml", "[agent]\nid = \"demo\"\n")
	b.Write("empty.lua", "")
	b.Repository()
	startServe(b.Box)
	b.Run("session", "-n", "own", "--here", "--detach").Exits(0)
	b.Run("session", "-n", "peer", "--autonomy", "safe", "--detach").Exits(0)
	b.Run("session", "-n", "freer", "--autonomy", "autonomous", "--detach", "write new.txt new").Exits(0)
	b.Run("wait", "freer").Exits(0)
	return b
}

// waysInside are the ways in which a script may be known as one that the agent of the session own runs.
var waysInside = map[string]func(b workBox, script string){
	"run by the agent": func(b workBox, script string) {
		b.Run("direct", "own", b.doing(script)).Exits(0)
	},
	"with the variable cleared": func(b workBox, script string) {
		cleared := strings.Replace(b.doing(script), "run sh", "run env -u MELTEMI_SESSION sh", 1)
		b.Run("direct", "own", cleared).Exits(0)
	},
	"with the variable alone": func(b workBox, script string) {
		b.sh("export MELTEMI_SESSION=" + listing(b.Box, "own").Session + "\n" + script)
	},
}

func TestEveryVerbFromInsideAnAgent(t *testing.T) {
	t.Parallel()
	rows := readAccessTable(t)
	requireRowForEverything(t, rows)
	for way, runInside := range waysInside {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			b := newAccessBox(t)
			stem := func(i int) string { return b.Path(fmt.Sprint("../calls/", i)) }
			var script strings.Builder
			for i, row := range rows {
				script.WriteString(row.script(b, stem(i)))
			}
			runInside(b, script.String())
			b.same(b.Git("log", "--format=%s"), "start")
			b.Run("diff", "freer").Exits(0).Says("new.txt")
			for i, row := range rows {
				row.compare(b, stem(i))
			}
			awaitState(b.Box, "peer", "idle")
			b.Run("log", "freer").Exits(0).Omits("say hi")
		})
	}
}

func TestAnAgentMayEndItsOwnSessionAndThoseThatItOpened(t *testing.T) {
	t.Parallel()
	for way, runInside := range waysInside {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			b := newAccessBox(t)
			calls := []string{
				"session --name=child --detach", "cancel child", "queue child --drop=1", "close child",
				"queue own --drop=9",
			}
			stem := func(i int) string { return b.Path(fmt.Sprint("../calls/", i)) }
			var script strings.Builder
			for i, call := range calls {
				script.WriteString(parseCall(t, call).script(b, stem(i)))
			}
			runInside(b, script.String())
			for i, call := range calls {
				output := b.Read(stem(i)+".direct") + b.Read(stem(i)+".bridged")
				if accessOutcome(output) != "allowed" {
					t.Errorf("`%s`: %s", call, output)
				}
			}
			b.same(listing(b.Box, "child").State, "closed")
		})
	}
}

// The calls end the turn that makes them, so their effect is all there is to see.
func TestAnAgentMayCancelAndCloseItself(t *testing.T) {
	t.Parallel()
	for route, call := range map[string]string{
		"direct":  "meltemi %s own",
		"bridged": `printf '` + hello + `{"id":1,"method":"%s","params":["own"]}\n' | meltemi bridge`,
	} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			b := newAccessBox(t)
			for _, step := range []struct{ verb, state string }{{"cancel", "idle"}, {"close", "closed"}} {
				b.Run("direct", "own", "--json", b.doing(fmt.Sprintf(call, step.verb))+" ;; sleep 1h").
					Says(`"stop_reason":"cancelled"`)
				awaitState(b.Box, "own", step.state)
			}
		})
	}
}

func TestServeWritesNoFileAndRunsNoCheckForAnAgent(t *testing.T) {
	t.Parallel()
	b := newAccessBox(t)
	b.Write("../requests", hello+
		`{"id":1,"method":"export","params":{"session":"peer","output":"../exported.md"}}`+"\n"+
		`{"id":2,"method":"verify","params":{"change":"wide","check":"touch `+b.Path("../checked")+`"}}`+"\n")
	wideChange(b.Box)
	b.Run("direct", "own", b.doing("meltemi bridge < ../requests > ../answers")).Exits(0)
	if answers := b.Read("../answers"); strings.Count(answers, `"kind":"inside_scope"`) != 2 {
		t.Errorf("want two refusals in %s", answers)
	}
	if b.Exists("../exported.md") || b.Exists("../checked") {
		t.Error("a refused call had its effect")
	}
	asPerson := b.Pipe(b.Read("../requests"), "bridge").Exits(0)
	if !b.Exists("../exported.md") || !b.Exists("../checked") {
		t.Errorf("the same calls did not work for a person: %s", asPerson)
	}
}

func TestAnAgentReachesAsFarAsItsOwnSession(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		t.Parallel()
		b := newAccessBox(t)
		stem := b.letSessionsWrite("calls") + "/edits"
		opens := b.doing(parseCall(t, "session say_hi --autonomy=edits").script(b, stem))
		b.Run("session", "--autonomy", "autonomous", "--sandbox", mode, opens).Exits(0)
		for _, route := range []string{".direct", ".bridged"} {
			if output := b.Read(stem + route); !strings.Contains(output, `"text":"hi"`) {
				t.Errorf("an autonomous agent could not open a session with less autonomy: %s", output)
			}
		}
	})
}

func TestARefusalOfAScriptsCommandDoesNotBlameAnAgent(t *testing.T) {
	t.Parallel()
	for _, run := range []string{"os.execute", `require("meltemi").exec`} {
		b := puppetBox(t)
		b.Write("stop.lua", run+`("meltemi stop 2> said")`)
		b.Run("run", "stop.lua").Exits(0)
		said := b.Read("said")
		if !strings.Contains(said, "a process that a script or an agent started cannot run `stop`") {
			t.Errorf("through %s, the refusal was: %s", run, said)
		}
	}
}
