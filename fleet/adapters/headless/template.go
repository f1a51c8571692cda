package headless

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"meltemi/internal/fault"
)

const placeholder = "{prompt}"

// template is a command in which the placeholder stands for the prompt. Without one, the prompt is its standard input.
type template []string

const useInput = "leave {prompt} out of the command, so that the prompt goes to its standard input"

// check refuses a template that would let the prompt be anything but text.
func (t template) check() error {
	if len(t) == 0 {
		return fault.Config.Errorf("no headless command was given").Try("declare one under [[fleet.custom]], with level = 3")
	}
	for i, arg := range t {
		before, after, has := strings.Cut(arg, placeholder)
		isFlagValue := strings.HasPrefix(before, "-") && strings.HasSuffix(before, "=") && !strings.ContainsAny(before, " \t\n")
		if has && (i == 0 || after != "" || before != "" && !isFlagValue || t.isScript(i)) {
			return fault.Config.Errorf("the prompt could be run as code in %q", arg).
				Try(`give {prompt} an argument of its own, or write --flag={prompt}; for a shell: ["sh", "-c", "tool \"$1\"", "sh", "{prompt}"]`)
		}
	}
	return nil
}

// isScript reports whether argument i is what a shell would run. Those of Windows run all that follows them.
func (t template) isScript(i int) bool {
	for at, arg := range t[:i] {
		switch strings.TrimSuffix(strings.ToLower(filepath.Base(arg)), ".exe") {
		case "sh", "bash", "dash", "zsh", "ksh", "fish":
			if !slices.ContainsFunc(t[at+1:i], func(arg string) bool { return !strings.HasPrefix(arg, "-") }) {
				return true
			}
		case "cmd", "powershell", "pwsh":
			return !slices.ContainsFunc(t[at+1:i], func(arg string) bool { return strings.EqualFold(arg, "-File") })
		}
	}
	return false
}

// fill returns the arguments for prompt, and the command's standard input.
func (t template) fill(prompt string) (argv []string, input string, err error) {
	argv, input = slices.Clone(t), prompt
	for i, arg := range t {
		flag, has := strings.CutSuffix(arg, placeholder)
		if !has {
			continue
		}
		// A leading space keeps the prompt from being an agent's own command (Aider's /run and !),
		// a file of arguments, or an option.
		special := "/!@"
		if flag == "" && !slices.Contains(t[:i], "--") {
			special += "-+"
		}
		if prompt != "" && strings.IndexByte(special, prompt[0]) >= 0 {
			flag += " "
		}
		argv[i], input = flag+prompt, ""
		switch limit := longestArgument(); {
		case len(argv[i]) > limit:
			return nil, "", fault.TooLarge.Errorf("the prompt is longer than the %d KiB that fit in an argument", limit>>10).Try("put the text in a file and name it, or %s", useInput)
		case strings.Contains(prompt, "\x00"):
			return nil, "", fault.Refused.Errorf("the prompt holds a NUL byte, which no argument can").Try("remove it, or %s", useInput)
		}
	}
	return argv, input, nil
}

func longestArgument() int {
	if runtime.GOOS == "windows" {
		return 30 << 10
	}
	return 127 << 10
}
