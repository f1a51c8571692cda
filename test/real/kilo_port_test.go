//go:build real && linux && amd64

package real

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"meltemi/test/offline"
	"meltemi/test/stub"
)

// installKilo points Kilo Code at the stub, behind a wrapper that writes its server's password to ../password.
// Only the package with its amd64 binary is pinned, hence this file's build constraint.
func (m *machine) installKilo() {
	program := offline.Installed("node_modules/@kilocode/cli-linux-x64/bin/kilo")
	if _, err := os.Stat(program); err != nil {
		m.T.Fatalf("%v: run test/real/install.sh", err)
	}
	m.Write("../bin/kilo", fmt.Sprintf("#!/bin/sh\nprintf %%s \"$KILO_SERVER_PASSWORD\" > %q\nexec %q \"$@\"\n",
		m.Path("../password"), program))
	m.Env = append(m.Env, "KILO_DISABLE_MODELS_FETCH=1", "KILO_DISABLE_AUTOUPDATE=1")
	m.Write("../home/.config/kilo/kilo.json", strings.ReplaceAll(setups["opencode"].text, `"URL`, `"`+m.stub.URL))
}

func TestKilosPortTakesNoAnswerWithoutThePassword(t *testing.T) {
	m := newMachine(t)
	m.installKilo()
	m.Run("session", "-a", "kilo", "-n", "s", "--detach", stub.Script("shell export -p > ran-command")).Exits(0)
	m.Eventually("the request", func() bool { return strings.Contains(m.Run("pending").Stdout, "ran-command") })

	password := m.Read("../password")
	list, err := url.Parse(m.ownServer() + "/permission")
	m.Check(err)
	signedIn := *list
	signedIn.User = url.UserPassword("kilo", password)
	_, waiting := m.askOpenCode(http.MethodGet, signedIn.String(), "", nil)
	m.holds("Kilo's requests", waiting, "ran-command")
	reply := "/" + gjson.Get(waiting, "0.id").Str + "/reply"
	const allow = `{"reply":"once"}`
	listed, _ := m.askOpenCode(http.MethodGet, list.String(), "", nil)
	replied, _ := m.askOpenCode(http.MethodPost, list.String()+reply, allow, nil)
	if listed != http.StatusUnauthorized || replied != http.StatusUnauthorized {
		t.Fatalf("with no password, the list gave %d and the reply %d", listed, replied)
	}
	m.ranNothing()

	m.Run("allow", "1").Exits(0)
	m.Run("wait", "s").Exits(0)
	variables := m.Read("ran-command")
	m.holds("the command's environment", variables, "HOME=")
	if strings.Contains(variables, password) {
		t.Error("the command saw the password")
	}
}
