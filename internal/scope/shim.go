package scope

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"meltemi/internal/fault"
)

// Program returns the command that runs argv, whose first word is a path. On Windows a .cmd or .bat
// shim is run through cmd.exe, with its arguments quoted so that they stay text.
func Program(argv []string) (Command, error) { return programOn(runtime.GOOS, argv) }

func programOn(goos string, argv []string) (Command, error) {
	extension := strings.ToLower(filepath.Ext(argv[0]))
	if goos != "windows" || (extension != ".cmd" && extension != ".bat") {
		return Command{Argv: argv}, nil
	}
	words := make([]string, len(argv))
	for i, arg := range argv {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return Command{}, fault.Refused.Errorf(
				"%s is a batch file, and cmd.exe cannot pass it an argument that has a line break", argv[0]).
				Try("keep the argument to one line, or install the program as an .exe")
		}
		words[i] = quoteForBatch(arg)
	}
	interpreter := cmp.Or(os.Getenv("ComSpec"), `C:\Windows\System32\cmd.exe`)
	return Command{
		Argv:        append([]string{interpreter}, argv...),
		WindowsLine: `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`,
	}, nil
}

// quoteForBatch keeps cmd.exe inside quotes for all of arg, where & | < > ^ mean nothing. A quote is
// doubled. Nothing escapes a percent sign there, so each is followed by an expansion to nothing,
// which keeps it from pairing with the next.
func quoteForBatch(arg string) string {
	var b strings.Builder
	b.WriteByte('"')
	slashes := 0
	for i := range len(arg) {
		switch arg[i] {
		case '"':
			b.WriteString(strings.Repeat(`\`, slashes) + `"`)
		case '%':
			b.WriteString("%%cd:~,")
		}
		slashes++
		if arg[i] != '\\' {
			slashes = 0
		}
		b.WriteByte(arg[i])
	}
	return b.String() + strings.Repeat(`\`, slashes) + `"`
}
