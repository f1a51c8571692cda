package userfile

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"meltemi/internal/fault"
)

// LoadTOML decodes the file at path into v, as DecodeTOML does. A missing file leaves v alone.
func LoadTOML(path string, v any) error {
	text, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return DecodeTOML(path, text, v)
}

// DecodeTOML decodes text into the struct v. A syntax error, a wrong type or a key that v lacks is
// reported with path and line.
func DecodeTOML(path, text string, v any) error {
	meta, err := toml.Decode(strings.ReplaceAll(text, "\r\n", "\n"), v) // or its line numbers are off
	var syntax toml.ParseError
	if errors.As(err, &syntax) {
		return fault.Config.Errorf("%s:%d: %s", path, syntax.Position.Line, syntax.Message).Try("correct that line")
	}
	if err != nil {
		detail := strings.TrimPrefix(err.Error(), "toml: ")
		if rest, ok := strings.CutPrefix(detail, "line "); ok {
			detail = strings.Replace(rest, " (last key ", ": (key ", 1)
		}
		return fault.Config.Errorf("%s:%s", path, detail).Try("correct that value")
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		key := unknown[0]
		table := key[:len(key)-1]
		name := key[len(key)-1]
		return fault.Config.Errorf("%s:%d: unknown key %q", path, keyLine(text, key), key.String()).
			Try("%s", fault.Suggest(name, keysOf(reflect.TypeOf(v), table)))
	}
	return nil
}

// keyLine finds where key is written; the TOML library does not say.
func keyLine(text string, key toml.Key) int {
	var table []string
	number := 0
	mention := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		written, _, assigns := strings.Cut(line, "=")
		if strings.HasPrefix(line, "[") {
			header, _, _ := strings.Cut(strings.TrimLeft(line, "["), "]")
			table = keyParts(header)
			written = ""
			assigns = true
		}
		full := slices.Concat(table, keyParts(written))
		if assigns && len(full) >= len(key) && slices.Equal(full[:len(key)], key) {
			return number
		}
		if mention == 0 && !strings.HasPrefix(line, "#") && strings.Contains(line, key[len(key)-1]) {
			mention = number // inside an inline table
		}
	}
	return mention
}

func keyParts(key string) []string {
	return strings.FieldsFunc(key, func(r rune) bool { return strings.ContainsRune(". \t\"'", r) })
}

// keysOf lists the keys that the table at path accepts, in a document of type t.
func keysOf(t reflect.Type, path []string) (keys []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if len(path) > 0 && name == path[0] {
			return keysOf(field.Type, path[1:])
		}
		if len(path) == 0 && name != "" && name != "-" {
			keys = append(keys, name)
		}
	}
	return keys
}
