package repl

import (
	"fmt"
	"strings"
	"unicode"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"meltemi/commands/view"
	"meltemi/internal/prose"
)

const (
	// shownTab stands for a tab in the text area, which would turn a real one into spaces.
	shownTab = "␉"
	// Text past either size is held aside behind a label, so that editing stays instant.
	mostPastedLines = 12
	mostPastedBytes = 2 << 10
)

// editor is the line being typed. What goes in comes out exactly, tabs and all.
type editor struct {
	area   textarea.Model
	prompt view.Styled
	width  int
	held   []string // pairs of a label and the text it stands for
}

func newEditor() *editor {
	e := &editor{area: textarea.New()}
	e.area.ShowLineNumbers = false
	e.area.DynamicHeight = true
	e.area.MinHeight = 1
	e.area.MaxContentHeight = 10_000
	e.area.MaxWidth = 0
	e.area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("alt+enter", "shift+enter"))
	e.area.KeyMap.Paste.Unbind() // the terminal pastes; this would run a clipboard program
	e.area.KeyMap.CopySelection.Unbind()
	e.area.KeyMap.WordBackward = key.NewBinding(key.WithKeys("alt+left", "alt+b", "ctrl+left"))
	e.area.KeyMap.WordForward = key.NewBinding(key.WithKeys("alt+right", "alt+f", "ctrl+right"))
	e.area.SetStyles(textarea.Styles{Cursor: textarea.CursorStyle{Blink: true}})
	e.area.SetVirtualCursor(false)
	e.area.SetHeight(1)
	e.area.Focus()
	return e
}

// lay sets the prompt and the room that the editor has.
func (e *editor) lay(prompt view.Styled, width, rows int) {
	if prompt == e.prompt && width == e.width && rows == e.area.MaxHeight {
		return
	}
	e.prompt = prompt
	e.width = width
	e.area.MaxHeight = rows
	e.area.SetPromptFunc(prompt.Width(), func(at textarea.PromptInfo) string {
		if at.LineNumber == 0 {
			return string(prompt)
		}
		return ""
	})
	e.area.SetWidth(width)
}

func (e *editor) update(msg tea.Msg) { e.area, _ = e.area.Update(msg) }
func (e *editor) empty() bool        { return e.area.LineCount() == 1 && e.area.Length() == 0 }

// shown is the text as it looks; text is what it means.
func (e *editor) shown() string { return e.area.Value() }

func (e *editor) text() string {
	return strings.NewReplacer(append([]string{shownTab, "\t"}, e.held...)...).Replace(e.shown())
}

func (e *editor) set(text string) {
	e.area.Reset()
	e.held = nil
	// The addressee stays in sight, and can be changed.
	if word, rest := cutWord(text); rest != "" && len(word) < 100 && strings.HasPrefix(word, "@") {
		e.insert(text[:len(word)+1])
		text = rest
	}
	e.insert(text)
}

func (e *editor) paste(text string) {
	e.insert(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) // terminals send line ends as returns
}

func (e *editor) insert(text string) {
	lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
	unshowable := strings.Contains(text, shownTab) || strings.ContainsFunc(text, func(r rune) bool {
		return (unicode.IsControl(r) && r != '\n' && r != '\t') || r == unicode.ReplacementChar
	})
	if lines > mostPastedLines || len(text) > mostPastedBytes || unshowable {
		start := strings.Join(strings.Fields(string(view.Visible(text[:min(len(text), 200)]))), " ")
		label := fmt.Sprintf("[#%d %s, %s]", len(e.held)/2+1, view.Styled(start).Fit(30), prose.Count(lines, "line"))
		label = strings.ReplaceAll(label, string(unicode.ReplacementChar), "")
		e.held = append(e.held, label, text)
		text = label
	}
	e.area.InsertString(strings.ReplaceAll(text, "\t", shownTab))
	e.update(nil) // scrolls to the cursor
}

// beforeCursor is the shown text up to the cursor.
func (e *editor) beforeCursor() string {
	lines := strings.Split(e.shown(), "\n")[:e.area.Line()+1]
	last := []rune(lines[len(lines)-1])
	lines[len(lines)-1] = string(last[:min(len(last), e.area.Column())])
	return strings.Join(lines, "\n")
}

// replace exchanges old, which ends at the cursor, for text.
func (e *editor) replace(old, text string) {
	for want := len(e.beforeCursor()) - len(old); len(e.beforeCursor()) > max(want, 0); {
		e.update(tea.KeyPressMsg{Code: tea.KeyBackspace})
	}
	e.insert(text)
}

func (e *editor) onFirstRow() bool { return e.area.Line() == 0 && e.area.LineInfo().RowOffset == 0 }
