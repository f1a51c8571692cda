package commands

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	goruntime "runtime"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime"
	"meltemi/runtime/runner"
	"meltemi/sessions"
)

// folderVerbs are the ways into the folder that a session works in.
func folderVerbs() []*Verb {
	return []*Verb{
		Attaching(Define(Spec{
			Name: "exec", Summary: "Run a command, or your shell, where a session works", Yields: true,
			Help: "One word is a line for the system's shell; several are a program and its arguments, which no " +
				"shell reads. Without a command it starts $SHELL. The command has your terminal and standard input, " +
				"and its exit status is passed on. With --json and on the socket it has no input, and its output " +
				"is captured.",
			Examples: []string{"exec api", "exec api -- go test ./...", `exec api -- "git log | head"`},
			// An agent runs commands through its own tools, where the policy sees them.
			Access: Person,
		}, onSession(execCaptured), nil), execAttached),
		Streaming(Define(Spec{
			Name: "open", Summary: "Open a session's folder in your editor", Owns: true, Yields: true,
			Help:     "The editor is $VISUAL, or else $EDITOR. Either may have arguments.",
			Examples: []string{"open api"},
			Access:   Person,
		}, onSession(openFolder), nil), showOpened),
		Define(Spec{
			Name: "path", Summary: "Print the folder that a session works in", Yields: true,
			Help:     "A worktree that has gone is brought back first, as it is for `exec` and `open`.",
			Examples: []string{"path api", "path api --json"},
			// Bringing a worktree back runs the project's set-up command.
			Access: OwnSessionAndProcess,
		}, onSession(findFolder), showFolder),
	}
}

// Folder is the result of `path` and `open`.
type Folder struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	Dir     string `json:"dir"`

	processes runner.Runner
}

func findFolder(c *Call, s runtime.Handle, _ SessionArg) (Folder, error) {
	header := s.Found().Header
	dir, err := c.Daemon.Files.Dir(c.Context, header)
	if err != nil {
		return Folder{}, err
	}
	if _, err := os.Stat(dir); err != nil {
		return Folder{}, fault.NotFound.Errorf("the folder of %s is not there: %w", header.Name, err).
			Try("put the folder back, or start a new session")
	}
	return Folder{Session: header.ID, Name: header.Name, Dir: dir, processes: c.Daemon.Files.Runner(header)}, nil
}

func showFolder(console *Console, folder Folder) {
	if console.Out.Width == 0 { // a program reads it, and needs the very bytes
		fmt.Fprintln(console.Out.To, folder.Dir)
		return
	}
	console.Out.Line("%s", folder.Dir)
}

type execParams struct {
	SessionArg
	Command []string `json:"command,omitzero" arg:"[-- COMMAND...]" help:"a shell line, or a program and its arguments" complete:"file"`
}

func execCaptured(c *Call, s runtime.Handle, p execParams) (runner.Exit, error) {
	if len(p.Command) == 0 {
		return runner.Exit{}, needsCommand()
	}
	return c.Daemon.Files.Exec(c.Context, s.Found().Header, c.Dir, p.Command, 0)
}

func needsCommand() error {
	return fault.Usage.Errorf("exec needs a command here, since a shell would have no input").
		Try("give one, as in `exec SESSION -- git status`")
}

func execAttached(c *Call, p execParams) error {
	console := c.Console
	hasInput := console.In != nil || console.inInteractiveShell()
	if len(p.Command) == 0 && !hasInput {
		return needsCommand()
	}
	folder, err := onSession(findFolder)(c, p.SessionArg)
	if err != nil {
		return err
	}
	command, err := folder.processes.Command(folder.Dir, p.Command)
	if err != nil {
		return err
	}
	handOver := func(cmd *exec.Cmd) error { return console.handOver(c.Context, cmd) }
	folder.processes.OnPorts = func(ports []sessions.Port) {
		for _, port := range ports { // past the console, which has stepped aside, and the terminal may be raw
			fmt.Fprintf(os.Stderr, "\r\nmeltemi: port %d is at %s\r\n", port.Port, port.URL)
		}
	}
	exit, err := folder.processes.Attach(command, handOver)
	if exit.Explanation != "" {
		console.Err.Print(view.Notice(view.Visible(exit.Explanation)))
	}
	switch {
	case fault.Refused.Is(err):
		return err
	case err != nil:
		return fault.Failed.Errorf("the command did not start: %w", err).
			Try("check that it is a program, or a script whose first line names one")
	case exit.OK:
		return nil
	case console.InShell: // which has no $? to look at
		console.Err.Line("%s", view.Dim(Status(exit.Status)))
	}
	return Status(exit.Status)
}

func openFolder(c *Call, s runtime.Handle, p SessionArg) (Folder, error) {
	editor := cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")))
	if editor == "" {
		return Folder{}, fault.Config.Errorf("no editor is set").
			Try("set VISUAL or EDITOR, as in `export VISUAL=code`; `meltemi path %s` prints the folder", p.Session)
	}
	folder, err := findFolder(c, s, p)
	if err != nil {
		return Folder{}, err
	}
	// The editor is the person's own, not a process of the session: a terminal inside it keeps their rights.
	cmd := editorCommand(editor, folder.Dir).Unscoped()
	cmd.Dir = c.Dir
	if err := c.Console.handOver(c.Context, cmd); err != nil {
		return Folder{}, fault.Failed.Errorf("the editor `%s` failed: %w", editor, err).
			Try("set VISUAL or EDITOR to one that can open a folder")
	}
	return folder, nil
}

// editorCommand runs editor, which is a shell line, on dir. The path goes in a variable, so that the shell reads
// none of its characters.
func editorCommand(editor, dir string) scope.Command {
	argument := `"$MELTEMI_FOLDER"`
	if goruntime.GOOS == "windows" {
		argument = `"%MELTEMI_FOLDER%"`
	}
	command := scope.Shell(editor + " " + argument)
	command.Env = append(runner.Environment(), "MELTEMI_FOLDER="+dir)
	return command
}

// showOpened prints only for --json, which a verb that owns the terminal must answer by itself.
func showOpened(console *Console, folder Folder) error {
	if !console.ForProgram() {
		return nil
	}
	return console.printJSON(folder)
}
