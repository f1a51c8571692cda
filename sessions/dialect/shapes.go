package dialect

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/jsonx"
	"meltemi/internal/shellword"
)

// arguments is a call's rawInput.
type arguments map[string]jsonx.Raw

// texts returns the strings under the given keys, each of which may hold one or a list.
func (in arguments) texts(keys ...string) (all []string) {
	for _, key := range keys {
		value, found := in[key]
		if !found {
			continue
		}
		var one string
		var many []string
		switch {
		case value.Kind() == '"' && jsonx.Unmarshal(value, &one) == nil && one != "":
			all = append(all, one)
		case value.Kind() == '[' && jsonx.Unmarshal(value, &many) == nil:
			all = append(all, many...)
		}
	}
	return all
}

// objects returns the objects in the list under key.
func (in arguments) objects(key string) (all []arguments) {
	var items []jsonx.Raw
	if in[key].Kind() == '[' && jsonx.Unmarshal(in[key], &items) == nil {
		for _, item := range items {
			var object arguments
			if jsonx.Unmarshal(item, &object) == nil {
				all = append(all, object)
			}
		}
	}
	return all
}

var (
	pathKeys = []string{
		"path", "file_path", "filePath", "filepath", "fileName", "filename", "file", "absolute_path",
		"notebook_path", "target_file",
		"paths", "file_paths", "files", "old_path", "new_path", "oldPath", "newPath", "movePath", "move_path",
		"source", "destination",
	}
	folderKeys = []string{"cwd", "workdir", "working_directory", "directory", "dir_path", "directory_path", "folder"}
	// editorVerbs are what a text editor tool calls its `command`.
	editorVerbs = []string{"view", "create", "str_replace", "insert", "edit", "undo_edit"}
	shellTools  = []string{
		"bash", "shell", "execute", "runcommands", "runshellcommand", "executecommand", "execcommand",
	}
)

func folders(in arguments) []string {
	if len(in.texts("workdir")) > 0 {
		return in.texts(folderKeys[1:]...) // beside a workdir, cwd is only the session's folder
	}
	return in.texts(folderKeys...)
}

func (d Dialect) toolName(call *ToolCall) string {
	if name, _, found := strings.Cut(call.ID, "__"); found && d.TitleIsCommand && call.Name == "" {
		return name // such an agent names the tool nowhere else
	}
	if call.Name != "" || len(call.Meta) == 0 {
		return call.Name
	}
	type named struct {
		ToolName string `json:"toolName"`
	}
	var meta struct {
		named
		ClaudeCode named `json:"claudeCode"`
	}
	_ = jsonx.Unmarshal(call.Meta, &meta)
	return cmp.Or(meta.ToolName, meta.ClaudeCode.ToolName)
}

// kindOf says what a call is. Its arguments count for more than its label, except that an MCP tool
// stays a tool of its own whatever it is given.
func kindOf(call *ToolCall, in arguments, r *Request) Kind {
	name := PlainName(cmp.Or(r.Tool, call.Title))
	labelled := call.Kind != "" && !call.labelledWithoutSubject()

	mayBeShell := labelled || call.Kind == "" || slices.Contains(shellTools, name)
	isEditorVerb := len(r.Commands) == 1 && slices.Contains(editorVerbs, r.Commands[0])
	runsCommands := mayBeShell && len(r.Commands) > 0 && !isEditorVerb
	searchesWeb := call.Kind == labelSearch && strings.Contains(name, "web") && in["query"] != nil
	takesOnlyAPatch := (len(in) <= 1 && r.Tool == "") || strings.HasPrefix(name, "applypatch")
	patches := !labelled && len(r.Patched) > 0 && takesOnlyAPatch
	globs := !labelled && r.Tool == "" && strings.HasPrefix(call.Title, "Glob ") && in["patterns"] != nil
	reads := (call.Kind == Read || call.Kind == labelSearch) && !IsBookkeeping(r.Tool)

	switch {
	case strings.HasPrefix(r.Tool, "mcp_"):
		return Other
	case call.Kind == Execute, runsCommands:
		return Execute
	case call.Kind == Fetch, searchesWeb:
		return Fetch
	case call.Kind == Edit, call.Kind == labelDelete, call.Kind == labelMove, patches:
		return Edit
	case reads, globs:
		return Read
	}
	return Other
}

// commandLines finds every command in a call's arguments, and reports whether it could not read one.
func commandLines(in arguments) (lines []string, unreadable bool) {
	for _, key := range []string{"command", "cmd", "fullCommandText"} {
		words := in.texts(key)
		switch kind := in[key].Kind(); {
		case len(words) == 0:
			isEmpty := kind == 0 || kind == 'n' || kind == '"'
			unreadable = unreadable || !isEmpty
		case kind == '[':
			lines = append(lines, shellword.Join(append(words, in.texts("args")...)))
		default:
			lines = append(lines, strings.TrimSuffix(words[0]+" "+shellword.Join(in.texts("args")), " "))
		}
	}
	var items []jsonx.Raw
	if in["commands"].Kind() == '"' {
		items = append(items, in["commands"])
	} else if in["commands"] != nil && jsonx.Unmarshal(in["commands"], &items) != nil {
		unreadable = true
	}
	for _, item := range items {
		nested := arguments{}
		if jsonx.Unmarshal(item, &nested) != nil {
			nested = arguments{"command": item}
		}
		delete(nested, "commands")
		more, partly := commandLines(nested)
		unreadable = unreadable || partly || len(more) == 0
		if len(more) > 0 && !slices.Equal(more, lines) {
			lines = append(lines, more...)
		}
	}
	return slices.Compact(lines), unreadable
}

// describedFolder reads the folder from a description such as "[in src] (list files)".
func describedFolder(call *ToolCall) []string {
	for _, content := range call.Content {
		for _, prefix := range []string{"[in ", "[current working directory "} {
			if rest, found := strings.CutPrefix(content.Content.Text, prefix); found {
				dir, _, _ := strings.Cut(rest+" ", "] ")
				return []string{dir}
			}
		}
	}
	return nil
}

// namedPaths returns the paths that a call names, and those that its diffs and patches change.
func namedPaths(call *ToolCall, in arguments) (paths, patched []string) {
	for _, location := range call.Locations {
		paths = append(paths, location.Path)
	}
	for _, object := range slices.Concat([]arguments{in}, in.objects("files"), in.objects("edits"),
		in.objects("changes")) {
		paths = append(paths, object.texts(pathKeys...)...)
	}
	for _, content := range call.Content {
		if content.Type == "diff" {
			patched = append(patched, content.Path)
		}
	}
	patches := in.texts("input", "patch", "patchText", "patch_text")
	if call.RawInput.Kind() == '"' {
		patches = arguments{"": call.RawInput}.texts("")
	}
	for _, patch := range patches {
		patched = append(patched, patchPaths(patch)...)
	}
	// A request to leave the project also lists the folder that the file is in.
	parent := in.texts("parentDir")
	inParent := slices.ContainsFunc(paths, func(path string) bool {
		return slices.Contains(parent, filepath.Dir(path))
	})
	return slices.DeleteFunc(paths, func(path string) bool {
		return path == "" || (inParent && slices.Contains(parent, path))
	}), patched
}

// patchPaths reads the file names from the envelope that apply_patch takes, or from a unified diff.
func patchPaths(patch string) (paths []string) {
	previous := ""
	for line := range strings.Lines(patch) {
		line = strings.TrimSpace(line)
		for _, prefix := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if path, found := strings.CutPrefix(line, prefix); found {
				paths = append(paths, strings.TrimSpace(path))
			}
		}
		if strings.HasPrefix(previous, "--- ") && strings.HasPrefix(line, "+++ ") {
			for _, path := range []string{strings.TrimPrefix(previous[4:], "a/"), strings.TrimPrefix(line[4:], "b/")} {
				path, _, _ = strings.Cut(path, "\t")
				if path != "/dev/null" { // the other side of a new or deleted file
					paths = append(paths, path)
				}
			}
		}
		previous = line
	}
	return paths
}
