package method

import (
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// encodingOf recognises UTF-16 by its byte-order mark. The mark stays in the text either way.
func encodingOf(data []byte) encoding.Encoding {
	switch string(data[:min(len(data), 2)]) {
	case "\xff\xfe":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case "\xfe\xff":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

func asUTF8(data []byte) (string, error) {
	if wide := encodingOf(data); wide != nil {
		return wide.NewDecoder().String(string(data))
	}
	return string(data), nil
}

// endsLinesWithCR reports whether carriage returns are the only line endings of text.
func endsLinesWithCR(text string) bool {
	return !strings.Contains(text, "\n") && strings.Contains(text, "\r")
}

// decode returns a file's text as the spec engine takes it: in UTF-8, with LF or CRLF endings.
func decode(data []byte) (string, error) {
	text, err := asUTF8(data)
	if endsLinesWithCR(text) {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text, err
}

// encodeAs undoes, for text, what decode does to model.
func encodeAs(model []byte, text string) ([]byte, error) {
	if old, _ := asUTF8(model); endsLinesWithCR(old) {
		text = strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace(text)
	}
	if wide := encodingOf(model); wide != nil && strings.HasPrefix(text, "\ufeff") {
		return wide.NewEncoder().Bytes([]byte(text))
	}
	return []byte(text), nil
}
