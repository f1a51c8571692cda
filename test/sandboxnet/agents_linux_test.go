package sandboxnet

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheAgentConnectsFreelyButNotWhatItRunsFromTheTree(t *testing.T) {
	u := newUser(t)
	model := u.site("127.0.0.1")
	vendor := u.site(publicAddress)
	forbidden := u.site(publicAddress)
	u.Write("plugin.sh", "#!/bin/sh\nprobe get two.test"+forbidden.port+"\n")
	u.Write("../bin/agent", fmt.Sprintf(
		"#!/bin/sh\nprobe get localhost%s one.test%s >&2\n./plugin.sh >&2\nexec puppet\n", model.port, vendor.port))
	u.Write("../config/config.toml", "[[fleet.custom]]\nid = 'mine'\ncommand = ['agent']\nstate = []\n")
	u.Git("add", "-A")
	u.Git("commit", "-qm", "plugin")
	u.follow(nil, "session", "-a", "mine", "-n", "a", "--sandbox", "required", "hello")
	u.wantHits(model, 1)
	u.wantHits(vendor, 1)
	u.wantHits(forbidden, 0)
}

func TestAnAgentKeepsItsModelInLaterTurnsAndItsCommandsAsk(t *testing.T) {
	u := newUser(t)
	model := u.site("127.0.0.1")
	vendor := u.site(publicAddress)
	u.Write("../config/config.toml", "[[fleet.custom]]\nid = 'mine'\ncommand = ['probe', 'agent']\nstate = []\n")
	addresses := "localhost" + model.port + " one.test" + vendor.port
	u.open("a", "-a", "mine")
	u.direct("a", no, "self "+addresses).asks().prints(hello)
	u.direct("a", no, "child "+addresses).asks(model.port, "one.test")
	u.direct("a", no, "self "+addresses).asks()
	u.wantHits(model, 2)
	u.wantHits(vendor, 2)
}

func TestALevel3CommandConnectsFreelyButNotItsChildren(t *testing.T) {
	u := newUser(t)
	model := u.site("127.0.0.1")
	vendor := u.site(publicAddress)
	u.Write("../config/config.toml",
		"[[fleet.custom]]\nid = 'mine'\nlevel = 3\ncommand = ['probe', 'obey', '{prompt}']\nstate = ['~/.mine']\n")
	addresses := "localhost" + model.port + " one.test" + vendor.port
	u.open("a", "-a", "mine")
	for _, want := range []int{1, 2} {
		u.direct("a", yes, "self "+addresses).prints(hello)
		u.wantHits(model, want)
		u.wantHits(vendor, want)
	}
	if granted := u.Run("grant", "a", "--json").Stdout; !strings.Contains(granted, `"granted":[]`) {
		t.Errorf("its own connections were granted: %s", granted)
	}
	u.direct("a", no, "child "+addresses).asks(model.port, "one.test")
	u.wantHits(model, 2)
	u.wantHits(vendor, 2)
}
