// Package jsonx fixes one JSON dialect for the whole program.
//
// It reads as the agents' own parsers do: names are case-sensitive and the last duplicate wins, so a
// request cannot mean one thing to the policy and another to the agent. It writes nil slices as [].
package jsonx

import (
	"bufio"
	"cmp"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"
)

// Raw is an encoded JSON value.
type Raw = jsontext.Value

var dialect = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	json.Deterministic(true),
	v1.OmitEmptyWithLegacySemantics(true),
)

// Marshal encodes v on one line.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, dialect) }

// Write streams v to w, as one line.
func Write(w io.Writer, v any) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	return cmp.Or(json.MarshalWrite(buffered, v, dialect), buffered.WriteByte('\n'), buffered.Flush())
}

// Indent encodes v for people to read.
func Indent(v any) ([]byte, error) { return json.Marshal(v, dialect, jsontext.WithIndent("  ")) }

// Unmarshal decodes data into v, ignoring names that v lacks.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, dialect) }

// Valid reports whether data is one JSON value.
func Valid(data []byte) bool { return Raw(data).IsValid(dialect) }
