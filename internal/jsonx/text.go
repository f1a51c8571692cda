package jsonx

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Merge lays one JSON text over another: it merges objects, joins lists, and otherwise takes top. Keys
// keep their order, with top's last, because in some settings the last rule that matches wins.
func Merge(base, top string) string { return merge(gjson.Parse(base), gjson.Parse(top)) }

func merge(base, top gjson.Result) string {
	var members []string
	switch {
	case base.IsArray() && top.IsArray():
		for _, item := range append(base.Array(), top.Array()...) {
			members = append(members, item.Raw)
		}
		return "[" + strings.Join(members, ",") + "]"
	case !base.IsObject() || !top.IsObject():
		return top.Raw
	}
	below := base.Map()
	above := top.Map()
	for key, value := range base.ForEach {
		if _, replaced := above[key.Str]; !replaced {
			members = append(members, key.Raw+":"+value.Raw)
		}
	}
	for key, value := range top.ForEach {
		members = append(members, key.Raw+":"+merge(below[key.Str], value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// Escape prepares text for the inside of a JSON string. Braces are escaped too, because some programs
// expand templates such as {env:NAME} before they parse.
func Escape(text string) string {
	quoted, _ := Marshal(text)
	return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "{", `\u007b`)
}
