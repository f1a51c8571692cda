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
		return fault.Config.Errorf("no headless command was given").
			Try("declare one under [[fleet.custom]], with level = 3")
	}
	for i, arg := range t {
		before, after, has := strings.Cut(arg, placeholder)
		isFlagValue := strings.HasPrefix(before, "-") && strings.HasSuffix(before, "=") &&
			!strings.ContainsAny(before, " \t\n")
		isPartOfWord := after != "" || (before != "" && !isFlagValue)
		if has && (i == 0 || isPartOfWord || t.isScript(i)) {
			return fault.Config.Errorf("the prompt could be run as code in %q", arg).
				Try(`give {prompt} an argument of its own, or write --flag={prompt}; for a shell: ["sh", "-c", "tool ` +
					`\"$1\"", "sh", "{prompt}"]`)
		}
	}
	return nil
}

// isScript reports whether a well-known shell or interpreter would run argument i.
func (t template) isScript(i int) bool {
	for at, arg := range t[:i] {
		between := t[at+1 : i]
		switch strings.TrimRight(strings.TrimSuffix(strings.ToLower(filepath.Base(arg)), ".exe"), "0123456789.") {
		case "sh", "bash", "dash", "zsh", "ksh", "fish", "python", "node", "perl", "ruby":
			return namesNoScript(between)
		case "cmd", "powershell", "pwsh", "ssh": // these join all that follows into one line
			return !slices.ContainsFunc(between, func(arg string) bool { return strings.EqualFold(arg, "-File") })
		}
	}
	return false
}

// namesNoScript reports whether an interpreter's arguments are only options so far, so that the next is its script.
func namesNoScript(args []string) bool {
	for i, arg := range args {
		// An option that ends in o takes a value, as in -eo pipefail.
		if isOptionValue := i > 0 && strings.HasSuffix(args[i-1], "o"); !strings.HasPrefix(arg, "-") && !isOptionValue {
			return false
		}
	}
	return true
}

// fill returns the arguments for prompt, and the command's standard input.
func (t template) fill(prompt string) (argv []string, input string, err error) {
	argv = slices.Clone(t)
	input = prompt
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
		argv[i] = flag + prompt
		input = ""
		switch limit := longestArgument(); {
		case len(argv[i]) > limit:
			return nil, "", fault.TooLarge.Errorf("the prompt is longer than the %d KiB that fit in an argument",
				limit>>10).
				Try("put the text in a file and name it, or %s", useInput)
		case strings.Contains(prompt, "\x00"):
			return nil, "", fault.Refused.Errorf("the prompt holds a NUL byte, which no argument can").
				Try("remove it, or %s", useInput)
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
