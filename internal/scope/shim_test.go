package scope

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyWindowsBatchFilesGoThroughCmd(t *testing.T) {
	for _, c := range [][2]string{{"linux", "/bin/agent.cmd"}, {"windows", `C:\bin\agent.exe`}} {
		argv := []string{c[1], "a & b\n"}
		if got, err := programOn(c[0], argv); err != nil || got.WindowsLine != "" || !slices.Equal(got.Argv, argv) {
			t.Errorf("%v: got %+v, %v", c, got, err)
		}
	}
	got, err := programOn("windows", []string{`C:\Program Files\agent.CMD`, "", `a" & calc`, "%PATH%", `dir\`})
	want := `cmd.exe /d /e:on /v:off /s /c ""C:\Program Files\agent.CMD" "" "a"" & calc" "%%cd:~,%PATH%%cd:~,%" ` +
		`"dir\\""`
	if err != nil || got.WindowsLine != want {
		t.Errorf("got  %s, %v\nwant %s", got.WindowsLine, err, want)
	}
	if _, err := programOn("windows", []string{"agent.bat", "one\ntwo"}); err == nil {
		t.Error("a line break, which ends the command, was accepted")
	}
}

// cmd.exe flips between quoted and not at every quote, and acts only on what is not quoted.
func FuzzBatchArgumentsStayQuoted(f *testing.F) {
	for _, seed := range []string{"", `"`, `\"&calc`, `a^|b>c`, `"" & "`, `%x%\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		pieces := strings.Split(quoteForBatch(arg), `"`)
		if len(pieces)%2 == 0 {
			t.Fatalf("%q leaves a quote open", arg)
		}
		for i := 0; i < len(pieces); i += 2 {
			if pieces[i] != "" {
				t.Fatalf("%q leaves %q outside quotes", arg, pieces[i])
			}
		}
	})
}
