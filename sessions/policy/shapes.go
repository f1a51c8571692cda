package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/jsonx"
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

func toolName(s *Subject, call *Call) string {
	if name, _, found := strings.Cut(call.ID, "__"); found && s.TitleIsCommand && call.Name == "" {
		return name // such an agent names the tool nowhere else
	}
	if call.Name != "" || len(call.Meta) == 0 {
		return call.Name
	}
	type named struct {
		ToolName string `json:"toolName"`
	}
	var meta struct {
		named      `json:",inline"`
		ClaudeCode named `json:"claudeCode"`
	}
	_ = jsonx.Unmarshal(call.Meta, &meta)
	return cmp.Or(meta.ToolName, meta.ClaudeCode.ToolName)
}

// kindOf says what a call is. Its arguments count for more than its label, except that an MCP tool
// stays a tool of its own whatever it is given.
func kindOf(call *Call, tool string, in arguments, lines, patched []string) string {
	name := plain(cmp.Or(tool, call.Title))
	labelled := call.Kind != "" && call.Kind != Other && call.Kind != "think" && call.Kind != "switch_mode"
	switch {
	case strings.HasPrefix(tool, "mcp_"):
		return Other
	case call.Kind == Execute,
		len(lines) > 0 && (labelled || call.Kind == "" || slices.Contains(shellTools, name)) &&
			(len(lines) > 1 || !slices.Contains(editorVerbs, lines[0])):
		return Execute
	case call.Kind == Fetch, call.Kind == "search" && strings.Contains(name, "web") && in["query"] != nil:
		return Fetch
	case call.Kind == Edit, call.Kind == "delete", call.Kind == "move",
		!labelled && len(patched) > 0 && ((len(in) <= 1 && tool == "") || strings.HasPrefix(name, "applypatch")):
		return Edit
	case !labelled && tool == "" && strings.HasPrefix(call.Title, "Glob ") && in["patterns"] != nil,
		labelled && (call.Kind == Read || call.Kind == "search") && !slices.Contains(Bookkeeping, plain(tool)):
		return Read
	}
	return Other
}

// commandLines finds every command in a call's arguments, and reports whether it could read them all.
func commandLines(in arguments) (lines []string, readable bool) {
	readable = true
	for _, key := range []string{"command", "cmd", "fullCommandText"} {
		words := in.texts(key)
		switch kind := in[key].Kind(); {
		case len(words) == 0:
			readable = readable && (kind == 0 || kind == 'n' || kind == '"')
		case kind == '[':
			lines = append(lines, quoteAll(append(words, in.texts("args")...)))
		default:
			lines = append(lines, strings.TrimSuffix(words[0]+" "+quoteAll(in.texts("args")), " "))
		}
	}
	var items []jsonx.Raw
	if in["commands"].Kind() == '"' {
		items = append(items, in["commands"])
	} else if in["commands"] != nil && jsonx.Unmarshal(in["commands"], &items) != nil {
		readable = false
	}
	for _, item := range items {
		nested := arguments{}
		if jsonx.Unmarshal(item, &nested) != nil {
			nested = arguments{"command": item}
		}
		delete(nested, "commands")
		more, ok := commandLines(nested)
		readable = readable && ok && len(more) > 0
		if len(more) > 0 && !slices.Equal(more, lines) {
			lines = append(lines, more...)
		}
	}
	return slices.Compact(lines), readable
}

// describedFolder reads the folder from a description such as "[in src] (list files)".
func describedFolder(call *Call) []string {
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
func namedPaths(call *Call, in arguments) (paths, patched []string) {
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
				if !isStream(path) {
					paths = append(paths, path)
				}
			}
		}
		previous = line
	}
	return paths
}
