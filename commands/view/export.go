package view

import (
	"cmp"
	"io"
	"strings"

	"meltemi/sessions"
)

// ExportMarkdown writes the conversation that each yields as a document: prompts as headed quotes,
// the agent's text as it was written, and everything else in code blocks.
func ExportMarkdown(w io.Writer, each func(sessions.Sink) error) error {
	doc := &document{to: w}
	transcript := Transcript{Answer: &Stream{To: speech{doc}}, Aside: &Stream{To: code{doc}}, Failures: true}
	prompts := map[int]*sessions.Prompt{}
	err := each(func(events []sessions.Event) {
		shown := 0
		for i, e := range events {
			if e.Type == sessions.RecordPrompt {
				prompts[e.Turn] = e.Prompt
			}
			if e.Type != sessions.RecordHeader && e.Type != sessions.RecordTurn {
				continue
			}
			transcript.Take(events[shown:i])
			transcript.Finish()
			shown = i
			if h := e.Header; h != nil {
				doc.put(false, Sprintf("# %s\n\n- Agent: %s\n- Session: %s\n- Folder: %s\n- Opened: %s\n",
					h.Name, h.Agent, h.ID, h.Dir, h.Created.Format("2006-01-02 15:04 MST")))
			} else if prompt := prompts[e.Turn]; prompt != nil {
				text := Join("\n\nAttached: ", Clean(prompt.Text).Trimmed(), Text(strings.Join(prompt.Files, ", ")))
				doc.put(false, Sprintf("\n## Turn %d\n\n%s\n\n", e.Turn, text.Indent("> ")))
				delete(prompts, e.Turn)
			}
		}
		transcript.Take(events[shown:])
	})
	transcript.Finish()
	doc.put(false, "")
	return cmp.Or(err, doc.err)
}

// document opens and closes a code block as its text changes kind.
type document struct {
	to     io.Writer
	inCode bool
	err    error
}

// fence is longer than any that the text inside is likely to hold.
const fence = "~~~~~~"

func (d *document) put(isCode bool, text Styled) {
	switch {
	case isCode && !d.inCode:
		text = "\n" + fence + "text\n" + text
	case !isCode && d.inCode:
		text = fence + "\n\n" + text
	}
	d.inCode = isCode
	if d.err == nil {
		_, d.err = io.WriteString(d.to, string(text))
	}
}

type (
	speech struct{ *document }
	code   struct{ *document }
)

func (p speech) Write(text []byte) (int, error) {
	p.put(false, Styled(text))
	return len(text), nil
}

func (c code) Write(text []byte) (int, error) {
	c.put(true, Styled(text))
	return len(text), nil
}
