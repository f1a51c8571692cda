package view

import (
	"io"
	"strings"
	"sync"
)

// Stream is somewhere to write for a person. It is safe for concurrent use.
type Stream struct {
	mu sync.Mutex
	// To receives the text. Writing to it directly bypasses cleaning: do so only for data on its way to a file.
	To    io.Writer
	Color bool
	// Width is the terminal's, or 0 when To is not one.
	Width int
}

// Write shows untrusted bytes, such as a command's output.
func (s *Stream) Write(p []byte) (int, error) {
	s.Print(Clean(string(p)))
	return len(p), nil
}

// Print writes text as it is. A closed output is not the verb's failure, so errors are dropped.
func (s *Stream) Print(text Styled) {
	out := string(text)
	if !s.Color && strings.Contains(out, "\x1b") {
		out = text.Plain()
	}
	if out != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, _ = io.WriteString(s.To, out)
	}
}

// Line formats as Sprintf does, and ends the line.
func (s *Stream) Line(format string, args ...any) { s.Print(Sprintf(format, args...) + "\n") }

// Table writes aligned columns under header, which may be nil. Columns that are empty throughout
// are left out. On a terminal the widest columns are cut until the table fits.
func (s *Stream) Table(header []string, rows [][]any) {
	cells, widths := measure(rows)
	if header != nil && len(rows) > 0 {
		line := make([]Styled, len(widths))
		for i := range min(len(widths), len(header)) {
			if widths[i] > 0 {
				line[i] = Dim(header[i])
				widths[i] = max(widths[i], len(header[i]))
			}
		}
		cells = append([][]Styled{line}, cells...)
	}
	narrow(widths, s.Width)
	var b strings.Builder
	for _, line := range cells {
		writeRow(&b, line, widths)
	}
	s.Print(Styled(b.String()))
}

// measure puts each value on one line, and finds the width of each column.
func measure(rows [][]any) (cells [][]Styled, widths []int) {
	for _, row := range rows {
		line := make([]Styled, len(row))
		for i, value := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			line[i] = Text(value)
			if strings.ContainsAny(string(line[i]), "\n\t") {
				line[i] = line[i].Fit(1 << 20)
			}
			widths[i] = max(widths[i], line[i].Width())
		}
		cells = append(cells, line)
	}
	return cells, widths
}

// writeRow writes one line of a table, with no spaces at its end.
func writeRow(b *strings.Builder, line []Styled, widths []int) {
	gap := 0
	for i, cell := range line {
		if widths[i] == 0 {
			continue
		}
		width := cell.Width()
		if width > widths[i] {
			cell = cell.Fit(widths[i])
			width = cell.Width()
		}
		if cell != "" {
			b.WriteString(strings.Repeat(" ", gap) + string(cell))
			gap = 0
		}
		gap += widths[i] - width + columnGap
	}
	b.WriteByte('\n')
}

const columnGap = 2

// narrow takes from the widest columns until all fit in room, if that is above 0.
func narrow(widths []int, room int) {
	const narrowest = 12
	for room > 0 && len(widths) > 0 {
		total := -columnGap
		widest := 0
		for i, width := range widths {
			if width > 0 {
				total += width + columnGap
			}
			if width >= widths[widest] {
				widest = i
			}
		}
		if total <= room || widths[widest] <= narrowest {
			return
		}
		widths[widest] = min(widths[widest]-1, room)
	}
}
