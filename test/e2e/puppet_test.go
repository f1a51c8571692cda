package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"meltemi/test/harness"
)

// puppetBox is a sandbox whose default agent is the puppet, started with flags.
func puppetBox(t testing.TB, flags ...string) *harness.Box {
	b := harness.New(t)
	usePuppet(b, flags...)
	return b
}

func usePuppet(b *harness.Box, flags ...string) {
	command := strings.Join(append([]string{"puppet"}, flags...), `", "`)
	b.Write("../config/config.toml",
		fmt.Sprintf("[agent]\nid = \"puppet\"\n[[fleet.custom]]\nid = \"puppet\"\ncommand = [\"%s\"]\n", command))
}

type listed struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	State   string `json:"state"`
	Queued  int    `json:"queued"`
	Pending []int  `json:"pending"`
}

func listing(b *harness.Box, name string) listed {
	b.T.Helper()
	var all []listed
	b.Run("sessions", "--json").Exits(0).JSON(&all)
	for _, s := range all {
		if s.Name == name {
			return s
		}
	}
	return listed{}
}

func awaitState(b *harness.Box, name, state string) (s listed) {
	b.T.Helper()
	b.Eventually(name+" to be "+state, func() bool {
		s = listing(b, name)
		return s.State == state
	})
	return s
}

// awaitRequest returns the id of the request that the session comes to wait on.
func awaitRequest(b *harness.Box, name string) string {
	b.T.Helper()
	return strconv.Itoa(awaitState(b, name, "waiting").Pending[0])
}

func awaitInLog(b *harness.Box, name, text string) {
	b.T.Helper()
	b.Eventually(text+" in the log", func() bool {
		return strings.Contains(b.Run("export", name, "--format", "jsonl").Stdout, text)
	})
}

func rawLog(b *harness.Box, name string) string {
	b.T.Helper()
	return b.Run("export", name, "--format", "jsonl").Exits(0).Stdout
}
