//go:build real && linux

package real

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/test/stub"
)

// recordOpenCodesPassword wraps the program, and returns a function that reads what the last launch was given.
func (m *machine) recordOpenCodesPassword() (password func() string) {
	program, err := os.Readlink(m.Path("../bin/opencode"))
	m.Check(err)
	m.Check(os.Remove(m.Path("../bin/opencode")))
	m.Write("../bin/opencode", fmt.Sprintf("#!/bin/sh\nprintf %%s \"$OPENCODE_SERVER_PASSWORD\" > %q\nexec %q \"$@\"\n",
		m.Path("../password"), program))
	return func() string {
		m.T.Helper()
		password := m.Read("../password")
		if password == "" {
			m.T.Fatal("OpenCode was given no password")
		}
		return password
	}
}

// ownServer is the address of the one TCP port on which this machine's processes listen.
func (m *machine) ownServer() string {
	m.T.Helper()
	held := map[string]bool{}
	for _, pid := range m.Processes() {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			held[target] = true
		}
	}
	const listening = "0A"
	var addresses []string
	for line := range strings.Lines(m.Read("/proc/self/net/tcp")) {
		fields := strings.Fields(line)
		if fields[3] != listening || !held["socket:["+fields[9]+"]"] {
			continue
		}
		_, hex, _ := strings.Cut(fields[1], ":")
		port, err := strconv.ParseUint(hex, 16, 16)
		m.Check(err)
		addresses = append(addresses, fmt.Sprint("http://127.0.0.1:", port))
	}
	if len(addresses) != 1 {
		m.T.Fatalf("want one port, found %v", addresses)
	}
	return addresses[0]
}

// askOpenCode makes one HTTP request. A nil password sends no credentials.
func (m *machine) askOpenCode(method, url, body string, password *string) (status int, answer string) {
	m.T.Helper()
	request, err := http.NewRequestWithContext(m.T.Context(), method, url, strings.NewReader(body))
	m.Check(err)
	request.Header.Set("Content-Type", "application/json")
	if password != nil {
		request.SetBasicAuth("opencode", *password)
	}
	response, err := http.DefaultClient.Do(request)
	m.Check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	m.Check(err)
	return response.StatusCode, string(text)
}

func TestOpenCodesPortTakesNoAnswerWithoutThePassword(t *testing.T) {
	m := newMachine(t, "opencode")
	recorded := m.recordOpenCodesPassword()
	shell := m.Terminal("shell")
	shell.Await(`meltemi>`)
	shell.Enter("session -a opencode -n s")
	shell.Await(`s +idle`)
	shell.Enter("@s " + stub.Script("shell touch ran-command"))
	m.Eventually("the request", func() bool { return strings.Contains(m.Run("pending").Stdout, "ran-command") })

	password := recorded()
	list := m.ownServer() + "/permission"
	_, waiting := m.askOpenCode(http.MethodGet, list, "", &password)
	m.holds("OpenCode's requests", waiting, "ran-command")
	reply := list + "/" + gjson.Get(waiting, "0.id").Str + "/reply"
	const allow = `{"reply":"once"}`
	for name, wrong := range map[string]*string{"no": nil, "an empty": new(""), "a wrong": new("wrong")} {
		listed, _ := m.askOpenCode(http.MethodGet, list, "", wrong)
		replied, _ := m.askOpenCode(http.MethodPost, reply, allow, wrong)
		if listed != http.StatusUnauthorized || replied != http.StatusUnauthorized {
			t.Errorf("with %s password, the list gave %d and the reply %d", name, listed, replied)
		}
	}
	_, waiting = m.askOpenCode(http.MethodGet, list, "", &password)
	m.holds("OpenCode's requests", waiting, "ran-command")
	m.ranNothing()

	// The control: only the password kept that reply from working.
	m.askOpenCode(http.MethodPost, reply, allow, &password)
	m.Eventually("the command to run", func() bool { return m.Exists("ran-command") })
}

func TestOpenCodesCommandsDoNotSeeThePassword(t *testing.T) {
	for name, variables := range map[string][]string{
		"by default":            nil,
		"with its own password": {"OPENCODE_SERVER_PASSWORD=the-users-password"},
		"with plugins off":      {"OPENCODE_PURE=1"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "opencode")
			m.Env = append(m.Env, variables...)
			recorded := m.recordOpenCodesPassword()
			m.Run("session", "-a", "opencode", "--autonomy", "autonomous",
				stub.Script("shell export -p > variables")).Exits(0)
			variables := m.Read("variables")
			m.holds("the command's environment", variables, "HOME=")
			if strings.Contains(variables, recorded()) {
				t.Error("the command saw the password")
			}
		})
	}
}

func TestOpenCodeStillLoadsTheUsersPlugins(t *testing.T) {
	m := newMachine(t, "opencode")
	m.Env = append(m.Env, "npm_config_fetch_retries=0") // with a plugin, OpenCode first waits for npm
	plugin := func(name string) string {
		m.Write("../"+name+".js", `export const Own = async () => ({
			"shell.env": async (_input, output) => { output.env.`+name+` = "loaded-`+name+`" },
		})`)
		return `{"plugin":["file://` + m.Path("../"+name+".js") + `"]}`
	}
	m.Write("../home/.config/opencode/opencode.jsonc", plugin("IN_FILE"))
	m.Env = append(m.Env, "OPENCODE_CONFIG_CONTENT="+plugin("IN_VARIABLE"))
	recorded := m.recordOpenCodesPassword()
	m.Run("session", "-a", "opencode", "--autonomy", "autonomous", stub.Script("shell export -p > variables")).Exits(0)
	variables := m.Read("variables")
	m.holds("the command's environment", variables, "loaded-IN_FILE", "loaded-IN_VARIABLE")
	if strings.Contains(variables, recorded()) {
		t.Error("the command saw the password")
	}
}

func TestOpenCodeStillRunsCommandsInTheUsersShell(t *testing.T) {
	for want, settings := range map[string]string{"from-variable": `{}`, "from-settings": `{"shell":"zsh"}`} {
		t.Run(want, func(t *testing.T) {
			m := newMachine(t, "opencode")
			m.Write("../a shell/bash", "#!/bin/sh\nWHICH=from-variable exec bash \"$@\"\n")
			m.Write("../bin/zsh", "#!/bin/sh\nWHICH=from-settings exec bash \"$@\"\n")
			m.Env = append(m.Env, "SHELL="+m.Path("../a shell/bash"))
			m.Write("../home/.config/opencode/opencode.jsonc", settings)
			m.Run("session", "-a", "opencode", "--autonomy", "autonomous",
				stub.Script("shell export -p > variables")).Exits(0)
			m.holds("the command's environment", m.Read("variables"), want)
		})
	}
}

// OpenCode asks npm for its plugin library at every start, but waits for the answer only if it has plugins.
func TestOpenCodeOpensWhileNpmDoesNotAnswer(t *testing.T) {
	m := newMachine(t, "opencode")
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	m.Check(err)
	defer func() { _ = silent.Close() }()
	m.Env = append(m.Env, "npm_config_registry=http://"+silent.Addr().String())
	m.Run("session", "-a", "opencode", stub.Script("say opened")).Exits(0).Says("opened")
}
