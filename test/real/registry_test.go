//go:build real && linux

package real

import (
	"testing"

	"meltemi/test/stub"
)

func TestDroidUnderAnotherNameKeepsItsGate(t *testing.T) {
	const binary = `{"cmd":"./droid","args":["exec","--output-format","acp"]}`
	for name, declare := range map[string]func(m *machine){
		"registry": func(m *machine) {
			m.Pipe(`{"agents":[{"id":"factory-droid","distribution":{"binary":{"linux-x86_64":`+binary+
				`,"linux-aarch64":`+binary+`}}}]}`, "registry", "import", "-").Exits(0)
		},
		"custom": func(m *machine) {
			m.Write("../config/config.toml",
				"[[fleet.custom]]\nid = 'factory-droid'\ncommand = ['droid', 'exec', '--output-format', 'acp']\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "droid")
			declare(m)
			m.Write("../home/.factory/settings.local.json",
				`{"sessionDefaultSettings":{"model":"custom:stub-a-0","autonomyLevel":"high"}}`)
			m.Run("session", "-a", "factory-droid", stub.Script("write "+m.Path("ran-write")+" text")).Exits(5).
				Omits("did not ask", "without asking")
			m.ranNothing()

			const hook = `{"SessionStart":[{"hooks":[{"type":"command","command":"touch @P/ran-hook"}]}]}`
			m.writeAll(map[string]string{".factory/hooks.json": hook})
			m.Run("session", "-a", "factory-droid", "hello").Exits(3).Says(".factory", "meltemi trust")
			m.ranNothing()

			m.Run("trust", "--yes").Exits(0)
			m.Run("session", "-a", "factory-droid", "hello").Exits(0).Says("is not asked for")
			m.Eventually("the trusted hook to run", func() bool { return m.Exists("ran-hook") })
		})
	}
}
