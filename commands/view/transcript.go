package view

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
	"meltemi/sessions"
	"meltemi/sessions/dialect"
)

// previewLines is how much of a tool's output, or of an allowed diff, a transcript shows.
const previewLines = 12

// Transcript turns one session's events into text. Set its fields before the first Take.
type Transcript struct {
	// Answer gets what the agent says, and Aside everything else. They may be the same stream.
	Answer, Aside *Stream
	// Markdown renders the agent's text; otherwise it passes as written, without waiting for line ends.
	Markdown bool
	// Prompts also shows each prompt as its turn starts, but for those that Echoed, if set, says are on the screen.
	Prompts bool
	Echoed  func(turn *sessions.Event, text string) bool
	// Failures also shows why a turn failed, where no caller will.
	Failures bool
	// Prefix is what the reader types before a verb.
	Prefix string
	// Refer, if set, says what they type for the session.
	Refer Refer
	// Hints also says how to answer each request from another terminal.
	Hints bool

	pending  strings.Builder // for target, not yet written
	target   *Stream
	midLine  bool
	thinking bool
	markdown Markdown
	prompts  map[int]*sessions.Prompt
	calls    map[string]*shownCall
	failed   string
}

type shownCall struct {
	dialect.ToolCall
	announced, diffShown, refused bool
}

// Take shows a batch of events. It is a sessions.Sink.
func (t *Transcript) Take(events []sessions.Event) {
	for i := range events {
		if e := &events[i]; e.Type == sessions.RecordUpdate {
			t.update(&e.Record)
		} else {
			t.record(e)
		}
	}
	t.flush()
}

// Unfinished returns text that has arrived but cannot be rendered until more does.
func (t *Transcript) Unfinished() Styled { return t.markdown.Unfinished() }

// Finish writes out whatever is held back, and ends the line.
func (t *Transcript) Finish() {
	t.endText()
	t.flush()
}

func (t *Transcript) write(to *Stream, text Styled) {
	if to != t.target {
		t.flush()
		t.target = to
	}
	t.pending.WriteString(string(text))
}

func (t *Transcript) flush() {
	if t.pending.Len() > 0 {
		t.target.Print(Styled(t.pending.String()))
		t.pending.Reset()
	}
}

func (t *Transcript) endText() {
	if rest := t.markdown.Finish(); rest != "" {
		t.write(t.target, rest)
	}
	if t.midLine {
		t.write(t.target, "\n")
	}
	t.midLine = false
}

func (t *Transcript) aside(text Styled) {
	if text != "" {
		t.endText()
		t.write(t.Aside, text)
	}
}

func (t *Transcript) text(chunk string, thought bool) {
	if chunk == "" {
		return
	}
	if thought != t.thinking {
		t.endText()
	}
	to := t.Answer
	t.thinking = thought
	if thought {
		to = t.Aside
	}
	if t.Markdown {
		t.markdown.Width = to.Width
		t.markdown.Faint = thought
		t.write(to, t.markdown.Write(chunk))
		return
	}
	t.midLine = !strings.HasSuffix(chunk, "\n")
	if thought {
		t.write(to, Dim(chunk))
	} else {
		t.write(to, Clean(chunk))
	}
}

func (t *Transcript) update(r *sessions.Record) {
	switch kind := r.UpdateKind(); kind {
	case "agent_message_chunk", "agent_thought_chunk":
		chunk := r.ChunkText()
		if chunk == "" {
			if content := gjson.GetBytes(r.Update, "content"); content.Get("type").Str != "text" && content.IsObject() {
				t.aside(Dim(Join(" ", Sprintf("[%s]", content.Get("type").Str), Text(content.Get("uri").Str))) + "\n")
			}
		}
		t.text(chunk, kind == "agent_thought_chunk")
	case "tool_call", "tool_call_update":
		var later dialect.ToolCall
		if jsonx.Unmarshal(r.Update, &later) == nil {
			t.tool(later)
		}
	case "plan":
		t.aside(plan(r.Update))
	case "notice":
		notice := gjson.GetManyBytes(r.Update, "title", "description")
		t.aside(Notice(Join(": ", Text(notice[0].Str), Text(notice[1].Str))).Wrap(t.Aside.Width))
	}
}

// Notice marks something that Meltemi or an adapter says.
func Notice(text any) Styled { return Sprintf("%s %s\n", Yellow("!"), text) }

func plan(update jsonx.Raw) (out Styled) {
	for _, entry := range gjson.GetBytes(update, "entries").Array() {
		switch step := entry.Get("content").Str; entry.Get("status").Str {
		case "completed":
			out += Sprintf("  %s %s\n", Green("✓"), Dim(step))
		case "in_progress":
			out += Sprintf("  %s %s\n", Cyan("▸"), Bold(step))
		default:
			out += Sprintf("  %s %s\n", Dim("○"), step)
		}
	}
	return out
}

func (t *Transcript) call(id string) *shownCall {
	if t.calls == nil {
		t.calls = map[string]*shownCall{}
	}
	if t.calls[id] == nil {
		t.calls[id] = &shownCall{}
	}
	return t.calls[id]
}

// tool shows a call when it ends. One that needed a decision has been announced by that.
func (t *Transcript) tool(later dialect.ToolCall) {
	t.endText()
	call := t.call(later.ID)
	call.Merge(later)
	if !call.Finished() {
		return
	}
	delete(t.calls, later.ID)
	if call.refused {
		return
	}
	if !call.announced {
		t.aside(Sprintf("%s %s\n", Cyan("•"), Visible(call.Title).Fit(200)))
	}
	var shown []Styled
	for _, content := range call.Content {
		switch {
		case content.Type == "diff" && !call.diffShown:
			shown = append(shown, preview(Hunks(content.OldText, content.NewText), previewLines, Patch))
		case content.Content.Text != "" && (call.Kind == "execute" || call.Status == "failed"):
			shown = append(shown, preview(content.Content.Text, previewLines, func(text string) Styled {
				return Dim(strings.TrimRight(text, "\r\n"))
			}))
		}
	}
	if call.Status == "failed" {
		shown = append(shown, Red("failed"))
	}
	if body := Join("\n", shown...); body != "" {
		t.aside(body.Indent("    ") + "\n")
	}
}

func preview(text string, most int, render func(string) Styled) Styled {
	lines := strings.SplitAfterN(strings.TrimRight(text, "\n"), "\n", most+1)
	var more Styled
	if len(lines) > most {
		more = Dim("… " + prose.Count(strings.Count(lines[most], "\n")+1, "more line"))
		lines = lines[:most]
	}
	for i, line := range lines {
		if len(line) > 400 {
			lines[i] = strings.ToValidUTF8(line[:400], "") + "…\n"
		}
	}
	return Join("\n", render(strings.Join(lines, "")).Trimmed(), more)
}

// showPrompt prints the prompt whose turn e starts, unless it is on the screen already.
func (t *Transcript) showPrompt(e *sessions.Event) {
	prompt := t.prompts[e.Turn]
	if !t.Prompts || prompt == nil {
		return
	}
	if t.Echoed != nil && t.Echoed(e, prompt.Text) {
		return
	}
	t.aside(Sprintf("%s %s\n", Cyan(Bold(e.Name+">")), t.promptText(prompt.Text)))
	for _, file := range prompt.Files {
		t.aside(Dim("  attached "+file) + "\n")
	}
}

func (t *Transcript) record(e *sessions.Event) {
	switch e.Type {
	case sessions.RecordPrompt:
		if t.prompts == nil {
			t.prompts = map[int]*sessions.Prompt{}
		}
		t.prompts[e.Turn] = e.Prompt
	case sessions.RecordTurn:
		t.showPrompt(e)
		delete(t.prompts, e.Turn)
	case sessions.RecordDropped:
		delete(t.prompts, e.Turn)
	case sessions.RecordRequest:
		if e.Request.Call != nil {
			t.call(e.Request.Call.ID).diffShown = true
		}
		t.aside(Request(e.Request))
		if t.Hints {
			t.aside("    " + HowToAnswer(e.Request, "meltemi ") + "\n")
		}
	case sessions.RecordDecision:
		if e.Decision.Call != nil {
			call := t.call(e.Decision.Call.ID)
			call.Merge(*e.Decision.Call)
			call.announced = true
			call.refused = e.Decision.Outcome != sessions.Allowed
		}
		t.aside(Decision(e.Decision) + "\n")
	case sessions.RecordUnasked:
		t.aside(Unasked(e))
	case sessions.RecordNotice:
		t.aside(Notice(e.Text).Wrap(t.Aside.Width))
	case sessions.RecordResult:
		t.aside(Ending(e.Result, t.Prefix, t.Refer))
		if failure := e.Result.Failure; t.Failures && failure != nil {
			t.failed = failure.Message
			t.aside(Failure(failure))
		}
		clear(t.calls)
	case sessions.RecordEnd:
		if failure := e.End.Error; t.Failures && failure != nil && failure.Message != t.failed {
			t.failed = failure.Message
			t.aside(Sprintf("%s %s ended\n", Red("✗"), Bold(e.Name)) + Failure(failure))
		}
	}
}

// promptText is a whole prompt, or in a live view the start of one that a script or a verb wrote.
func (t *Transcript) promptText(text string) Styled {
	if t.Echoed == nil {
		return Bold(strings.TrimRight(text, "\r\n"))
	}
	return preview(text, 3, func(text string) Styled { return Bold(strings.TrimRight(text, "\r\n")) })
}

// Unasked flags an action that the agent took without asking.
func Unasked(e *sessions.Event) Styled {
	return Join(" ", Yellow(fmt.Sprintf("! %s did not ask to", e.Name)), Visible(e.Decision.Title).Fit(200),
		Dim(e.Decision.Reason)) + "\n"
}

// Brief is the one-line notice for an event of a session that is not shown in full, or nothing.
// Requests are shown whole all the same.
func Brief(e *sessions.Event, refer Refer) Styled {
	switch e.Type {
	case sessions.RecordRequest:
		return Request(e.Request)
	case sessions.RecordDecision:
		if d := e.Decision; d.Outcome == sessions.Denied || d.Request != 0 {
			return Sprintf("%s %s\n", Bold(e.Name), Decision(d))
		}
	case sessions.RecordUnasked:
		return Unasked(e)
	case sessions.RecordNotice:
		if e.Session == "" { // a verb's own progress
			return Dim(Join(": ", Text(e.Name), Text(e.Text))) + "\n"
		}
		return Notice(Join(": ", Bold(e.Name), Text(e.Text)))
	case sessions.RecordResult:
		return Ending(e.Result, "", refer)
	case sessions.RecordUpdate:
		if e.UpdateKind() == "notice" {
			return Notice(Sprintf("%s: %s", Bold(e.Name), gjson.GetBytes(e.Update, "title").Str))
		}
	}
	return ""
}
