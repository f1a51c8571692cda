package repl

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"strings"

	tea "charm.land/bubbletea/v2"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/internal/userfile"
)

// editorCommand runs the user's editor, which may be a whole command line, on path.
func editorCommand(path string) scope.Command {
	fallback := "vi"
	file := `"$MELTEMI_PROMPT_FILE"`
	if runtime.GOOS == "windows" {
		fallback = "notepad"
		file = `"%MELTEMI_PROMPT_FILE%"`
	}
	command := scope.Shell(cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), fallback) + " " + file)
	command.Env = append(os.Environ(), "MELTEMI_PROMPT_FILE="+path)
	return command
}

// openEditor edits the line in $VISUAL or $EDITOR. The result is not sent until Enter.
func (m *model) openEditor() tea.Cmd {
	fail := func(err error) { m.shell.printer.echo(m.shell.plain(view.Failure(err))) }
	file, err := os.CreateTemp("", "meltemi-prompt-*.md")
	if err != nil {
		fail(err)
		return nil
	}
	_, err = file.WriteString(m.editor.text())
	if err := errors.Join(err, file.Close()); err != nil {
		fail(errors.Join(err, os.Remove(file.Name())))
		return nil
	}
	return m.handOver(editorCommand(file.Name()).Unscoped(), func(err error) *string {
		defer os.Remove(file.Name()) //nolint:errcheck // it is in the temporary folder
		if err != nil {
			fail(fault.Failed.Errorf("the editor failed: %w", err).
				Try("set $EDITOR to one that waits until you close the file"))
			return nil
		}
		text, err := userfile.Read(file.Name())
		if err != nil {
			fail(err)
			return nil
		}
		return new(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
	})
}
