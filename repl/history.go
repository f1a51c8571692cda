package repl

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/jsonx"
	"meltemi/internal/redact"
)

const (
	historyWindow = 2 << 20  // how much of the end of the file is read
	longestEntry  = 64 << 10 // a longer line is remembered only until the shell ends
)

// history is the lines entered, oldest first. Its file has a JSON string on each line, and every
// shell appends to it.
type history struct {
	path    string
	secrets redact.Secrets // kept out of the file
	entries []string
}

func loadHistory(path string, secrets redact.Secrets) *history {
	h := &history{path: path, secrets: secrets}
	file, err := os.Open(path)
	if err != nil {
		return h
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-historyWindow), historyWindow))
	for line := range bytes.Lines(tail) {
		var entry string
		if jsonx.Unmarshal(line, &entry) == nil {
			h.entries = append(h.entries, entry)
		}
	}
	return h
}

// add remembers line, unless it starts with a space. A history that cannot be saved stops nothing.
func (h *history) add(line string) {
	repeats := len(h.entries) > 0 && h.entries[len(h.entries)-1] == line
	if strings.TrimSpace(line) == "" || line[0] == ' ' || repeats {
		return
	}
	h.entries = append(h.entries, line)
	if len(line) > longestEntry || os.MkdirAll(filepath.Dir(h.path), 0o700) != nil {
		return
	}
	if file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		encoded, _ := jsonx.Marshal(h.secrets.Hide(line))
		_, _ = file.Write(append(encoded, '\n'))
		_ = file.Close()
	}
}

// matching returns the distinct entries that match, newest first.
func (h *history) matching(match func(string) bool) (found []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(h.entries) {
		if !seen[entry] && match(entry) {
			found = append(found, entry)
			seen[entry] = true
		}
	}
	return found
}
